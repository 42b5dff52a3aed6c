"""Do other modules use a variable of this one? Then a fix must leave it as it is.

The answer comes from their text, and errs towards yes.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from jaxcompat_cli.files.discovery import discover

_TOP_OF_A_PROJECT = (".git", "pyproject.toml", "setup.cfg", "setup.py")


class Neighbours:
    """The files being checked, and the rest of their projects: a hook names only some of those."""

    def __init__(self, checked: Iterable[Path]) -> None:
        self._checked = [Path(os.path.abspath(file)) for file in checked]

    @functools.cached_property
    def _texts(self) -> dict[Path, str]:
        folders = {file.parent for file in self._checked}
        files = {*self._checked, *(file for folder in folders for file in folder.glob("*.py"))}
        for top in set(filter(None, map(_top, folders))):
            files.update(discover(top, complain=lambda folder, reason: None))
        return {file: _imports_and_uses(file) for file in files}

    @functools.cached_property
    def _importers(self) -> dict[str, list[Path]]:
        """The files that have each word in one of their imports."""
        index: dict[str, list[Path]] = {}
        for file, text in self._texts.items():
            imports = re.findall(r"^.*\bimport(?:\s*\([^)]*|(?:.*\\\r?\n)*.*)", text, re.MULTILINE)
            for word in set(re.findall(r"\w+", " ".join(imports))):
                index.setdefault(word, []).append(file)
        return index

    def take(self, path: Path, variable: str) -> bool:
        """Whether some other file may reach this variable of the module at `path`."""
        if path.name == "__init__.py":  # Anyone may, and from outside the project too.
            return True
        if path.suffix != ".py" or not (module := path.stem).isidentifier():
            return False
        for file in self._importers.get(module, ()):
            text = self._texts[file]
            if variable not in text or file == Path(os.path.abspath(path)):
                continue
            spellings = "|".join([module, *re.findall(rf"\b{module}\s+as\s+(\w+)", text)])
            by_attribute = rf"\b(?:{spellings})(?:\s*\.\s*|,\s*['\"]){variable}\b"
            names = r"(?:\s*\([^)]*|(?:.*\\\r?\n)*.*)"
            by_import = rf"\b{module}\s+import\b{names}(?:\b{variable}\b|\*)"
            if re.search(f"{by_attribute}|{by_import}", text):
                return True
        return False


def _top(folder: Path) -> Path | None:
    """The project around a folder, or else its outermost package."""
    package = None
    for above in (folder, *folder.parents):
        if above.name in ("site-packages", "dist-packages") or above == Path.home():
            break
        if any(os.path.exists(above / marker) for marker in _TOP_OF_A_PROJECT):
            return above
        package = above if os.path.isfile(above / "__init__.py") else package
    return package


def _imports_and_uses(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
    # In a notebook's JSON, a line of code ends in an escape.
    return text.replace("\\n", "\n") if file.suffix == ".ipynb" else text
