"""The rows of the matrix: each release in JAX's history, and a few of them again."""

from __future__ import annotations

import datetime
from dataclasses import dataclass, replace

from jaxcompat_history import releases

PYTHON = "3.12"  # The one Python that every release has wheels for.
# These sit beside a break in an API that tracing stands on.
_BREAKS = {"0.4.36", "0.5.0", "0.5.1", "0.8.2", "0.11.1"}
_FIRST, *_, _LAST = releases.RELEASES


@dataclass(frozen=True)
class Release:
    jax: str
    released: datetime.date
    python: str = PYTHON
    latest_dependencies: bool = False

    @property
    def row(self) -> str:
        """Its name in nox sessions and results, such as `0.4.25` or `0.4.25-py3.10`."""
        if self.latest_dependencies:
            return f"{self.jax}-latest"
        return self.jax if self.python == PYTHON else f"{self.jax}-py{self.python}"

    @property
    def boundary(self) -> bool:
        """Whether it is beside a break, or at an end of the range."""
        return self.row in {*_BREAKS, _FIRST.jax, _LAST.jax}

    @property
    def resolve_date(self) -> str:
        """The cut-off for `uv --exclude-newer`. Wheels of jaxlib can trail jax by a day."""
        return (self.released + datetime.timedelta(days=2)).isoformat()


RELEASES = {
    row.jax: Release(row.jax, datetime.date.fromisoformat(row.released))
    for row in releases.RELEASES
}
OLDEST, *_, NEWEST = RELEASES.values()
_VARIANTS = [
    replace(OLDEST, python="3.10"),  # The oldest that jaxcompat supports.
    replace(NEWEST, python=_LAST.newest_python),
    replace(NEWEST, latest_dependencies=True),
]
ROWS = {release.row: release for release in [*RELEASES.values(), *_VARIANTS]}
