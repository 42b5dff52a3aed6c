"""The fewest releases that show a project every state of every name that it uses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from jaxcompat_cli.analysis.uses import Uses
from jaxcompat_cli.recorded import surface


def divisions(uses: Uses) -> Iterator[int]:
    """Sets of releases that differ from the rest in a way that this file would notice."""
    yield from uses.divisions
    for name, calls in uses.names.items():
        yield from (name.missing, name.deprecated)
        for call in calls:
            yield from (name.rejecting(call), name.warning)
            yield from (mask for (word, _), mask in name.marks.items() if word in call.keywords)
            yield from map(name.refusing, call.keywords)


def fewest(sets: Iterable[int], releases: int) -> int:
    """At least one of `releases` from every unbroken run inside or outside each set."""
    indices = surface.among(releases, range(len(surface.RELEASES)))
    runs = set()
    for members in {0, *sets}:
        run = 0
        for index, following in zip(indices, [*indices[1:], None], strict=True):
            run |= 1 << index
            if following is None or members >> index & 1 != members >> following & 1:
                runs.add(run)
                run = 0
    # Taking the end of whichever unserved run ends first is optimal for intervals.
    chosen = 0
    for run in sorted(runs, key=int.bit_length):
        if not run & chosen:
            chosen |= 1 << run.bit_length() - 1
    return chosen
