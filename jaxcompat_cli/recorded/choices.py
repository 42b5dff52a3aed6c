"""One name in place of a choice among several of JAX's, each for some releases."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcompat_cli.recorded import advice, surface
from jaxcompat_cli.recorded.advice import Advice
from jaxcompat_cli.recorded.surface import Name
from jaxcompat_history.spellings import REUSED

Picks = dict[Name, int]


def meanings(name: Name, releases: int) -> Iterator[tuple[Name, int]]:
    """The name, or in the releases in which it meant something else, today's name for that."""
    if name.path in REUSED:
        last, other = REUSED[name.path]
        if early := releases & surface.admitted(f"<={last}"):
            yield surface.lookup(other), early
        releases &= ~early
    if releases:
        yield name, releases


def is_one_thing(picks: Picks) -> bool:
    rows = {name: row for name in picks if (row := advice.row_for(name))}
    if not rows or len(rows) < len(picks):
        return False
    first, ours = next(iter(rows.items()))
    same = {alias.path for alias in advice.aliases(first)}
    is_one = all(row.ours == ours.ours or name.path in same for name, row in rows.items())
    return is_one and not any(advice.ours(ours).missing & mask for mask in picks.values())


def replacement(picks: Picks) -> Advice:
    """For picks that are one thing."""
    (name, mask), *others = picks.items()
    if not others and not (name.missing | name.deprecated) & mask and "._" not in name.path:
        return Advice(name.path, "")  # On the chosen releases the gate always goes one way.
    rows = [(row, mask) for name, mask in picks.items() if (row := advice.row_for(name))]
    caveats = dict.fromkeys(advice.caveat_of(row, mask) for row, mask in rows)
    return Advice(rows[0][0].ours, " ".join(filter(None, caveats)))
