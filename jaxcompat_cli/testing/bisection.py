"""Find the first release whose outcome is not that of the oldest."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jaxcompat_cli.testing.running import Row
from jaxcompat_history.releases import Release


def bisect(releases: Sequence[Release], run: Callable[[Release], Row]) -> tuple[Row, Row] | None:
    """The rows on each side of the change. None if the oldest and the newest are alike.

    A release that does not install is stepped over, and may lie between the two.
    """
    left = list(releases)
    before = _first_that_installs(left, 0, run)
    after = _first_that_installs(left, -1, run)
    if before is None or after is None or _are_alike(before, after):
        return None
    while left:
        middle = len(left) // 2
        row = run(left.pop(middle))
        if row.status == "not installed":
            continue
        if _are_alike(before, row):
            before, left = row, left[middle:]
        else:
            after, left = row, left[:middle]
    return before, after


def _first_that_installs(
    left: list[Release], end: int, run: Callable[[Release], Row]
) -> Row | None:
    while left:
        if (row := run(left.pop(end))).status != "not installed":
            return row
    return None


def _are_alike(one: Row, other: Row) -> bool:
    return one.status == other.status and set(one.failed) == set(other.failed)
