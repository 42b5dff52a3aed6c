"""Which releases to check: those of `--jax`, or else of the project's own requirement."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.recorded import surface

if sys.version_info >= (3, 11):
    from tomllib import loads
else:
    from tomli import loads


def matching(spec: str) -> int:
    """The releases that a PEP 440 specifier admits. A bare version stands for itself."""
    if releases := _admitted(spec):
        return releases
    known = surface.describe(surface.EVERY)
    raise CommandError(f"{spec!r} matches none of the recorded JAX releases, {known}.")


def _admitted(spec: str) -> int:
    try:
        specifiers = SpecifierSet(f"=={spec}" if spec[:1].isdigit() else spec)
    except InvalidSpecifier:
        raise CommandError(
            f"{spec!r} is not a version specifier. Write one like '>=0.4.30,<0.8' or '==0.6.2'."
        ) from None
    return surface.mask_of(specifiers.contains(release.jax) for release in surface.RELEASES)


def required(path: Path) -> tuple[int, str]:
    """The releases that the project around `path` asks for, and where it says so."""
    path = path.resolve()
    for folder in (path, *path.parents):
        file = folder / "pyproject.toml"
        if file.is_file() and (found := _declared(file)):
            return found
        if (folder / ".git").exists() or folder.name == "site-packages":
            break
    return surface.EVERY, "all that are recorded"


@functools.cache
def _declared(file: Path) -> tuple[int, str] | None:
    """None if the file only configures tools, and so belongs to a project further up."""
    try:
        document = loads(file.read_text(encoding="utf-8-sig"))
        if "project" not in document and "poetry" not in document.get("tool", {}):
            return None
        specs = next(filter(None, _specs(document)), None)
        if specs is None:
            return surface.EVERY, f"{file} does not require jax"
        # Rows that differ by a marker or an extra are alternatives.
        releases = functools.reduce(int.__or__, map(_admitted, specs)) or matching(specs[0])
    except (OSError, ValueError, TypeError, AttributeError, KeyError) as error:
        reason = str(error).rstrip(".")
        raise CommandError(
            f"Cannot take the jax requirement from {file}: {reason}. Mend it, or pass --jax."
        ) from None
    return releases, f"{' or '.join(f'jax{spec}' for spec in specs)} in {file}"


def _specs(document: dict[str, Any]) -> Iterator[list[str]]:
    """What each place says about jax, the most binding first."""
    project = document.get("project", {})
    yield _of_jax(project.get("dependencies", []))
    rows = document.get("tool", {}).get("poetry", {}).get("dependencies", {}).get("jax", [])
    rows = rows if isinstance(rows, list) else [rows]
    texts = [row if isinstance(row, str) else row.get("version", "*") for row in rows]
    yield [_from_poetry(choice) for text in texts for choice in text.split("||")]
    extras = project.get("optional-dependencies", {}).values()
    specs = _of_jax([row for extra in extras for row in extra])
    yield [spec for spec in specs if spec] or specs


def _of_jax(rows: list[str]) -> list[str]:
    by_marker: dict[str, SpecifierSet] = {}
    for row in rows:
        if re.match(r"\s*jax(?![\w.-])", row, re.IGNORECASE):
            try:
                requirement = Requirement(row)
            except InvalidRequirement:
                raise ValueError(f"{row!r} is not a requirement") from None
            key = f"{sorted(requirement.extras)} {requirement.marker}"
            by_marker[key] = by_marker.get(key, SpecifierSet()) & requirement.specifier
    return list(dict.fromkeys(map(str, by_marker.values())))


def _from_poetry(text: str) -> str:
    def spelled_out(match: re.Match[str]) -> str:
        parts = [int(part) for part in match[2].split(".")]
        first_nonzero = next((i for i, part in enumerate(parts) if part), len(parts) - 1)
        kept = first_nonzero if match[1] == "^" else min(1, len(parts) - 1)
        return f">={match[2]},<{'.'.join(map(str, [*parts[:kept], parts[kept] + 1]))}"

    text = re.sub(r"([\^~])\s*(\d+(?:\.\d+)*)", spelled_out, text.strip())
    return "" if text == "*" else re.sub(r"^=?(?=\d)", "==", text)
