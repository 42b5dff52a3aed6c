"""Which releases to check: those of `--jax`, or else of the project's own requirement."""

from __future__ import annotations

import configparser
import functools
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import settings
from jaxcompat_cli.recorded import surface
from jaxcompat_history.releases import RELEASES, Release

_INLINE = re.compile(r"(?m)^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$")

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


def matching(spec: str) -> int:
    """The releases that a PEP 440 specifier admits. A bare version stands for itself."""
    if releases := _admitted(spec):
        return releases
    known = surface.describe(surface.EVERY)
    raise CommandError(f"{spec!r} matches none of the recorded JAX releases, {known}.")


def one_release(version: str) -> Release:
    for release in RELEASES:
        if release.jax == version.removeprefix("=="):
            return release
    known = surface.describe(surface.EVERY)
    raise CommandError(f"{version!r} is not one of the JAX releases from {known}. Name just one.")


def _admitted(spec: str) -> int:
    try:
        return surface.admitted(f"=={spec}" if spec[:1].isdigit() else spec)
    except InvalidSpecifier:
        raise CommandError(
            f"{spec!r} is not a version specifier. Write one like '>=0.4.30,<0.8' or '==0.6.2'."
        ) from None


def declared(path: Path) -> tuple[int, str]:
    """As `required`, but `[tool.jaxcompat]` comes first."""
    own = settings.around(path)
    return required(path) if own.jax is None else (matching(own.jax), f"jax{own.jax} in {own.file}")


def inline_metadata(script: Path) -> dict[str, Any] | None:
    """The table in a script's `# /// script` block, if it has one."""
    if script.suffix != ".py" or not os.path.isfile(script):
        return None
    try:
        if (block := _INLINE.search("\n".join(_text(script).splitlines()))) is None:
            return None
        return settings.parse(re.sub(r"(?m)^# ?", "", block[1]))
    except (OSError, ValueError) as error:
        raise CommandError(f"Cannot read the `# /// script` block of {script}: {error}") from None


def required(path: Path) -> tuple[int, str]:
    """The releases that the project around `path` asks for, and where it says so."""
    if (inline := inline_metadata(path)) and (specs := _of_jax(inline.get("dependencies", []))):
        return _releases(specs, path)
    for folder in settings.folders_around(path):
        if found := _declared(folder):
            return found
    return surface.EVERY, "all that are recorded"


def _declared(folder: Path) -> tuple[int, str] | None:
    """None if the folder is not the top of a project, and so belongs to one further up."""
    silent, unread = [], []
    for name, read in _READERS.items():
        if not (file := folder / name).is_file():
            continue
        try:
            places = list(read(file))
        except (OSError, ValueError, TypeError, AttributeError, configparser.Error) as error:
            reason = " ".join(str(error).rstrip(".").split())
            raise CommandError(
                f"Cannot take the jax requirement from {file}: {reason}. Mend it, or pass --jax."
            ) from None
        for specs in places:
            if specs is None:
                unread.append(f"the dynamic requirements of {file} were not read")
                break  # Whatever follows in this file binds less than they do.
            if specs:
                releases, reason = _releases(specs, file)
                return releases, "; ".join([reason, *unread[:1]])
        if places:
            silent.append(f"{file} does not require jax")
    return (surface.EVERY, [*unread, *silent][0]) if silent else None


def _releases(specs: list[str], file: Path) -> tuple[int, str]:
    wanted = " or ".join(f"jax{spec}" for spec in specs)
    if releases := functools.reduce(int.__or__, map(surface.admitted, specs)):
        return releases, f"{wanted} in {file}"
    oldest, known = surface.RELEASES[0].jax, surface.describe(surface.EVERY)
    raise CommandError(
        f"{file} asks for {wanted}, and no recorded release ({known}) is among those. "
        f"To see what a move to them would break, pass --jax '>={oldest}'."
    )


# Each reader gives what each place in its file says about jax, the most binding first: a list of
# alternatives, or None where the file leaves that to code.
_Places = Iterator[list[str] | None]


def _pyproject(file: Path) -> _Places:
    document = settings.load(file)
    project, tools = document.get("project", {}), document.get("tool", {})
    poetry, groups = tools.get("poetry", {}), document.get("dependency-groups", {})
    if "project" not in document and "poetry" not in tools and not groups:
        return  # It only configures tools.
    yield _of_jax(project.get("dependencies", []))
    yield _of_poetry(poetry)
    if "dependencies" in project.get("dynamic", ()) and "dependencies" not in poetry:
        listed = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file")
        yield (
            _of_files(file.parent, [listed] if isinstance(listed, str) else listed)
            if listed
            else None
        )
    yield _of_extras(map(_of_jax, project.get("optional-dependencies", {}).values()))
    rows = ([row for row in group if not isinstance(row, dict)] for group in groups.values())
    yield _of_extras([*map(_of_jax, rows), *map(_of_poetry, poetry.get("group", {}).values())])


def _setup_cfg(file: Path) -> _Places:
    def of_option(text: str) -> list[str]:
        if text.strip().startswith("file:"):
            return _of_files(file.parent, text.partition(":")[2].replace(",", " ").split())
        return _of_jax(_rows(text if "\n" in text else text.replace(";", "\n")))

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_file(_text(file).splitlines(), str(file))
    if parser.has_option("options", "install_requires"):
        yield of_option(parser["options"]["install_requires"])
    if parser.has_section("options.extras_require"):
        yield _of_extras(map(of_option, parser["options.extras_require"].values()))


def _setup_py(file: Path) -> _Places:
    if b"install_requires" in file.read_bytes():
        yield None


def _requirements_txt(file: Path) -> _Places:
    if specs := _of_files(file.parent, [file.name]):  # If not, it may be a folder's list of tools.
        yield specs


_READERS = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "requirements.txt": _requirements_txt,
}


def _text(file: Path) -> str:
    data = file.read_bytes()  # `pip freeze >` in PowerShell writes UTF-16.
    return data.decode(json.detect_encoding(data), errors="replace")


def _rows(text: str) -> list[str]:
    """Without comments, line continuations or options such as `--hash`."""
    lines = re.sub(r"\\\r?\n", " ", text).splitlines()
    return [re.sub(r"(^|\s)#.*|(?<=\S)\s+--\w.*", "", line).strip() for line in lines]


def _of_files(folder: Path, names: Iterable[str]) -> list[str]:
    return _of_jax(rows_in(folder, names))


def rows_in(folder: Path, names: Iterable[str]) -> list[str]:
    """The rows of these requirements files, and of those that they include."""
    files = [(folder / name).resolve() for name in names]
    rows: list[str] = []
    for file in files:  # It grows as `-r` brings in more.
        for row in _rows(_text(file)):
            if not (include := re.fullmatch(r"(?:-r|--requirement)[\s=]*(?!\w+://)(\S.*)", row)):
                rows.append(row)
            elif (other := (file.parent / include[1]).resolve()) not in files:
                files.append(other)
    return rows


def _of_jax(rows: Iterable[str]) -> list[str]:
    """On each machine every row that applies must hold, and a row with no marker always does."""
    found = []
    for row in rows:
        if re.match(r"\s*jax(?![\w.-])", row, re.IGNORECASE):
            try:
                found.append(Requirement(row))
            except InvalidRequirement:
                raise ValueError(f"{row!r} is not a requirement") from None
    machines = _MACHINES if any(row.marker for row in found) else [{}]
    applying = [[r for r in found if not r.marker or r.marker.evaluate(m)] for m in machines]
    groups = list(filter(None, applying)) or [[row] for row in found]
    joined = (SpecifierSet(",".join(str(row.specifier) for row in group)) for group in groups)
    return list(dict.fromkeys(map(str, joined)))


def _of_extras(extras: Iterable[list[str]]) -> list[str]:
    """They are alternatives. One that only asks for a build, as `jax[cuda]` does, says nothing."""
    specs = list(dict.fromkeys(itertools.chain.from_iterable(extras)))
    return list(filter(None, specs)) or specs


def _of_poetry(table: dict[str, Any]) -> list[str]:
    rows: Any = next(
        (v for k, v in table.get("dependencies", {}).items() if k.lower() == "jax"), []
    )
    rows = rows if isinstance(rows, list) else [rows]
    texts = [row if isinstance(row, str) else row.get("version", "*") for row in rows]
    return [_from_poetry(choice) for text in texts for choice in re.split(r"\|\|?", text)]


def _from_poetry(text: str) -> str:
    """Poetry joins clauses by commas or by spaces, and has operators of its own."""
    clauses = []
    for clause in re.sub(r"(?<=[<>=!~^])\s+", "", text).replace(",", " ").split():
        if short := re.fullmatch(r"([\^~])(\d+(?:\.\d+)*)", clause):
            parts = [int(part) for part in short[2].split(".")]
            first_nonzero = next((i for i, part in enumerate(parts) if part), len(parts) - 1)
            kept = first_nonzero if short[1] == "^" else min(1, len(parts) - 1)
            clauses += [f">={short[2]}", f"<{'.'.join(map(str, [*parts[:kept], parts[kept] + 1]))}"]
        elif clause != "*":
            clauses.append(re.sub(r"^=?(?=\d)", "==", clause))
    SpecifierSet(spec := ",".join(clauses))  # so that a wrong one is blamed on its file
    return spec
