"""Pick a spelling to use in place of one that fails."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jaxcompat_cli.recorded import keywords, surface
from jaxcompat_cli.recorded.surface import EVERY, NEWEST, RELEASES, Entry, Name, Shape
from jaxcompat_history import replacements
from jaxcompat_history.spellings import SPELLINGS, Spelling

_ROWS = {path: row for row in SPELLINGS for path in row.theirs}

# These modules import much for their own use, and such paths go without notice.
_INCIDENTAL_EXPORTS = tuple(
    f"jax.{module}."
    for module in ["api_util", "example_libraries", "experimental", "interpreters", "version"]
)

# What code does with a name, a call or an attribute, and the releases in which it does so.
Demands = frozenset[tuple[Shape | str, int]]


class Advice(NamedTuple):
    replacement: str | None
    caveat: str  # why a person must make the change; empty if the replacement is a drop-in


def _last_of(releases: int) -> int:
    return 1 << releases.bit_length() >> 1


def _failing(name: Name) -> int:
    return name.missing | name.deprecated


@functools.cache
def _public_paths_by_home() -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for path in filter(surface.is_public, surface.paths("names")):
        for text in set(filter(None, surface.column("names", path))):
            flags, _, home = text.partition(":")
            if home and "b" not in flags:
                index.setdefault(path if home == "." else home, []).append(path)
    return index


def _is_same(one: Name, other: Name, releases: int = EVERY) -> bool:
    """Whether they are one object in each of these releases that has both, and some release has."""
    pairs = surface.among(releases, list(zip(one.entries, other.entries, strict=True)))
    homes = [(a.home, b.home) for a, b in pairs if a and b and (a.home or b.home)]
    return bool(homes) and all(a == b for a, b in homes)


def _is_handed_over(old: Name, new: Name) -> bool:
    """Whether both only ever stand for one definition, though no release may have the two."""
    homes = [{entry.home for entry in name.entries if entry} for name in (old, new)]
    return len(homes[0]) == 1 and homes[0] == homes[1] != {""}


@functools.cache
def aliases(name: Name) -> list[Name]:
    """The other public paths of the same object."""
    homes = {entry.home for entry in name.entries if entry and entry.home}
    paths = {path for home in homes for path in _public_paths_by_home().get(home, ())}
    paths |= {home for home in homes if name.is_module and surface.is_public(home)}
    others = map(surface.lookup, sorted(paths - {name.path}))
    return [other for other in others if _is_same(name, other)]


def row_for(name: Name) -> Spelling | None:
    paths = [name.path, *(alias.path for alias in aliases(name))]
    return next((_ROWS[path] for path in paths if path in _ROWS), None)


def caveat_of(row: Spelling, releases: int) -> str:
    """What a person must see to, in code that ran JAX's name on these releases."""
    return (
        row.note if not row.same_from or releases & ~surface.admitted(f">={row.same_from}") else ""
    )


def _hinted(name: Name) -> list[Name]:
    """What JAX's own notices point to, the latest first."""
    notices = filter(None, reversed(surface.column("hints", name.path)))
    paths = dict.fromkeys(path for notice in notices for path in notice.split())
    found = map(surface.lookup, filter(surface.is_public, paths))
    return [other for other in found if other.is_module == name.is_module]


def _namesake(name: Name) -> str | None:
    """For a name that went before the oldest release, such as `jax.linear_util`."""
    tail = name.path.removeprefix("jax").removeprefix(".experimental")
    found = (surface.lookup(f"{parent}{tail}") for parent in ("jax", "jax.extend", "jax.tree_util"))
    seen = (other for other in found if not any(e and e.assumed for e in other.entries))
    return next((other.path for other in seen if not _failing(other) & NEWEST), None)


@functools.cache
def ours(row: Spelling) -> Name:
    """Our name, standing in each release for the JAX object that it hands out."""
    theirs = [surface.lookup(path) for path in row.theirs]

    def entry(index: int) -> Entry:
        present = (name.entries[index] for name in theirs)
        return next((found._replace(warns=False) for found in present if found), Entry())

    works = surface.admitted(row.releases.specifier)
    return Name(row.ours, (entry(i) if works >> i & 1 else None for i in range(len(RELEASES))))


def _drop_ins(name: Name) -> Iterator[Name]:
    """The spellings that mean the same, the best first."""
    row, hinted = row_for(name), [other.path for other in _hinted(name)]
    listed = [path for path in row.theirs if surface.is_public(path)] if row else []
    word = name.path.rpartition(".")[2]

    def is_offered(other: Name) -> bool:
        lasts = not _failing(other) & NEWEST and not other.path.startswith(_INCIDENTAL_EXPORTS)
        return other.path in (*listed, *hinted) or (lasts and not row)

    def rank(other: Name) -> tuple[object, ...]:
        path = other.path
        doomed = bool(_failing(other) & NEWEST)
        renamed = not path.endswith(f".{word}")
        return doomed, path not in hinted, ".experimental." in path, renamed, len(path), path

    same = {*aliases(name), *(other for other in _hinted(name) if _is_handed_over(name, other))}
    yield from sorted(filter(is_offered, same), key=rank)
    if row and row.drop_in:
        yield from map(surface.lookup, listed)
        yield ours(row)


def _unmet(name: Name, demands: Demands) -> int:
    unmet = 0
    for demand, releases in demands:
        lacking = name.child(demand).missing if isinstance(demand, str) else name.rejecting(demand)
        unmet |= lacking & releases
    return unmet


def _reordered(old: Name, new: Name, demands: Demands) -> int:
    """The releases in which a call would fit `new`, but fill other parameters than it once did."""
    found = 0
    for call, releases in demands:
        if isinstance(call, Shape):
            for meant in {s for s in old.signatures if s and s.binds(call)}:
                moved = (s and s.reorders(meant, call.positional) for s in new.signatures)
                found |= surface.mask_of(moved) & releases & old.missing
    return found


def _stopgaps(name: Name, releases: int) -> list[Name]:
    """For a name that has gone, where its object still is, if only with a warning or for a while.

    What JAX points to counts if the two had become one by the end, and by these releases.
    """
    since = releases & ~name.missing | 1 << (EVERY & ~name.missing).bit_length() >> 1
    heirs = [other for other in _hinted(name) if _is_same(name, other, since)]
    present = (other for other in (*aliases(name), *heirs) if not other.missing & releases)
    found = sorted(present, key=lambda other: (other.deprecated & releases).bit_count())
    return found if name.missing & releases else []


def _private_home(name: Name, releases: int) -> str | None:
    homes = {entry.home for entry in name.entries if entry and entry.home} - {name.path}
    found = (other for other in map(surface.lookup, sorted(homes)) if _is_same(name, other))
    return next((o.path for o in found if "._" in o.path and not _failing(o) & releases), None)


def working(name: Name, releases: int) -> Iterable[Name]:
    return (other for other in _drop_ins(name) if not _failing(other) & releases)


def _jaxs_own(name: Name, row: Spelling, releases: int) -> Name | None:
    """The function of JAX's that ours is modelled on, if all these releases have it."""
    models = (other for other in SPELLINGS if other.ours == row.ours and other.drop_in)
    paths = filter(surface.is_public, (path for other in models for path in other.theirs))
    found = (other for other in map(surface.lookup, paths) if other is not name)
    return next((other for other in found if not _failing(other) & releases), None)


def _from_history(name: Name, releases: int, demands: Demands) -> Advice | None:
    if (listed := replacements.replacement(name.path)) is None:
        return None
    if listed.new is None or listed.note:
        return Advice(listed.new, listed.note)
    new = surface.lookup(listed.new)
    if _failing(new) & releases:
        return for_name(new, releases, demands)
    if unmet := _unmet(new, demands) & releases:
        return Advice(new.path, f"Its arguments or attributes differ in {surface.describe(unmet)}.")
    return Advice(new.path, "")


class Merger(NamedTuple):
    twins: frozenset[str]  # the last words of the names that it has become one with
    caveat: str


@functools.cache
def merger(name: Name, replacement: str, releases: int) -> Merger | None:
    """Whether the replacement of a class or a constant is also what was once another thing."""
    if (listed := replacements.replacement(name.path)) and listed.is_broader:
        return Merger(frozenset(), "It is a wider class, and this use may depend on that.")
    row = next((row for row in SPELLINGS if row.ours == replacement), None)
    new = ours(row) if row else surface.lookup(replacement)
    if _ever_differ(name, new) and name.missing & releases and not row:
        return Merger(frozenset(), "It was once another object, and this use may depend on that.")
    twins, merged = set(), 0
    for index, entry in surface.among(releases, list(enumerate(new.entries))):
        if entry is None or entry.is_module:
            continue
        if new.signatures[index] and surface.column("members", entry.home)[index] is None:
            continue  # Code calls a function, and does not tell it from another.
        for other in map(surface.lookup, _public_paths_by_home().get(entry.home, ())):
            is_one = (theirs := other.entries[index]) and theirs.home == entry.home
            if is_one and (_ever_differ(name, other) or _ever_differ(new, other)):
                twins.add(other.path.rpartition(".")[2])
                merged |= 1 << index
    if not (twins := twins - {name.path.rpartition(".")[2], new.path.rpartition(".")[2]}):
        return None
    fact = f"In {surface.describe(merged)} it is also `{'` and `'.join(sorted(twins))}`"
    return Merger(frozenset(twins), f"{fact}, and this use may need to tell them apart.")


def _ever_differ(one: Name, other: Name) -> bool:
    pairs = zip(one.entries, other.entries, strict=True)
    return any(a and b and a.home and b.home and a.home != b.home for a, b in pairs)


def drawback(replacement: str | None, releases: int) -> str:
    """What is to be said against a drop-in."""
    warned = surface.lookup(replacement).deprecated & releases if replacement else 0
    return f"That works, but warns in {surface.describe(warned)}." if warned else ""


def for_call(name: Name, releases: int) -> Advice:
    """For a function that is there only to warn or to raise. Its other paths are no better."""
    return _from_history(name, releases, frozenset()) or Advice(None, "No replacement is known.")


def for_positions(name: Name, count: int, releases: int) -> Advice:
    if named := keywords.surplus(name, count, releases):
        return Advice(None, f"Pass `{'`, `'.join(named)}` by keyword.")
    roomy = surface.mask_of(name.signatures) & ~name.lacking_room(count)
    return Advice(None, f"They are accepted in {surface.describe(roomy)}.")


@functools.cache
def for_name(name: Name, releases: int, demands: Demands = frozenset()) -> Advice:
    """What to write for `name`, in code that must run on `releases`."""
    if listed := _from_history(name, releases, demands):
        return listed
    candidates = list(working(name, releases))
    row = row_for(name)
    if not candidates and row and (own := _jaxs_own(name, row, releases)):
        return Advice(own.path, caveat_of(row, releases))
    if not candidates and row and not ours(row).missing & releases:
        return Advice(row.ours, caveat_of(row, releases))
    candidates = candidates or _stopgaps(name, releases)
    unmet = [_unmet(other, demands) & releases for other in candidates]
    if not (row and row.drop_in):  # The table vouches for those.
        unmet = [u | _reordered(name, o, demands) for u, o in zip(unmet, candidates, strict=True)]
    if 0 in unmet:
        return Advice(candidates[unmet.index(0)].path, "")
    if candidates:
        where = surface.describe(unmet[0])
        return Advice(candidates[0].path, f"Its arguments or attributes differ in {where}.")
    hinted = [other for other in _hinted(name) if other.missing != EVERY]
    related = [*_drop_ins(name), *hinted, *([ours(row)] if row else [])]
    helps = (other for other in related if ~_failing(other) & _failing(name) & releases)
    # Where the name has gone for good, one that has gone too is no help.
    helpful = [other for other in helps if not other.missing & name.missing & _last_of(releases)]
    if name.missing == EVERY and (namesake := _namesake(name)):
        return Advice(namesake, "Only its name is known to match.")
    if not helpful and name.missing & releases and (home := _private_home(name, releases)):
        return Advice(home, "It is the same object, but private: any release may move it.")
    if not helpful and (successor := replacements.SUCCESSORS.get(name.path)):
        return Advice(successor, "It took this one's place, but is another object: check the use.")
    if not helpful:
        return Advice(None, "No replacement is known.")
    best = min(helpful, key=lambda other: (_failing(other) & releases).bit_count())
    if gap := _failing(best) & releases:
        return Advice(best.path, f"That is missing or deprecated in {surface.describe(gap)}.")
    return Advice(best.path, "JAX points to it, but it is another object: check the call.")


@functools.cache
def for_keyword(name: Name, keyword: str, releases: int) -> Advice:
    if new := keywords.shared_name(name, keyword, releases):
        return Advice(None, f"Write `{new}`.")
    if (place := keywords.shared_place(name, keyword, releases)) is not None:
        return Advice(None, f"Pass it by position, as argument {place + 1}.")
    row = row_for(name)
    if row and not row.drop_in and not ours(row).missing & releases:
        return Advice(row.ours, row.note)
    places = {s.positional.index(keyword) for s in name.signatures if s and keyword in s.positional}
    refusing = surface.among(name.refusing(keyword) & releases, name.signatures)
    if (
        refusing
        and len(places) == 1
        and all(s and len(s.positional) > min(places) for s in refusing)
    ):
        there = {s.positional[min(places)] for s in refusing if s}
        known = {p for s in name.signatures if s and keyword in s.positional for p in s.positional}
        if there == {keyword} or not there & known:
            return Advice(
                None, f"Argument {min(places) + 1} is `{'` or `'.join(sorted(there))}` there."
            )
    quiet = surface.mask_of(s and keyword not in s.marks for s in name.signatures)
    if accepting := quiet & ~name.refusing(keyword):
        return Advice(None, f"It is accepted in {surface.describe(accepting)}.")
    is_marked = any(marked == keyword for marked, _ in name.marks)
    return Advice(None, "No replacement is known." if is_marked else "No release accepts it.")
