"""Read releases.toml."""

from __future__ import annotations

import datetime
import sys
from dataclasses import dataclass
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

    @property
    def resolve_date(self) -> str:
        """The cut-off for `uv --exclude-newer`. Wheels of jaxlib can trail jax by a day."""
        return (self.released + datetime.timedelta(days=2)).isoformat()


_TABLE = tomllib.loads(Path(__file__).with_name("releases.toml").read_text(encoding="utf-8"))

RELEASES = {row["jax"]: Release(**{"python": _TABLE["python"], **row}) for row in _TABLE["releases"]}
