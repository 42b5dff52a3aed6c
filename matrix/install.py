"""Put one JAX release into an environment."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from matrix.releases import Release

if TYPE_CHECKING:
    import nox


def expose_pyenv_interpreters() -> None:
    """Neither nox nor uv sees a pyenv version that is not active, unless it is on PATH."""
    root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = sorted(map(str, root.glob("versions/3.1*/bin")))
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), *folders])


def dated(release: Release, *also: str, extra: str = "cpu") -> list[str]:
    """Arguments for `uv pip install`: this JAX, and `also`, as they resolved on its day.

    Under today's NumPy an old JAX imports, and then fails or crashes in `jit`.
    """
    date = (
        ["--upgrade"] if release.latest_dependencies else ["--exclude-newer", release.resolve_date]
    )
    return [*date, f"jax[{extra}]=={release.jax}", *also]


def for_tests(session: nox.Session, release: Release, *also: str, extra: str = "cpu") -> None:
    """JAX and the libraries that depend on NumPy are dated. The test tools are today's."""
    session.install(*dated(release, "optax", "scikit-learn", *also, extra=extra))
    test_tools(session)


def test_tools(session: nox.Session) -> None:
    session.install("--no-deps", "-e", ".")
    session.install("hypothesis", "packaging", "pytest>=8", "tomli", "tqdm")
    if shutil.which("c++") is None:
        session.install("ziglang")
