"""What a project says about JAX: in its requirements, a lock file or a script's own metadata."""

from __future__ import annotations

import ast
import configparser
import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from packaging.specifiers import SpecifierSet

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import rows, settings
from jaxcompat_cli.recorded import surface
from jaxcompat_history.releases import numbers

_INLINE = re.compile(r"(?m)^# /// script[ \t]*\n((?:#.*\n)*?)# ///[ \t]*$")


class Pin(NamedTuple):
    file: Path
    specs: list[str]  # alternatives
    package: str = "jax"

    @property
    def text(self) -> str:
        return " or ".join(self.package + spec for spec in self.specs)

    @property
    def releases(self) -> int:
        return functools.reduce(int.__or__, map(surface.admitted, self.specs))

    def admits(self, version: str) -> bool:
        return any(SpecifierSet(spec).contains(version) for spec in self.specs)

    def admits_any_before(self, version: str) -> bool:
        """Each version that it names counts too, since it may be older than the record."""
        named = re.findall(r"\d+(?:\.\d+)+", self.text)
        known = [x.jax for x in surface.RELEASES]
        candidates = (x for x in ["0", *named, *known] if numbers(x) < numbers(version))
        return any(map(self.admits, candidates))


class Project(NamedTuple):
    """What one folder's files say."""

    declared: Pin | None
    locked: Pin | None
    remark: str  # why there is no pin, or which files could have overruled it


def inline_metadata(script: Path) -> dict[str, Any] | None:
    """The table in a script's `# /// script` block, if it has one."""
    if script.suffix != ".py" or not os.path.isfile(script):
        return None
    try:
        if (block := _INLINE.search("\n".join(rows.text_of(script).splitlines()))) is None:
            return None
        return settings.parse(re.sub(r"(?m)^# ?", "", block[1]))
    except (OSError, ValueError) as error:
        raise CommandError(f"Cannot read the `# /// script` block of {script}: {error}") from None


def of_script(script: Path) -> Pin | None:
    try:
        return _pin(script, _in_rows((inline_metadata(script) or {}).get("dependencies", [])))
    except (ValueError, TypeError) as error:
        raise CommandError(f"Cannot read the `# /// script` block of {script}: {error}") from None


def for_running(start: Path) -> list[Pin]:
    """The pins of a script or a folder, the most exact first."""
    if pin := of_script(start):
        return [pin]
    project = next(filter(None, map(of_folder, settings.folders_around(start))), None)
    return list(filter(None, [project.locked, project.declared])) if project else []


def of_folder(folder: Path) -> Project | None:
    """None if the folder is not the top of a project, and so belongs to one further up."""
    declared, silent, unread = None, [], []
    for file, places in _read(folder, _READERS):
        for place in places:
            if place is None:
                unread.append(f"the dynamic requirements of {file} were not read")
                break  # Whatever follows in this file binds less than they do.
            declared = declared or _pin(file, place)
        if declared:
            break
        if places:
            silent.append(f"{file} does not require jax")
    pinned = (_pin(file, place) for file, places in _read(folder, _LOCKS) for place in places)
    locked = next(filter(None, pinned), None)
    if not (declared or locked or silent):
        return None
    return Project(declared, locked, [*unread, *silent * (not declared), ""][0])


# What one place in a file says about a package, as alternatives. None if it leaves that to code.
_Place = Callable[[str], list[str]] | None
_Reader = Callable[[Path], Iterator[_Place]]


def _read(folder: Path, readers: dict[str, _Reader]) -> Iterator[tuple[Path, list[_Place]]]:
    for name, read in readers.items():
        if not (file := folder / name).is_file():
            continue
        try:
            said = [place and {x: place(x) for x in ("jax", "jaxlib")} for place in read(file)]
        except (
            OSError,
            ValueError,
            TypeError,
            AttributeError,
            LookupError,
            configparser.Error,
        ) as error:
            reason = " ".join(str(error).rstrip(".").split())
            raise CommandError(
                f"Cannot take the jax requirement from {file}: {reason}. Mend it, or pass --jax."
            ) from None
        yield file, [answers.__getitem__ if answers else None for answers in said]


def _pin(file: Path, place: _Place) -> Pin | None:
    """JAX takes no jaxlib much older than itself and none newer, so a pin of that counts too."""
    own, compiled = (place("jax"), place("jaxlib")) if place else ([], [])
    if not any(compiled):
        return Pin(file, own) if any(own) else None
    if not any(own):
        return Pin(file, compiled, "jaxlib")
    both = Pin(file, [f"{a},{b}".strip(",") for a in own for b in compiled])
    return both if both.releases not in (0, Pin(file, own).releases) else Pin(file, own)


def _in_rows(lines: Iterable[str]) -> Callable[[str], list[str]]:
    return functools.partial(rows.specifiers, list(lines))


def _in_files(folder: Path, names: Iterable[str]) -> Callable[[str], list[str]]:
    found = rows.in_files(folder, names)
    return _in_rows(found.wanted + found.constraints)


def _for_jax(extras: Iterable[tuple[str, Any]]) -> Iterator[Any]:
    """A package for which JAX is optional names an extra for it. No other extra sets its range."""
    return (listed for name, listed in extras if "jax" in name.lower())


def _pyproject(file: Path) -> Iterator[_Place]:
    document = settings.load(file)
    project, tools = document.get("project", {}), document.get("tool", {})
    poetry = tools.get("poetry", {})
    if "project" not in document and "poetry" not in tools:
        return  # It only configures tools.
    standard = _in_rows(project.get("dependencies", []))

    def both(package: str) -> list[str]:
        """Poetry 2 takes the standard table, and narrows it by its own."""
        first, second = standard(package) or [""], rows.of_poetry(poetry, package) or [""]
        return [f"{a},{b}".strip(",") for a in first for b in second]

    yield both
    if "dependencies" in project.get("dynamic", ()) and "dependencies" not in poetry:
        listed = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file")
        names = [listed] if isinstance(listed, str) else listed
        yield _in_files(file.parent, names) if names else None
    yield from map(_in_rows, _for_jax(project.get("optional-dependencies", {}).items()))


def _setup_cfg(file: Path) -> Iterator[_Place]:
    def of_option(text: str) -> _Place:
        if text.strip().startswith("file:"):
            return _in_files(file.parent, text.partition(":")[2].replace(",", " ").split())
        return _in_rows(rows.split(text if "\n" in text else text.replace(";", "\n")))

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_file(rows.text_of(file).splitlines(), str(file))
    if parser.has_option("options", "install_requires"):
        yield of_option(parser["options"]["install_requires"])
    if parser.has_section("options.extras_require"):
        yield from map(of_option, _for_jax(parser["options.extras_require"].items()))


def _setup_py(file: Path) -> Iterator[_Place]:
    """A list that is written out in the call is read."""
    if b"install_requires" not in (data := file.read_bytes()):
        return
    try:
        keywords = (x for x in ast.walk(ast.parse(data)) if isinstance(x, ast.keyword))
        (value,) = [x.value for x in keywords if x.arg == "install_requires"]
        listed = ast.literal_eval(value)
    except (SyntaxError, ValueError):
        yield None
    else:
        yield _in_rows(rows.split(listed) if isinstance(listed, str) else listed)


def _if_it_names_jax(place: Callable[[str], list[str]]) -> Iterator[_Place]:
    if place("jax") or place("jaxlib"):  # If not, it may be a folder's list of tools.
        yield place


def _conda(file: Path) -> Iterator[_Place]:
    """Only the rows of JAX are read, conda's own and pip's. Conda's `=` admits any ending."""
    found = re.findall(
        r"(?m)^\s*-\s*(?:[\w-]+::)?(jax(?:lib)?(?![\w.-])[^#\r\n]*)", rows.text_of(file)
    )
    as_pip = (re.sub(r"^(\w+)\s*=(\d+(?:\.\d+)*).*", r"\1==\2.*", row.strip()) for row in found)
    yield from _if_it_names_jax(_in_rows(as_pip))


def _toml_lock(file: Path) -> Iterator[_Place]:
    document = settings.load(file)
    packages = document.get("package") or document.get("packages", [])
    yield lambda name: [f"=={x['version']}" for x in packages if x["name"] == name == "jax"]


def _pipfile_lock(file: Path) -> Iterator[_Place]:
    packages = json.loads(file.read_bytes()).get("default", {})
    yield _in_rows(name + row.get("version", "") for name, row in packages.items())


_READERS: dict[str, _Reader] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "requirements.txt": lambda file: _if_it_names_jax(_in_files(file.parent, [file.name])),
    "environment.yml": _conda,
    "environment.yaml": _conda,
}
_LOCKS: dict[str, _Reader] = {
    **dict.fromkeys(["uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"], _toml_lock),
    "Pipfile.lock": _pipfile_lock,
}
