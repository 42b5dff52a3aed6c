"""The rows of the matrix: each release in JAX's history, and a few of them again."""

from __future__ import annotations

from typing import NamedTuple

from jaxcompat_history import releases
from jaxcompat_history.releases import COMMON_PYTHON, Release

RELEASES = {release.jax: release for release in releases.RELEASES}
OLDEST, *_, NEWEST = RELEASES.values()
# The ends of the range, and those beside a break in an API that tracing stands on.
BOUNDARIES = {OLDEST.jax, "0.4.36", "0.5.0", "0.5.1", "0.8.2", "0.11.1", NEWEST.jax}


class Row(NamedTuple):
    release: Release
    python: str = COMMON_PYTHON
    has_latest_dependencies: bool = False


ROWS = {
    **{jax: Row(release) for jax, release in RELEASES.items()},
    f"{OLDEST.jax}-py3.10": Row(OLDEST, "3.10"),  # The oldest that jaxcompat supports.
    f"{NEWEST.jax}-py{NEWEST.newest_python}": Row(NEWEST, NEWEST.newest_python),
    f"{NEWEST.jax}-latest": Row(NEWEST, has_latest_dependencies=True),
}
"""By their names in nox sessions and results."""
