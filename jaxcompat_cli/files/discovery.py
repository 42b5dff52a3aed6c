"""Find the source files under a folder, and the folder of an installed package."""

from __future__ import annotations

import importlib.util
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

_NEVER_SOURCE = re.compile(
    r"\.(git|hg|svn|tox|nox|venv|eggs|direnv|pixi|ipynb_checkpoints|\w+_cache)"
    r"|__pycache__|__pypackages__|node_modules|(site|dist)-packages|.*\.egg-info"
)
_SOURCE_ONLY_IF_A_PACKAGE = {"_build", "build", "dist", "venv"}

Complain = Callable[[Path, str], None]


def discover(
    path: Path, complain: Complain, doubt: Complain = lambda folder, reason: None
) -> Iterator[Path]:
    """The files under `path`. What is named outright is never passed over.

    `complain` hears of a folder that cannot be listed, and `doubt` of one about which git would
    not say what it ignores.
    """
    if not path.is_dir():
        yield path
        return

    def unlisted(error: OSError) -> None:
        complain(Path(error.filename), f"it cannot be listed: {error.strerror}")

    ignored: set[Path] = set()
    for parent, folders, files in os.walk(path, onerror=unlisted):
        here = Path(parent)
        if here == path or ".git" in folders or ".git" in files:
            try:
                ignored.update(ignored_by_git(here))
            except OSError as error:
                doubt(here, f"git could not say whether it ignores the file: {error}")
        folders[:] = sorted(
            name for name in folders if here / name not in ignored and not _passed_over(here / name)
        )
        for name in sorted(files):
            # macOS leaves a `._name.py` of metadata beside each file on a foreign disk.
            is_source = name.lower().endswith((".py", ".ipynb")) and not name.startswith("._")
            if is_source and here / name not in ignored:
                yield here / name


def _passed_over(folder: Path) -> bool:
    def has(name: str) -> bool:
        return os.path.exists(folder / name)

    if _NEVER_SOURCE.fullmatch(folder.name) or has("pyvenv.cfg") or has("conda-meta"):
        return True
    return folder.name in _SOURCE_ONLY_IF_A_PACKAGE and not has("__init__.py")


def _is_a_repository(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git" / "HEAD")


def ignored_by_git(folder: Path) -> list[Path]:
    """Nothing outside a repository, and nothing if the folder is itself ignored."""
    if not any(map(_is_a_repository, (folder.resolve(), *folder.resolve().parents))):
        return []
    # A hook's variables would point git at another folder, and `fsmonitor` names a program to run.
    env = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE")}

    def git(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True)

    if not _is_a_repository(folder) and git("check-ignore", "-q", ".").returncode == 0:
        return []
    done = git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    if done.returncode:
        raise OSError(os.fsdecode(done.stderr).partition("\n")[0])
    return [folder / os.fsdecode(name) for name in done.stdout.split(b"\0") if name]


def installed(name: str) -> list[Path]:
    """Where a package is, by the name that imports it or installs it. None of it is imported."""
    from importlib import metadata  # slow to import

    if not re.fullmatch(r"[A-Za-z][\w-]*", name):
        return []
    if spec := importlib.util.find_spec(name):
        places = [Path(place) for place in spec.submodule_search_locations or [spec.origin or "?"]]
    else:
        try:
            owner = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            return []
        tops = {file.parts[0] for file in owner.files or () if file.suffix == ".py"}
        places = [Path(str(owner.locate_file(top))) for top in sorted(tops - {".."})]
        # Some wheels also drop a bare `docs` or `examples`, which others then share.
        places = [p for p in places if p.is_file() or (p / "__init__.py").exists()] or places
    return [place for place in places if place.is_dir() or place.suffix == ".py"]
