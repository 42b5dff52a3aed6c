"""Make the environment in which a project runs on one JAX release.

JAX and the project's dependencies go into a virtual environment, which serves until they change.
The project's own code changes all the time, so it is built apart, and is put on `PYTHONPATH`.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import threading
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jaxcompat_cli.environments import cache, projects, recipes, uv
from jaxcompat_cli.environments.processes import Processes
from jaxcompat_cli.environments.projects import Needs, name_in
from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.files import discovery
from jaxcompat_cli.version import own_version
from jaxcompat_history.releases import Release

_JAXS = re.compile(r"jax|jaxlib|jax-(cuda|rocm)\d+-\w+")
_OURS = "jaxcompat", "jaxcompat_cli", "jaxcompat_history"
_NEVER_SOURCE = {"__pycache__", "node_modules", ".git", ".hypothesis", ".nox", ".tox"}
_BIN = "Scripts" if os.name == "nt" else "bin"


class NotInstalled(CommandError):
    """This release cannot be had with what the project needs. The message is the reason."""


class Environment(NamedTuple):
    folder: Path
    python_version: str
    code: list[Path]  # The folders of the project's own packages.

    @property
    def python(self) -> Path:
        return self.folder / _BIN / "python"

    def variables(self) -> dict[str, str]:
        """What a command runs under. It writes no bytecode among the user's files."""
        paths = [self.folder / _BIN, *(folder / "bin" for folder in self.code)]
        kept = {name: value for name, value in os.environ.items() if name != "PYTHONHOME"}
        kept.pop("PYTHONDONTWRITEBYTECODE", None)  # Each start would compile JAX again.
        return kept | {
            "VIRTUAL_ENV": str(self.folder),
            "PATH": os.pathsep.join([*map(str, paths), os.environ.get("PATH", "")]),
            "PYTHONPATH": os.pathsep.join([*map(str, self.code), *_users_path()]),
            "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode"),
        }


def _users_path() -> list[str]:
    return list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))


class Builder:
    """Makes one project's environments. Several threads may use it."""

    def __init__(self, needs: Needs, processes: Processes, *, gpu: bool = False) -> None:
        uv.program()  # If it is missing, that is no fault of one release.
        self._needs, self._processes, self._gpu = needs, processes, gpu
        self._lock = threading.Lock()
        self._parts = functools.cache(self._rows_and_code)

    def environment(self, release: Release) -> Environment:
        python = self._python(release)
        with self._lock:
            rows, code = self._parts(python)
        files = [self._needs.folder / word for row in rows for word in row.split() if "." in word]
        versions = [(file, file.stat().st_mtime_ns) for file in files if os.path.isfile(file)]
        name = f"jax-{release.jax}-gpu" if self._gpu else f"jax-{release.jax}"
        make = functools.partial(self._make, release, python, rows)
        folder = cache.entry("environments", name, (python, rows, versions), make)
        if (
            not (found := Environment(folder, python, code))
            .python.parent.joinpath("python")
            .exists()
        ):
            cache.remove(folder)  # The Python that it was made from has gone.
            cache.entry("environments", name, (python, rows, versions), make)
        return found

    def _python(self, release: Release) -> str:
        if not (suitable := uv.pythons_for(release, self._needs.python)):
            raise NotInstalled(
                f"It has wheels for Python {release.oldest_python} to {release.newest_python}, "
                f"and the project asks for {self._needs.python}."
            )
        if found := next(filter(uv.has_python, suitable), None):
            return found
        is_done, output = self._uv("python", "install", "--no-bin", suitable[0])
        if not is_done:
            raise NotInstalled(
                f"It needs Python {' or '.join(suitable)}. None is installed, and uv could not "
                f"fetch one: install it, and put it on the PATH.\n{output.strip()}"
            )
        return suitable[0]

    def _uv(self, *arguments: str | Path) -> tuple[bool, str]:
        command = [uv.program(), "--quiet", *arguments]
        return self._processes.capture(command, cwd=self._needs.folder, env=uv.variables())

    def _must(self, *arguments: str | Path) -> None:
        is_done, output = self._uv(*arguments)
        if "No space left on device" in output or "Disk quota exceeded" in output:
            raise disk_is_full()
        if not is_done:
            raise NotInstalled(output.strip())

    def _make(self, release: Release, python: str, rows: list[str], folder: Path) -> None:
        self._must("venv", "--no-project", "--relocatable", "--python", python, folder)
        install = "pip", "install", "--python", str(folder)
        self._must(*install, *recipes.dated(release, extra=recipes.CUDA if self._gpu else "cpu"))
        if rows:
            wanted, limits = folder / "requirements.txt", folder / "constraints.txt"
            wanted.write_text("\n".join(map(self._absolute, rows)), encoding="utf-8")
            limits.write_text("\n".join(constraints(release, rows)), encoding="utf-8")
            self._must(*install, "-r", wanted, "-c", limits)
        if self._gpu:
            freeze = [uv.program(), "pip", "freeze", "--python", str(folder)]
            if fault := recipes.cuda_fault(self._processes.capture(freeze)[1]):
                raise NotInstalled(f"Its CUDA build does not belong together: {fault}.")

    def _absolute(self, row: str) -> str:
        """A file of constraints is looked for beside the file that names it."""
        named = re.fullmatch(r"(-c|--constraint)[\s=]*(?!\w+://)(\S.*)", row)
        return f"-c {(self._needs.folder / named[2]).as_uri()}" if named else row

    def _rows_and_code(self, python: str) -> tuple[list[str], list[Path]]:
        """The rows to install, without JAX's own, and the built code of each local project."""
        rows, local = list(self._needs.rows), set()
        code: dict[str, Path] = {}
        for row in rows:  # It grows by what each local project needs.
            if (found := projects.local_folder(row, self._needs.folder)) is not None:
                built = self._built(found[0], python)
                (package,) = metadata.distributions(path=[str(built)])
                code[canonicalize_name(package.name)] = built
                local.add(row)
                _check_extras(package, found[1])
                more = projects.with_extras(package.name, package.requires or [], found[1])
                rows += [x for x in more if x not in rows]
        if "jaxcompat" not in code and any(map(_admits_this_jaxcompat, rows)):
            code["jaxcompat"] = _this_jaxcompat()
            rows += "packaging", "tomli; python_version < '3.11'"
        wanted = (x for x in rows if x not in local and name_in(x) not in code)
        return [x for x in wanted if not _JAXS.fullmatch(name_in(x))], list(code.values())

    def _built(self, project: Path, python: str) -> Path:
        """It is built from a copy, since building leaves files behind."""
        files = list(_source_files(project))
        versions = [(file, (about := file.stat()).st_mtime_ns, about.st_size) for file in files]

        def make(folder: Path) -> None:
            copy = folder.with_name(project.name)
            for file in files:
                (twin := copy / file.relative_to(project)).parent.mkdir(parents=True, exist_ok=True)
                twin.symlink_to(file.resolve()) if file.is_dir() else shutil.copy2(file, twin)
            _lend_repository(project, copy)
            try:
                self._must("pip", "install", "--no-deps", "-p", python, "--target", folder, copy)
            except NotInstalled as error:
                raise CommandError(f"{project} cannot be built:\n{error}") from None
            for script in folder.glob("bin/*"):  # Each is to run on the environment's own Python.
                head, _, rest = script.read_bytes().partition(b"\n")
                if head.startswith(b"#!") and b"python" in head:
                    script.write_bytes(b"#!/usr/bin/env python\n" + rest)

        return cache.entry("projects", project.name, (python, versions), make)


def constraints(release: Release, rows: list[str]) -> list[str]:
    """They keep later installs from moving JAX, or its NumPy. A project's own exact pin wins."""
    pinned = {name_in(row) for row in rows if re.match(r"[^;]*==", row)}
    bounds = [bound for name, bound in recipes.bounds(release).items() if name not in pinned]
    return [f"jax=={release.jax}", *bounds]


def disk_is_full() -> CommandError:
    return CommandError(
        f"There is no room left for {cache.root()}. Free some with `jaxcompat cache --clear` and "
        "`uv cache clean`, or set JAXCOMPAT_CACHE to a folder on another disk."
    )


def _check_extras(package: metadata.Distribution, extras: list[str]) -> None:
    known = package.metadata.get_all("Provides-Extra") or []
    projects.choose("extra", extras, dict.fromkeys(known), package.name)


def _source_files(project: Path) -> Iterator[Path]:
    """Its files and its links to folders, but not what git ignores or an earlier build left."""
    left_out = {project / "build", project / ".git", *project.glob("*.egg-info")}
    with contextlib.suppress(OSError):  # Without git, nothing is ignored.
        left_out.update(discovery.ignored_by_git(project))
    for parent, folders, names in os.walk(project):
        here = Path(parent)
        folders[:] = sorted(
            x for x in folders if here / x not in left_out and not _is_made(here / x)
        )
        yield from (here / name for name in folders if (here / name).is_symlink())
        files = (here / name for name in sorted(names))
        yield from (file for file in files if file.is_file() and file not in left_out)


def _lend_repository(project: Path, copy: Path) -> None:
    """A build may take its version from a tag. It gets a copy of the index, which git rewrites."""
    if (project / ".git").is_file():
        shutil.copy(project / ".git", copy)
    elif (project / ".git").is_dir():
        (copy / ".git").mkdir()
        for part in (project / ".git").iterdir():
            twin = copy / ".git" / part.name
            shutil.copy(part, twin) if part.is_file() else twin.symlink_to(part)


def _is_made(folder: Path) -> bool:
    """Whether it is a cache or an environment, and so no part of the project."""
    marks = "pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"
    is_ours = folder == cache.root()
    return is_ours or folder.name in _NEVER_SOURCE or any((folder / x).exists() for x in marks)


def _admits_this_jaxcompat(row: str) -> bool:
    if name_in(row) != "jaxcompat":
        return False
    wanted = Requirement(row)
    return wanted.url is None and wanted.specifier.contains(own_version(), prereleases=True)


def _this_jaxcompat() -> Path:
    """A project that needs jaxcompat gets the one that is running."""
    source = Path(__file__).parents[2]
    files = [file for name in _OURS for file in _source_files(source / name)]

    def make(folder: Path) -> None:
        for name in _OURS:
            shutil.copytree(source / name, folder / name, ignore=lambda *_: ["__pycache__"])

    return cache.entry("projects", "jaxcompat", [(x, x.stat().st_mtime_ns) for x in files], make)
