"""Write down what the installed JAX exposes: `python -I surface_probe.py OUT.json`.

This runs inside each release's environment, so it does not import jaxcompat.
jaxcompat_cli/recorded/surface.py explains the flags.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import inspect
import json
import os
import re
import sys
import types
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))

from matrix import surface_signatures

# Scripts and test data: importing them runs benchmarks or loads megabytes of arrays.
_NOT_LIBRARY = re.compile(r"\.(examples|tests|tools|internal_test_util)(\.|$)|_test$|__main__")
# Equal values of these types may be one object by accident, so identity says nothing.
_PLAIN = (type(None), bool, int, float, complex, str, bytes, tuple, frozenset)
_ABSENT = object()

_warners: list[types.FrameType] = []
_not_inspected: dict[str, list[str]] = {}


def _note_warning(message: Any, category: Any = UserWarning, *args: Any, **kwargs: Any) -> None:
    """Stands in for `warnings.warn`, so that JAX's own filters hide nothing."""
    kind = type(message) if isinstance(message, Warning) else category or UserWarning
    if issubclass(kind, (DeprecationWarning, PendingDeprecationWarning, FutureWarning)):
        frame = sys._getframe(1)
        while frame.f_code.co_name == "warn" and frame.f_back:
            frame = frame.f_back
        _warners.append(frame)


def _is_jax(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in ("jax", "jaxlib")


def _is_public(path: str) -> bool:
    return "._" not in path and path.partition(".")[0] == "jax"


def _modules_on_disk(folder: Path, name: str) -> Iterator[str]:
    """Unlike pkgutil's walk, this sees folders that have no `__init__.py`."""
    yield name
    for entry in sorted(folder.iterdir()):
        stem = entry.name.partition(".")[0]
        if not stem.isidentifier() or stem in ("__init__", "__pycache__"):
            continue
        if entry.is_dir():
            if any(file.suffix in (".py", ".so") for file in entry.rglob("*")):
                yield from _modules_on_disk(entry, f"{name}.{stem}")
        elif entry.suffix in (".py", ".so") and not stem.startswith("libjax"):
            yield f"{name}.{stem}"


def _import(name: str) -> bool:
    """False if the file is there only to say that the module has gone."""
    parent, _, child = name.rpartition(".")
    before = vars(sys.modules[parent]).get(child, _ABSENT) if parent in sys.modules else _ABSENT
    try:
        importlib.import_module(name)
    except Exception as error:  # An optional dependency or an accelerator is absent.
        _not_inspected.setdefault(repr(error)[:120], []).append(name)
        if isinstance(error, ImportError) and re.search("deprecated|removed", str(error)):
            return False
    if before is not _ABSENT:  # Importing a submodule hides an attribute of the same name.
        setattr(sys.modules[parent], child, before)
    return True


def _reachable(name: str) -> bool:
    found: object = sys.modules["jax"]
    for part in name.split(".")[1:]:
        found = getattr(found, "__dict__", {}).get(part)
    return name.startswith("jax.") and found is not None and found is sys.modules.get(name)


def _source(module: types.ModuleType) -> str:
    file = vars(module).get("__file__") or ""
    return Path(file).read_text(encoding="utf-8") if file.endswith(".py") else ""


def _loop_variables(module: types.ModuleType) -> set[str]:
    """A loop over a set leaves a different value behind on each run."""
    targets = re.findall(r"^for (.+?) in ", _source(module), re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(targets)))


def _borrowed(module: types.ModuleType) -> set[str]:
    """Names that a public module imports for its own use, and not to offer them."""
    imported, used = set(), set()
    for node in ast.walk(ast.parse(_source(module))):
        if isinstance(node, ast.alias) and node.asname != node.name:
            imported.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            used.add(node.id)
    return (imported & used) - set(vars(module).get("__all__", ()))


def _served(module: types.ModuleType, lazy: set[str]) -> Iterator[tuple[str, object, bool]]:
    """What the module's `__getattr__` answers to, and whether it warns.

    The `lazy` submodules are attributes now only because this script has imported them.
    """
    hook = inspect.unwrap(vars(module)["__getattr__"])  # The cached one warns only once.
    candidates = set(_deprecations(module))
    for node in ast.walk(ast.parse(_source(module))):
        if isinstance(node, ast.Constant) and str(node.value).isidentifier():
            candidates.add(str(node.value))
    for name in sorted(candidates):
        is_plain = name in vars(module)  # Asked first: a lazy loader stores what it has served.
        if is_plain and f"{module.__name__}.{name}" not in lazy:
            continue
        count = len(_warners)
        try:
            value = hook(name)
        except (AttributeError, ImportError):
            continue
        if (warns := len(_warners) > count) or not is_plain:
            yield name, value, warns


def _deprecations(module: types.ModuleType) -> dict[str, tuple[str, object]]:
    table = vars(module).get("_deprecations")
    return table if isinstance(table, dict) else {}


def _hints(module: types.ModuleType) -> Iterator[tuple[str, str]]:
    """The other JAX names that each deprecation notice mentions."""
    for name, (notice, _) in _deprecations(module).items():
        path = f"{module.__name__}.{name}"
        mentioned = re.findall(r"(?<![\w./])jax(?:\.\w+)+", notice.replace("jnp.", "jax.numpy."))
        if others := [other for other in dict.fromkeys(mentioned) if other != path]:
            yield path, " ".join(others)


def _is_open(module: types.ModuleType) -> bool:
    """A hand-written `__getattr__`, or a GPU, may bring names that cannot be listed here."""
    if module.__name__.startswith("jaxlib.gpu_"):
        return True
    hook = vars(module).get("__getattr__")
    return hook is not None and not re.search("deprecations|lazy_loader", hook.__module__)


def _has_identity(value: object) -> bool:
    if type(value) in _PLAIN:
        return False
    if isinstance(value, type) or inspect.isroutine(value):
        return _is_jax(getattr(value, "__module__", "")) or hasattr(value, "__wrapped__")
    return type(value).__name__ != "_SpecialForm"


def _members(value: object) -> set[str] | None:
    if isinstance(value, types.SimpleNamespace):
        return set(vars(value))
    if isinstance(value, type) and not hasattr(type(value), "__getattr__"):
        inherited = {name for base in value.__mro__ for name in vars(base)}
        return {*inherited, *dir(value), *dir(type(value))}
    return None


def _home(value: object, paths: list[str]) -> str:
    """One path that stands for the object, as stable across releases as can be."""
    defined = f"{getattr(value, '__module__', '')}.{getattr(value, '__name__', '')}"
    return min(paths, key=lambda path: (path != defined, _is_public(path), len(path), path))


def _version_value(name: str, value: object) -> object:
    numbers = type(value) is tuple and all(type(part) is int for part in value)
    return value if "version" in name.lower() and (type(value) in (str, int) or numbers) else None


def _options() -> Iterator[tuple[str, str]]:
    """Each config option, and whether setting it warns whatever the value."""
    config = sys.modules["jax"].config
    for name, value in dict(config.values).items():
        count = len(_warners)
        with contextlib.suppress(Exception):  # Some cannot be set once a backend runs.
            config.update(name, value)
        yield f"jax.config.{name}", "w" * (len(_warners) > count)


def _array_attributes() -> Iterator[tuple[str, str, str]]:
    """Each public attribute that an array gives, whether that warns, and its signature."""
    ones = sys.modules["jax"].numpy.ones
    for name in [name for name in dir(ones((2, 2))) if not name.startswith("_")]:
        count = len(_warners)
        try:
            value = getattr(ones((2, 2)), name)
        except (AttributeError, NotImplementedError):
            continue
        flags, count = "w" * (len(_warners) > count), len(_warners)
        with contextlib.suppress(Exception):  # Most need arguments, and none of those is going.
            value()
        signature = "*args **" + " ~" * (len(_warners) > count) if callable(value) else "*args ** !"
        yield f"jax.Array().{name}", flags, signature


def record() -> dict[str, dict[str, str]]:
    os.environ["JAX_PLATFORMS"] = "cpu"
    warnings.warn = _note_warning
    roots = [importlib.import_module(name) for name in ("jax", "jaxlib")]
    on_disk = [m for root in roots for m in _modules_on_disk(Path(root.__path__[0]), root.__name__)]
    eager = {"jax", *filter(_reachable, on_disk)}
    # As users do, go in by the public modules: some private ones are import cycles on their own.
    on_disk.sort(key=lambda name: not _is_public(name))
    on_disk = [m for m in on_disk if m[:4] != "jax." or _NOT_LIBRARY.search(m) or _import(m)]
    warned = {f.f_globals["__name__"] for f in _warners if f.f_code.co_name == "<module>"}
    # Compiled modules register submodules that have no file.
    known = {*on_disk, *(name for name in sys.modules if _is_jax(name))}
    loaded = {
        name: sys.modules[name]
        for name in sorted(known & set(sys.modules))
        if not _NOT_LIBRARY.search(name) and not name.startswith(("jaxlib.mlir", "jaxlib.mosaic"))
    }
    modules = {
        name: "e" * (name in eager)
        + "o" * (name not in loaded or _is_open(loaded[name]))
        + "w" * (name in warned)
        for name in known
    }

    found: dict[str, tuple[object, str]] = {}
    for owner, module in loaded.items():
        borrowed = _borrowed(module) if _is_public(owner) else set()
        leftovers = _loop_variables(module) & set(vars(module))
        for name, value in {**vars(module), **dict.fromkeys(leftovers)}.items():
            path = f"{owner}.{name}"
            if path not in known or value is not sys.modules.get(path):
                found[path] = value, "b" * (name in borrowed)
        if "__getattr__" in vars(module):
            for name, value, warns in _served(module, known - eager):
                found[f"{owner}.{name}"] = value, "w" * warns
    found = {
        path: entry
        for path, entry in found.items()
        if not re.search(r"\.__(?!version)\w+__$", path)
    }

    paths: dict[int, list[str]] = {}
    for path, (value, _) in found.items():
        paths.setdefault(id(value), []).append(path)
    names, members, signatures, versions = {}, {}, {}, {}
    for path, (value, flags) in found.items():
        home = ""
        if isinstance(value, types.ModuleType):
            if value.__name__ in modules:
                flags, home = flags + "m", value.__name__
        elif _has_identity(value):
            home = _home(value, paths[id(value)])
        names[path] = f"{flags}:{'.' if home == path else home}"
        if (version := _version_value(path.rpartition(".")[2], value)) is not None:
            versions[path] = json.dumps(version)
        if home != path:
            continue
        is_public = any(map(_is_public, paths[id(value)]))
        if (signature := surface_signatures.describe(value, is_public)) is not None:
            signatures[home] = signature
        if is_public and (inside := _members(value)) is not None:
            members[home] = " ".join(sorted(n for n in inside if not n.startswith("__")))
    attributes = {}
    for path, flags, signature in _array_attributes():
        attributes[path], signatures[path] = flags, signature
    return {
        "attributes": attributes | dict(_options()),
        "modules": modules,
        "names": names,
        "members": members,
        "hints": dict(hint for module in loaded.values() for hint in _hints(module)),
        "signatures": signatures,
        "versions": versions,
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(record(), sort_keys=True), encoding="utf-8")
    for reason, (first, *more) in _not_inspected.items():
        print(f"not inspected: {first}{f' and {len(more)} more' * bool(more)}: {reason}")
    sys.stdout.flush()
    os._exit(0)  # Some builds of jaxlib print pages of leak reports at a normal exit.
