"""The changes of behaviour that bear on a file."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis import adapters
from jaxcompat_cli.analysis.uses import Uses
from jaxcompat_cli.recorded import surface
from jaxcompat_history.behaviours import CHANGES, Change


class Note(NamedTuple):
    """The first place in a file that uses what changed."""

    path: Path
    cell: int
    line: int
    column: int
    key: str

    @property
    def change(self) -> Change:
        return CHANGES[self.key]

    @property
    def releases(self) -> int:
        """Those that have the new behaviour."""
        return surface.admitted(f">={self.change.since}")

    def divides(self, releases: int) -> bool:
        return 0 != releases & self.releases != releases


def notes(path: Path, uses: Uses) -> Iterator[Note]:
    places = {name.path: place for name, place in uses.places.items()}
    for word in adapters.names_used(uses.blocks):
        places[f"jaxcompat.{word}"] = next(_matches(rf"\b{word}\b", uses), (0, 0, 0))
    for key, change in CHANGES.items() if places else ():
        under = tuple([f"{name}." for name in change.names])
        found = [place for name, place in places.items() if f"{name}.".startswith(under)]
        if found and change.sign:
            found = list(_matches(change.sign, uses))
        if found and not (change.cured and any(_matches(change.cured, uses))):
            ignored = {block.number: block.ignored_lines for block in uses.blocks}
            if kept := [place for place in found if place[1] not in ignored.get(place[0], ())]:
                yield Note(path, *min(kept), key)


def _matches(pattern: str, uses: Uses) -> Iterator[tuple[int, int, int]]:
    for block in uses.blocks:
        for match in re.finditer(pattern, block.text):
            line = bisect.bisect_right(block.line_starts, match.start())
            yield block.number, line, match.start() - block.line_starts[line - 1] + 1
