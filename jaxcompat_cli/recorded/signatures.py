"""How a callable may be called in one release."""

from __future__ import annotations

import re
from typing import NamedTuple

_PARAMETER = re.compile(r"(?P<name>\w+)(?P<default>=None|=)?(?P<mark>[!~]\??)?(?:>(?P<heir>\w+))?")


class Shape(NamedTuple):
    """The arguments of one call."""

    positional: int
    keywords: tuple[str, ...]
    unpacks: bool  # whether `*args`, `**kwargs` or a later call may pass more


class Signature:
    """Read from words like `a / b=None *args c=~>b ** ->Array`.

    After a parameter, `=` says that it is optional, `!` that passing it raises and `~` that passing
    it warns. A `?` limits that to true values. `>b` says that JAX takes it as the old name of `b`.
    As words of their own, `!` and `~` hold for every call, and `->Array` gives the result.
    """

    def __init__(self, text: str) -> None:
        words = text.split()
        stars = next((i for i, word in enumerate(words) if word[0] == "*"), len(words))
        slash = words.index("/") if "/" in words else 0
        found = {i: match for i, word in enumerate(words) if (match := _PARAMETER.fullmatch(word))}
        parameters = {match["name"]: match for match in found.values()}

        self.parameters = frozenset(parameters)
        self.positional = [match["name"] for i, match in found.items() if i < stars]
        self.required = {name for name, p in parameters.items() if not p["default"]}
        self.none_by_default = {name for name, p in parameters.items() if p["default"] == "=None"}
        self.marks = {name: p["mark"] for name, p in parameters.items() if p["mark"]}
        self.heirs = {name: p["heir"] for name, p in parameters.items() if p["heir"]}
        self.refused = {name for name, mark in self.marks.items() if mark == "!"}
        self.keywords = {match["name"] for i, match in found.items() if i >= slash} - self.refused
        self.any_keyword = "**" in words
        self.any_positional = "*args" in words
        self.always_raises = "!" in words
        self.always_warns = "~" in words
        self.gives_array = "->Array" in words

    def accepts(self, keyword: str) -> bool:
        return keyword in self.keywords or (self.any_keyword and keyword not in self.refused)

    def has_room_for(self, positional: int) -> bool:
        return self.any_positional or positional <= len(self.positional)

    def reorders(self, other: Signature, positional: int) -> bool:
        """Whether one of so many positional arguments has another place here than in `other`."""
        places = {name: place for place, name in enumerate(self.positional)}
        given = enumerate(other.positional[:positional])
        return any(places.get(name, place) != place for place, name in given)

    def binds(self, call: Shape) -> bool:
        filled = set(self.positional[: call.positional])
        named = self.keywords.intersection(call.keywords)
        return (
            not self.always_raises
            and self.has_room_for(call.positional)
            and all(map(self.accepts, call.keywords))
            and not filled & (named | self.refused)
            and (call.unpacks or self.required <= filled | named)
        )
