"""Read releases.toml."""

from __future__ import annotations

import datetime
import sys
from dataclasses import dataclass, replace
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@dataclass(frozen=True)
class Release:
    jax: str
    released: datetime.date
    requires_python: str
    python: str
    boundary: bool = False
    latest_dependencies: bool = False

    @property
    def row(self) -> str:
        """Its name in nox sessions and results, such as `0.4.25` or `0.4.25-py3.10`."""
        python = "" if self.python == _TABLE["python"] else f"-py{self.python}"
        return self.jax + python + "-latest" * self.latest_dependencies

    @property
    def resolve_date(self) -> str:
        """The cut-off for `uv --exclude-newer`. Wheels of jaxlib can trail jax by a day."""
        return (self.released + datetime.timedelta(days=2)).isoformat()


_TABLE = tomllib.loads(Path(__file__).with_name("releases.toml").read_text(encoding="utf-8"))

RELEASES = {
    row["jax"]: Release(**{"python": _TABLE["python"], **row}) for row in _TABLE["releases"]
}
_VARIANTS = [replace(RELEASES[row["jax"]], boundary=False, **row) for row in _TABLE["variants"]]
ROWS = {release.row: release for release in [*RELEASES.values(), *_VARIANTS]}
OLDEST, *_, NEWEST = RELEASES.values()
