"""Find uv, and through it a Python that suits a release."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from pathlib import Path

from packaging.specifiers import SpecifierSet

from jaxcompat_cli.errors import CommandError
from jaxcompat_history.releases import COMMON_PYTHON, Release, numbers


@functools.cache
def program() -> str:
    try:
        from uv import find_uv_bin  # type: ignore[import-not-found, unused-ignore]

        return str(find_uv_bin())
    except (ImportError, FileNotFoundError):
        if found := shutil.which("uv"):
            return found
    raise CommandError(
        "Environments are made by uv, which is not installed. "
        "Run `pip install 'jaxcompat[matrix]'`, or put uv on the PATH."
    )


def search_path() -> str:
    """PATH, and then the Pythons of pyenv, which uv does not see unless they are active."""
    root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = sorted(map(str, root.glob("versions/3.*/bin")))
    return os.pathsep.join([os.environ.get("PATH", ""), *folders])


def variables() -> dict[str, str]:
    """The environment for uv, in which nothing points it to the user's own."""
    own = {"VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "UV_PYTHON", "UV_SYSTEM_PYTHON"}
    kept = {name: value for name, value in os.environ.items() if name not in own}
    return kept | {"PATH": search_path(), "NO_COLOR": "1"}


def pythons_for(release: Release, allowed: str = "") -> list[str]:
    """The versions that this release and this specifier both admit, the best first."""
    (_, oldest), (_, newest) = numbers(release.oldest_python), numbers(release.newest_python)
    common = numbers(COMMON_PYTHON)[1]
    minors = sorted(range(oldest, newest + 1), key=lambda minor: abs(minor - common))
    admits = SpecifierSet(allowed).contains
    return [f"3.{minor}" for minor in minors if admits(f"3.{minor}") or admits(f"3.{minor}.99")]


@functools.cache
def has_python(version: str) -> bool:
    command = [program(), "python", "find", "--no-project", "--system", version]
    return subprocess.run(command, env=variables(), capture_output=True).returncode == 0
