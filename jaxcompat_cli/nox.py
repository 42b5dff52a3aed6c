"""Run a nox session on each JAX release that is worth testing.

Examples:
    A whole `noxfile.py`::

        import nox
        from jaxcompat_cli.nox import each_release, install

        @nox.session
        @each_release()
        def tests(session, jax):
            install(session, jax, ".", "pytest")
            session.run("pytest")
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar, cast

import nox

from jaxcompat_cli.analysis import cover
from jaxcompat_cli.environments import building, projects, recipes, uv
from jaxcompat_cli.files import requirements
from jaxcompat_cli.recorded import surface
from jaxcompat_history.releases import RELEASES

__all__ = ["each_release", "install"]

F = TypeVar("F", bound=Callable[..., object])


def each_release(jax: str | None = None, *, every: bool = False) -> Callable[[F], F]:
    """Give a session one run for each release that `jaxcompat test` would choose in this folder.

    Args:
        jax: A specifier, such as `">=0.4.30"`. By default, the project's own requirement.
        every: Whether to take every release, and not only those that differ for this project.

    Returns:
        A decorator, to go under `@nox.session`. The session gets the release as its argument `jax`,
        and a Python that suits it.

    Raises:
        ValueError: If the specifier matches no release, or the project's cannot be read.
    """
    here = Path()
    releases = requirements.declared(here)[0] if jax is None else requirements.matching(jax)
    chosen = releases if every else cover.Changes.under(here).worth_testing(releases)
    allowed, rows = projects.needs_of(here).python, []
    os.environ["PATH"] = uv.search_path()  # So that nox finds the Pythons of pyenv.
    for release in surface.among(chosen, RELEASES):
        suitable = uv.pythons_for(release, allowed) or uv.pythons_for(release)
        python = next(filter(uv.has_python, suitable), suitable[0])
        rows.append(nox.param(python, release.jax, id=release.jax))
    return cast(Callable[[F], F], nox.parametrize("python,jax", rows))


def install(
    session: nox.Session, jax: str, *packages: str, dated: Sequence[str] = (), gpu: bool = False
) -> None:
    """Install one JAX release with the NumPy, SciPy and ml-dtypes of its day, and more beside it.

    Args:
        session: The session, with any kind of virtual environment.
        jax: The release, such as `"0.4.25"`.
        *packages: Arguments for `uv pip install`. Each package is the newest that fits this JAX.
        dated: Packages to take as they stood on the release's day.
        gpu: Whether to install its CUDA build.

    Raises:
        ValueError: If there is no such release, or uv is not installed.
    """
    release = requirements.one_release(jax)
    command = uv.program(), "pip", "install", "--python", session.virtualenv.location
    extra = recipes.CUDA if gpu else "cpu"
    session.run_install(*command, *recipes.dated(release, *dated, extra=extra), external=True)
    if packages:
        limits = Path(session.create_tmp(), "constraints.txt")
        limits.write_text("\n".join(building.constraints(release, [*packages])), encoding="utf-8")
        session.run_install(*command, "-c", str(limits), *packages, external=True)
