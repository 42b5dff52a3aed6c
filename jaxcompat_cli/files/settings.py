"""`[tool.jaxcompat]`, in the nearest pyproject.toml."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxcompat_cli.errors import CommandError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MARKS = "pyproject.toml", "setup.py", "requirements.txt"  # of the top of a project
_KINDS = {"jax": "a version specifier in quotes", "exclude": "a list of patterns in quotes"}


class Exclusion(NamedTuple):
    """Patterns as in ruff: one without a slash matches a file or a folder at any depth."""

    base: Path
    patterns: Sequence[str]

    def covers(self, file: Path) -> bool:
        if not self.patterns:
            return False
        from wcmatch import glob  # slow to import

        path = Path(os.path.relpath(file, self.base))
        ways = [way.as_posix() for way in (path, *path.parents[:-1])]
        for pattern in self.patterns:
            whole = Path(os.path.relpath(self.base / pattern, self.base)).as_posix()
            # In ruff, `*` also crosses a slash.
            forms = [whole, re.sub(r"(?<![*])/\*(?!\*)", "/**/*", whole)]
            names = ways if "/" in pattern.rstrip("/") else path.parts
            if glob.globfilter(names, forms, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB):
                return True
        return False


class Settings(NamedTuple):
    file: Path | None = None
    jax: str | None = None
    exclude: Exclusion = Exclusion(Path(), ())
    line_length: int | None = None  # ruff's, for the imports that a fix writes


def folders_around(path: Path) -> Iterator[Path]:
    """From `path` up to the top of its repository, or of the environment that it is in."""
    path = path.resolve()
    for folder in (path, *path.parents):
        yield folder
        if (folder / ".git").exists() or folder.name == "site-packages":
            return


def load(file: Path) -> dict[str, Any]:
    return parse(file.read_text(encoding="utf-8-sig"))


def parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def of_folder(folder: Path) -> Settings:
    """What this folder's own pyproject.toml says."""
    if not (file := folder / "pyproject.toml").is_file():
        return Settings()
    try:
        tools = load(file).get("tool", {})
        width = tools.get("ruff", {}).get("line-length")
    except (OSError, ValueError, AttributeError) as error:
        if os.access(file, os.R_OK) and b"tool.jaxcompat" in file.read_bytes():
            raise CommandError(f"Cannot read [tool.jaxcompat] in {file}: {error}") from None
        return Settings()
    found = _checked(file, tools["jaxcompat"]) if "jaxcompat" in tools else Settings()
    return found._replace(line_length=width if type(width) is int else None)


def around(path: Path) -> list[Settings]:
    """Those of each project that `path` is in, the nearest first."""
    return list(map(of_folder, folders_around(path)))


def _checked(file: Path, table: Any) -> Settings:
    where = f"[tool.jaxcompat] in {file}"
    if not isinstance(table, dict) or table.keys() - _KINDS:
        stray = ", ".join(sorted(table.keys() - _KINDS)) if isinstance(table, dict) else table
        raise CommandError(f"{where} has {stray}. It takes only `jax` and `exclude`.")
    jax, patterns = table.get("jax"), table.get("exclude", [])
    is_right = {
        "jax": isinstance(jax, str | None),
        "exclude": isinstance(patterns, list) and all(isinstance(p, str) for p in patterns),
    }
    for key, kind in _KINDS.items():
        if not is_right[key]:
            raise CommandError(f"`{key}` of {where} must be {kind}.")
    return Settings(file, jax, Exclusion(file.parent, patterns))
