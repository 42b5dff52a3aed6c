"""Rows of requirements, as pip and Poetry read them."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

_INCLUDE = re.compile(r"(?:-([rc])|--(r)equirement|--(c)onstraint)[\s=]*(?!\w+://)(\S.*)")

# The machines on which markers are tried. A requirement is what it comes to on any of them.
_MACHINES = [
    {
        **dict(zip(("sys_platform", "platform_system", "os_name"), system, strict=True)),
        "platform_machine": machine,
        "python_version": f"3.{minor}",
        "python_full_version": f"3.{minor}.0",
        "extra": "",
    }
    for system in [
        ("linux", "Linux", "posix"),
        ("darwin", "Darwin", "posix"),
        ("win32", "Windows", "nt"),
    ]
    for machine in ("x86_64", "AMD64", "arm64", "aarch64")
    for minor in range(8, 20)
]


def text_of(file: Path) -> str:
    data = file.read_bytes()  # `pip freeze >` in PowerShell writes UTF-16.
    return data.decode(json.detect_encoding(data), errors="replace")


def split(text: str) -> list[str]:
    """Without comments, line continuations or a row's own options, such as `--hash`."""
    lines = ("" if line.lstrip().startswith("#") else line for line in text.splitlines())
    joined = "\n".join(lines).replace("\\\n", " ").split("\n")
    plain = (re.sub(r"\s#.*", "", line).strip() for line in joined)
    return [row if _INCLUDE.match(row) else re.sub(r"\s+--?[a-z].*", "", row) for row in plain]


class Rows(NamedTuple):
    wanted: list[str]
    constraints: list[str]  # They limit a package, and do not ask for it.


def in_files(folder: Path, names: Iterable[str]) -> Rows:
    """The rows of these requirements files, and of those that they include."""
    files, found = [((folder / name).resolve(), False) for name in names], Rows([], [])
    for file, is_constraint in files:  # It grows as `-r` and `-c` bring in more.
        for row in split(text_of(file)):
            if not (include := _INCLUDE.fullmatch(row)):
                (found.constraints if is_constraint else found.wanted).append(row)
                continue
            name = shlex.split(include[4])[0] if include[4][0] in "'\"" else include[4]
            other = (file.parent / name).resolve(), is_constraint or "c" in include.groups()[:3]
            if other not in files:
                files.append(other)
    return found


def specifiers(rows: Iterable[str], package: str) -> list[str]:
    """Alternatives, one for each kind of machine. On each, every row that applies must hold."""
    found = []
    for row in rows:
        if re.match(rf"\s*{package}(?![\w.-])", row, re.IGNORECASE):
            try:
                found.append(Requirement(row))
            except InvalidRequirement:
                raise ValueError(f"{row!r} is not a requirement") from None
    machines = _MACHINES if any(row.marker for row in found) else [{}]
    applying = [[r for r in found if not r.marker or r.marker.evaluate(m)] for m in machines]
    groups = list(filter(None, applying)) or [[row] for row in found]
    joined = (SpecifierSet(",".join(str(row.specifier) for row in group)) for group in groups)
    # A local version, as in `0.4.25+cuda12`, names a build of the same release.
    return list(dict.fromkeys(re.sub(r"\+[\w.]+", "", str(spec)) for spec in joined))


def of_poetry(table: dict[str, Any], package: str) -> list[str]:
    """The alternatives in Poetry's table of dependencies, as PEP 440 writes them."""
    entry: Any = next(
        (v for k, v in table.get("dependencies", {}).items() if k.lower() == package), []
    )
    if not entry:
        return []
    from poetry.core.constraints.version import parse_constraint  # slow to import

    entries = entry if isinstance(entry, list) else [entry]
    texts = [x if isinstance(x, str) else x.get("version", "*") for x in entries]
    ranges: list[Any] = [part for text in texts for part in parse_constraint(text).flatten()]
    return [
        f"=={x.min}" if x.min is not None and x.min == x.max else ",".join(_bounds(x))
        for x in ranges
    ]


def _bounds(span: Any) -> Iterable[str]:
    if span.min is not None:
        yield f">{'=' * span.include_min}{span.min}"
    if span.max is not None:
        yield f"<{'=' * span.include_max}{span.max}"
