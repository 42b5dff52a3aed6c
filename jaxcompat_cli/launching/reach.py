"""The files that a program imports, found from their text. None of them is run."""

from __future__ import annotations

import functools
import importlib.util
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

_IMPORT = re.compile(
    r"^[ \t]*(?:from[ ]+([\w.]+)[ ]+)?import[ ]+(\([^)]*\)|(?:\\\r?\n|[^\n#;])*)", re.MULTILINE
)
_NOT_FOLLOWED = {"jax", "jaxlib", "jaxcompat", "jaxcompat_cli", *sys.stdlib_module_names}


def imports_in(text: str) -> Iterator[tuple[str, str]]:
    """Each variable that an import binds, and the dotted path that it loads."""
    for module, names in _IMPORT.findall(text):
        for name, alias in re.findall(r"([\w.]+|\*)(?:\s+as\s+(\w+))?", re.sub("#.*", "", names)):
            joint = "." * bool(module.strip("."))
            yield alias or name, f"{module}{joint}{name}"


class Reach:
    """`texts` has each file with its text, under its installed package or else under ""."""

    def __init__(self, home: Path, files: Sequence[Path], modules: Sequence[str]) -> None:
        self._home = home
        self.texts: dict[str, dict[Path, str]] = {}
        self.requirements: dict[str, list[str]] = {}  # what each installed package asks of JAX
        self._top = functools.cache(self._find_top)
        self._listing = functools.cache(_listing)
        queue = [("", file) for file in files]
        queue += [found for module in modules for found in self._files(module, home, "")]
        seen = set(queue)
        for owner, file in queue:  # It grows.
            try:
                text = file.read_text(encoding="utf-8", errors="replace")
            except OSError:
                continue
            self.texts.setdefault(owner, {})[file] = text
            for path in dict.fromkeys(path for _, path in imports_in(text)):
                new = [x for x in self._files(path, file.parent, owner) if x not in seen]
                seen.update(new)
                queue += new

    def _files(self, path: str, folder: Path, owner: str) -> Iterator[tuple[str, Path]]:
        parts = path.lstrip(".").split(".")
        if dots := len(path) - len(path.lstrip(".")):
            folder = (folder, *folder.parents)[min(dots - 1, len(folder.parents))]
        elif (top := self._top(parts[0])) is not None:
            owner, folder = top
        else:
            return
        for part in parts:
            files, packages = self._listing(folder)
            if part in packages and "__init__" in self._listing(folder / part)[0]:
                yield owner, folder / part / "__init__.py"
            elif part in files:
                yield owner, folder / f"{part}.py"
            if part not in packages:
                return
            folder /= part

    def _find_top(self, name: str) -> tuple[str, Path] | None:
        """The owner of a top-level module and the folder that holds it, if it may use JAX."""
        if name in _NOT_FOLLOWED or not name.isidentifier():
            return None
        files, folders = self._listing(self._home)
        if name in files or (name in folders and self._listing(self._home / name)[0]):
            return "", self._home
        spec = (
            None
            if name in sys.modules and not sys.modules[name].__spec__
            else importlib.util.find_spec(name)
        )
        places = spec and (spec.submodule_search_locations or [spec.origin or "."])
        if not places:
            return None
        site = Path(next(iter(places))).parent
        for info in site.glob(f"*{name}*.dist-info"):
            if name in re.split("[-_]", info.name) or info.name.startswith(f"{name}-"):
                text = (info / "METADATA").read_text(encoding="utf-8", errors="replace")
                rows = re.findall(r"(?m)^Requires-Dist: (.*)", text)
                self.requirements[name] = [x for x in rows if re.match(r"jax(?![\w.-])", x)]
                may_use_jax = "jax" in info.name or any(map(_NEEDS_JAX.match, rows))
                return (name, site) if may_use_jax else None
        is_installed = site.name in ("site-packages", "dist-packages")
        return None if is_installed else ("", site)


_NEEDS_JAX = re.compile(r"""(jax|flax|equinox)(?!.*extra == ['"](?!jax))""")


def _listing(folder: Path) -> tuple[set[str], set[str]]:
    """Its modules, and what may be its packages."""
    try:
        names = [entry.name for entry in folder.iterdir()]
    except OSError:
        names = []
    return {x[:-3] for x in names if x.endswith(".py")}, {x for x in names if "." not in x}
