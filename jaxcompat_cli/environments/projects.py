"""What a project needs: from a pyproject, a setup.py, a requirements file or a script."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import pins, settings
from jaxcompat_cli.files.rows import in_files

_EXTRA = re.compile(r"""extra\s*==\s*['"]([^'"]*)['"]""")


class Needs(NamedTuple):
    folder: Path  # Paths in the rows start here.
    rows: list[str]  # As in a requirements file. The project itself is one, if it can be built.
    python: str = ""  # A specifier.


def needs_of(start: Path, extras: Sequence[str] = (), groups: Sequence[str] = ()) -> Needs:
    """Of a script that says so itself, or else of the project around this file or folder."""
    if (inline := pins.inline_metadata(start)) is not None:
        choose("extra", extras, {}, start)
        choose("dependency group", groups, {}, start)
        rows = inline.get("dependencies", [])
        return Needs(start.resolve().parent, rows, inline.get("requires-python", ""))
    around = settings.folders_around(start)
    nearest = start.resolve() if start.is_dir() else start.resolve().parent
    folder = next(
        (x for x in around if any((x / name).is_file() for name in settings.MARKS)), nearest
    )
    try:
        return _of_folder(folder, extras, groups)
    except CommandError:
        raise
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise CommandError(f"Cannot read the requirements in {folder}: {error}") from None


def _of_folder(folder: Path, extras: Sequence[str], groups: Sequence[str]) -> Needs:
    file = folder / "pyproject.toml"
    document = settings.load(file) if file.is_file() else {}
    project = document.get("project", {})
    is_package = "build-system" in document or (folder / "setup.py").is_file()
    is_package |= bool(project) and ("dynamic" in project or (folder / "src").is_dir())
    if is_package:
        rows = [f".[{','.join(extras)}]" if extras else "."]
    else:
        optional = project.get("optional-dependencies", {})
        declared = [*project.get("dependencies", [])]
        for extra, listed in optional.items():
            declared += [_only_with(extra, row) for row in listed]
        choose("extra", extras, optional, folder)
        rows = with_extras(project.get("name", ""), declared, extras)
    if "dependencies" not in project and (folder / "requirements.txt").is_file():
        listed, limits = in_files(folder, ["requirements.txt"])
        rows += listed + [row for row in limits if name_in(row) in map(name_in, listed)]
    rows += _of_groups(document.get("dependency-groups", {}), groups, folder)
    own = canonicalize_name(project.get("name", ""))
    if is_package and own:  # A group may name the project, to ask for its extras.
        rows = [f".[{','.join(Requirement(x).extras)}]" if name_in(x) == own else x for x in rows]
    return Needs(folder, list(filter(None, rows)), project.get("requires-python", ""))


def _only_with(extra: str, row: str) -> str:
    wanted, _, marker = row.partition(";")
    return (
        f"{wanted} ; ({marker}) and extra == '{extra}'" if marker else f"{row} ; extra == '{extra}'"
    )


def choose(what: str, names: Iterable[str], table: dict[str, Any], where: object) -> list[Any]:
    known = {canonicalize_name(name): value for name, value in table.items()}
    for name in names:
        if canonicalize_name(name) not in known:
            choice = f"It has: {', '.join(table)}." if table else "It has none."
            raise CommandError(f"{where} has no {what} named {name!r}. {choice}")
    return [known[canonicalize_name(name)] for name in names]


def _of_groups(table: dict[str, Any], names: Sequence[str], folder: Path) -> Iterator[str]:
    wanted = list(names)
    for name in wanted:  # It grows as groups include others.
        for row in choose("dependency group", [name], table, folder)[0]:
            if isinstance(row, str):
                yield row
            elif row["include-group"] not in wanted:
                wanted.append(row["include-group"])


def with_extras(package: str, rows: Sequence[str], extras: Iterable[str]) -> list[str]:
    """The rows of a package's metadata, with each test of `extra` in their markers decided."""
    chosen = set(map(canonicalize_name, extras))

    def decide(test: re.Match[str]) -> str:
        return f"python_version {'>=' if canonicalize_name(test[1]) in chosen else '<'} '0'"

    def applies(row: str) -> bool:
        return not (named := _EXTRA.findall(row)) or not chosen.isdisjoint(
            map(canonicalize_name, named)
        )

    own = [row for row in rows if name_in(row) == canonicalize_name(package)]
    # One extra may ask for others, as in `all = ["package[a,b]"]`.
    while (
        more := {canonicalize_name(x) for r in own if applies(r) for x in Requirement(r).extras}
        - chosen
    ):
        chosen |= more
    return [_EXTRA.sub(decide, row) for row in rows if row not in own and applies(row)]


def name_in(row: str) -> str:
    """The package that a row names. It is empty for an option, a path or a URL."""
    named = re.match(r"\s*([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@])", row)
    return canonicalize_name(named[1]) if named else ""


def local_folder(row: str, start: Path) -> tuple[Path, list[str]] | None:
    """The folder and the extras in a row such as `-e ../library[test]`."""
    found = re.fullmatch(
        r"(?:-e\s*|--editable[\s=]+)?((?:\.|.*[/\\]).*?)(?:\[(.*)\])?", row.strip()
    )
    if found is None or not (folder := start / found[1]).is_dir():
        return None
    return folder.resolve(), (found[2] or "").replace(",", " ").split()


def from_here(row: str) -> str:
    """A row from the command line, where a path starts at the current folder."""
    if (found := local_folder(row, Path())) is not None:
        return f"{found[0]}[{','.join(found[1])}]"
    return (
        str(Path(row).resolve())
        if row.endswith((".whl", ".gz", ".zip")) and Path(row).is_file()
        else row
    )
