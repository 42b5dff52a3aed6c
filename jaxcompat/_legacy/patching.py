"""`enable()`: patch each of JAX's modules as it is imported, and supply those that are gone.

A restored name is served by its module's `__getattr__` and never stored there. So JAX's own names
always win, jaxcompat's probes see the true JAX, and every use can be recorded.
"""

from __future__ import annotations

import functools
import importlib
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxcompat._adapters.probe import REPLACED, is_available
from jaxcompat._adapters.util import tracebacks
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError
from jaxcompat._legacy import attributes, caches, callers, calls, meanings, options, rebuilt, table
from jaxcompat._legacy.stand_ins import absence, gone
from jaxcompat_history import removed
from jaxcompat_history.releases import release_to_imitate
from jaxcompat_history.replacements import MOVED_MODULES

_OLDER_MODULES = {"jax.abstract_arrays", *MOVED_MODULES}
_MODULES = {
    *removed.MODULES,
    *_OLDER_MODULES,
    *(path.rpartition(".")[0] for path in [*rebuilt.PLACES, *calls.FUNCTIONS, *meanings.WRAPS]),
}
_lock = threading.Lock()


def enable(release: str | None = None) -> None:
    """Give the installed JAX back what an earlier release had, for the rest of this process.

    That is its modules, names, keywords, attributes and config options. With `release`, its
    defaults and meanings come back too, such as the numbers that a random key gives.

    Call this before you import the old code, since `from jax.numpy import clip` keeps the function
    that it found, and before you set JAX's options. It starts no backend.

    Args:
        release: The JAX that the code was written for, such as `"0.4.25"`. Nothing that it lacked
            is restored. Without it, the names of all earlier releases come back, and no result
            changes.

    Raises:
        ValueError: If `release` is no version, is later than the installed JAX, or differs from
            one whose meanings are in force already.

    Examples:
        >>> import jaxcompat.legacy
        >>> jaxcompat.legacy.enable("0.4.25")  # doctest: +SKIP
        >>> jax.tree_map(abs, {"a": -1})  # doctest: +SKIP
        {'a': 1}
    """
    try:
        chosen = None if release is None else release_to_imitate(release, jax_version.release)
    except ValueError as error:
        raise InvalidValueError(str(error)) from None
    imitate(table.Choice(chosen))


def imitate(choice: table.Choice) -> None:
    """`enable`, for a release that may be a guess."""
    with _lock:
        is_first = _Finder not in sys.meta_path
        if not is_first and choice.release in (None, table.choice.release):
            return
        if any(map(meanings.is_undone, meanings.RESTORED)):
            in_force = ".".join(map(str, table.choice.release or ()))
            raise InvalidValueError(
                f"JAX behaves as {in_force} already, which lasts for the process. Name one "
                "release: under `jaxcompat run`, pass it as --as."
            )
        table.choice = choice
        if is_first:
            if tracebacks.CAN_HIDE_FRAMES:
                tracebacks.register_exclusion(Path(__file__).parent)
            calls.restore_constructors()
            attributes.restore()
            caches.restore()
            options.restore()
        for name in _MODULES & sys.modules.keys():
            (_patch if is_first else _give_meanings)(sys.modules[name])
        if is_first:
            sys.meta_path.insert(0, _Finder)
        meanings.restore()


def _is_overruled(path: str) -> bool:
    return path in rebuilt.REFUSED_AFTER and table.is_lost(rebuilt.REFUSED_AFTER[path])


def _span(path: str) -> removed.Removed:
    """The releases that had this name or module."""
    module, _, name = path.rpartition(".")
    if path in rebuilt.REFUSED_AFTER:
        return removed.Removed("0", rebuilt.REFUSED_AFTER[path], None)
    return table.names(module).get(name) or removed.module(path) or table.UNRECORDED


def _place(path: str) -> str | None:
    """Where the name's object is, or "" if nowhere. None unless an earlier release had the name."""
    module, _, name = path.rpartition(".")
    listed = table.names(module)
    if path in _OLDER_MODULES:
        return path
    if (new := MOVED_MODULES.get(module)) is not None:
        is_there = not name.startswith("__") and hasattr(importlib.import_module(new), name)
        return f"{new}.{name}" if is_there else None
    if name not in listed or _is_overruled(path):
        return rebuilt.PLACES.get(path)
    row = listed[name]
    return row and rebuilt.PLACES.get(path, row.place or rebuilt.SUCCESSORS.get(path, ""))


def _module(path: str) -> ModuleType:
    """Python imports nothing from within a compiled module, so its lost parts are made here."""
    parent = importlib.import_module(path.rpartition(".")[0])
    if path in removed.MODULES and path not in sys.modules and not hasattr(parent, "__path__"):
        sys.modules[path] = ModuleType(path)
        _Absent().exec_module(sys.modules[path])
    return importlib.import_module(path)


@functools.cache
def _restored(path: str, place: str) -> Any:
    if place == path:
        return _module(path)
    owner, _, name = place.rpartition(".")
    try:
        if place:
            namespace = importlib.import_module(owner, __package__)
            return getattr(namespace, name) if hasattr(namespace, name) else _restored(place, place)
    except ModuleNotFoundError as error:
        # A JAX later than the table may have moved it again. Any other package must be installed.
        if (error.name or "").partition(".")[0] not in ("jax", "jaxlib"):
            raise
    if path in rebuilt.STAND_INS:
        return gone(path, _span(path).last)
    raise absence(path, _span(path).last)


def _give_meanings(module: ModuleType) -> None:
    namespace = vars(module)
    for path in meanings.WRAPS:
        owner, _, name = path.rpartition(".")
        if owner == module.__name__ and name in namespace:
            native = REPLACED.setdefault(path, namespace[name])
            namespace[name] = meanings.with_old_meaning(path, native)


def _patch(module: ModuleType) -> None:
    """Let the module's functions be as they were, and the module serve its old names."""
    namespace, prefix = vars(module), f"{module.__name__}."
    for name in {path.removeprefix(prefix) for path in calls.FUNCTIONS} & namespace.keys():
        namespace[name] = calls.with_old_arguments(prefix + name, namespace[name])
    _give_meanings(module)
    for path in filter(_is_overruled, rebuilt.REFUSED_AFTER):
        namespace.pop(path.removeprefix(prefix), None)
    own: Callable[[str], Any] | None = namespace.get("__getattr__")

    def serve(name: str) -> Any:
        path = prefix + name
        try:
            if own is None or _is_overruled(path):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            value = _as_the_caller(own, name)
        except AttributeError:
            if (place := _place(path)) is None or not table.is_served(_span(path)):
                raise
            value = _restored(path, place)
            is_whole = path not in rebuilt.APPROXIMATIONS and is_available(value)
            if not is_whole and callers.is_probe(of_any_error=True):
                raise
            if place != path:
                callers.note(path)
        return meanings.with_old_meaning(path, calls.with_old_arguments(path, value))

    namespace["__getattr__"] = serve


def _as_the_caller(getter: Callable[[str], Any], name: str) -> Any:
    """Call JAX's `__getattr__` from a frame that passes for the user's line.

    JAX blames the frame above for a deprecation, and warning filters go by that frame's module.
    """
    user = sys._getframe(2)
    code = _RELAY.replace(
        co_filename=user.f_code.co_filename,
        co_name=user.f_code.co_name,
        co_firstlineno=user.f_lineno or 1,
    )
    return eval(code, user.f_globals, {"getter": getter, "name": name})


_RELAY = compile("getter(name)", "", "eval")


class _Finder:
    """An import hook for the modules that have something to restore."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _MODULES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(_Finder) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.loader:
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        span = table.UNRECORDED if name in _OLDER_MODULES else removed.module(name)
        if not (span and table.is_after(span.last) and table.is_served(span)):
            return None
        is_empty = table.names(name) and not _working_names(name)
        if callers.only_finds() or (is_empty and callers.is_probe(of_any_error=True)):
            return None
        return ModuleSpec(name, _Absent(), origin="jaxcompat.legacy", is_package=True)  # type: ignore[arg-type]


def _working_names(module: str) -> list[str]:
    if module in MOVED_MODULES:
        return [
            name for name in dir(importlib.import_module(MOVED_MODULES[module])) if name[0] != "_"
        ]
    by_hand = (path.rpartition(".") for path in rebuilt.PLACES)
    names = {*table.names(module), *(name for owner, _, name in by_hand if owner == module)}
    return sorted(name for name in names if _place(f"{module}.{name}"))


class _Loader:
    """Loads a module as its own loader would, then patches it."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _patch(module)


class _Absent:
    """Makes a module that JAX has removed. It is empty, and serves what it once held."""

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        callers.note(module.__name__)
        names = _working_names(module.__name__)
        module.__all__ = [x for x in names if table.is_served(_span(f"{module.__name__}.{x}"))]
        _patch(module)
