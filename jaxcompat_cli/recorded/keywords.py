"""Another way to pass an argument, for a call that some release objects to.

Two keywords mean the same only if some release's own source moves the one into the other, or if
the history says so. A place that two names have held in turn is no evidence.
"""

from __future__ import annotations

import functools

from jaxcompat_cli.recorded import surface
from jaxcompat_cli.recorded.signatures import Signature
from jaxcompat_cli.recorded.surface import Name
from jaxcompat_history.replacements import RENAMED_KEYWORDS


@functools.cache
def synonyms(name: Name, keyword: str) -> frozenset[str]:
    pairs = {frozenset(pair) for s in name.signatures if s for pair in s.heirs.items()}
    pairs |= set(map(frozenset, RENAMED_KEYWORDS.get(name.path, {}).items()))
    found = frozenset([keyword])
    while (more := found.union(*(pair for pair in pairs if pair & found))) != found:
        found = more
    return found


def _signatures(name: Name, releases: int) -> list[Signature]:
    """Of the releases that have the callable. There are none if any is not known."""
    signatures = surface.among(releases & ~name.missing, name.signatures)
    return [s for s in signatures if s] if all(signatures) else []


def _all_take(signatures: list[Signature], keyword: str) -> bool:
    takes = [keyword in s.keywords and keyword not in s.marks for s in signatures]
    return bool(takes) and all(takes)


@functools.cache
def shared_name(name: Name, keyword: str, releases: int) -> str | None:
    """A keyword of the same meaning that all these releases take in silence."""
    signatures = _signatures(name, releases)
    return next((k for k in sorted(synonyms(name, keyword)) if _all_take(signatures, k)), None)


@functools.cache
def shared_place(name: Name, keyword: str, releases: int) -> int | None:
    """The position, from 0, at which all these releases take the argument."""
    names = synonyms(name, keyword)
    places = {
        next((i for i, p in enumerate(s.positional) if p in names and p not in s.marks), None)
        for s in _signatures(name, releases)
    }
    return places.pop() if len(places) == 1 else None


def is_none_by_default(name: Name, place: int, releases: int) -> bool:
    return all(s.positional[place] in s.none_by_default for s in _signatures(name, releases))


def loses_none(name: Name, keyword: str) -> bool:
    """Whether `None` once asked for the default, and means something else under the new name."""
    names = synonyms(name, keyword) - {keyword}
    return any(
        keyword in s.none_by_default and (names & s.parameters) - s.none_by_default - set(s.marks)
        for s in name.signatures
        if s
    )


def surplus(name: Name, count: int, releases: int) -> list[str]:
    """Keywords for the last of `count` positional arguments, where some releases take fewer."""
    roomy = {tuple(s.positional[:count]) for s in name.signatures if s and s.has_room_for(count)}
    signatures = _signatures(name, releases)
    if len(roomy) != 1 or len(meant := roomy.pop()) != count or not signatures:
        return []
    kept = min(count, *(len(s.positional) for s in signatures))
    stay = all(shared_place(name, meant[place], releases) == place for place in range(kept))
    named = all(_all_take(signatures, keyword) for keyword in meant[kept:])
    return list(meant[kept:]) if stay and named else []
