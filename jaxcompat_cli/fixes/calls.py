"""Pass an argument another way, where the new call means the same on all the chosen releases."""

from __future__ import annotations

import ast
import re
from collections import defaultdict

from jaxcompat_cli.analysis.calls import shape_of
from jaxcompat_cli.analysis.uses import Failure
from jaxcompat_cli.files.blocks import Block
from jaxcompat_cli.files.sources import Edit
from jaxcompat_cli.recorded import keywords
from jaxcompat_cli.recorded.surface import Name

_NAME_AND_SIGN = re.compile(r"\w+\s*=[ \t]*")
_TO_NEXT_ARGUMENT = re.compile(r"[\s)]*,\s*(?![\s#])")


def respell(
    failures: list[Failure], releases: int, edits: dict[Block, list[Edit]]
) -> dict[ast.AST, str]:
    """Adds to `edits`, and gives what became of each node."""
    by_call: dict[ast.AST, list[Failure]] = defaultdict(list)
    for failure in failures:
        if isinstance(failure.node, ast.keyword):
            by_call[failure.block.parents[failure.node]].append(failure)
        elif failure.fault == "positions":
            by_call[failure.node].append(failure)
    failing: set[ast.AST] = {failure.node for failure in failures}
    outcomes: dict[ast.AST, str] = {}
    for call, group in by_call.items():
        first = group[0]
        if not isinstance(call, ast.Call) or not all(failure.origin for failure in group):
            continue  # With no origin, the callable may be something else, such as NumPy's.
        site = _Site(call, first.block, first.name, first.live & releases)
        is_direct = first.call == shape_of(call, False) and not first.call.unpacks
        at_fault = list(dict.fromkeys(f.node for f in group if isinstance(f.node, ast.keyword)))
        if any(failure.fault for failure in group):
            planned = site.naming_the_surplus() if is_direct and not at_fault else {}
        else:
            planned = site.renaming(at_fault)
            if len(planned) < len(at_fault) and is_direct:
                planned = site.by_position(at_fault, failing) or planned
        edits[first.block] += site.edits
        outcomes |= planned
    return outcomes


class _Site:
    """One call. Each plan gives what becomes of the nodes that it mends, and sets `edits`."""

    def __init__(self, call: ast.Call, block: Block, name: Name, releases: int) -> None:
        self.call = call
        self.block = block
        self.name = name
        self.releases = releases
        self.edits: list[Edit] = []

    def _can_change(self, keyword: ast.keyword) -> bool:
        word, value = keyword.arg or "", keyword.value
        meanings = keywords.synonyms(self.name, word)
        if sum(other.arg in meanings for other in self.call.keywords) > 1:
            return False
        may_be_none = not isinstance(value, ast.Constant) or value.value is None
        is_placed = self.block.text.startswith(word, self.block.span(keyword)[0])
        return is_placed and not (may_be_none and keywords.loses_none(self.name, word))

    def renaming(self, at_fault: list[ast.keyword]) -> dict[ast.AST, str]:
        planned: dict[ast.AST, str] = {}
        for keyword in filter(self._can_change, at_fault):
            if new := keywords.shared_name(self.name, keyword.arg, self.releases):
                start, _ = self.block.span(keyword)
                self.edits.append(Edit(start, start + len(keyword.arg or ""), new))
                planned[keyword] = f"`{new}=`"
        return planned

    def by_position(self, at_fault: list[ast.keyword], failing: set[ast.AST]) -> dict[ast.AST, str]:
        """`clip(x, a_max=1)` becomes `clip(x, None, 1)`."""
        given = self.call.keywords
        places = {k: keywords.shared_place(self.name, k.arg, self.releases) for k in given}
        known = {k: place for k, place in places.items() if place is not None}
        if not all(keyword in known for keyword in at_fault):
            return {}
        last = max(known[keyword] for keyword in at_fault)
        moving = sorted((k for k in known if known[k] <= last), key=known.__getitem__)
        gaps = set(range(len(self.call.args), last)) - set(known.values())
        if known[moving[0]] < len(self.call.args) or not all(map(self._can_change, moving)):
            return {}
        if not all(keywords.is_none_by_default(self.name, gap, self.releases) for gap in gaps):
            return {}
        ordered = [*moving, *(keyword for keyword in given if keyword not in moving)]
        shifted = [new for old, new in zip(given, ordered, strict=True) if old is not new]
        # An argument may change places if it has no effects, and needs no edit itself.
        inner = (part for keyword in shifted for part in ast.walk(keyword.value))
        if any(isinstance(part, _ACTIVE) or part in failing for part in inner):
            return {}
        if shifted and "#" in self.block.text[slice(*self.block.span(self.call))]:
            return {}  # A comment would end up beside another argument.

        self.edits, filled = [], len(self.call.args)
        for old, new in zip(given, ordered, strict=True):
            start, end = self.block.span(new)
            lead = ""
            if new in moving and (prefix := _NAME_AND_SIGN.match(self.block.text, start)):
                lead, filled = "None, " * (known[new] - filled), known[new] + 1
                start = prefix.end()
            if old is new:
                self.edits.append(Edit(self.block.span(old)[0], start, lead))
            else:
                self.edits.append(Edit(*self.block.span(old), lead + self.block.text[start:end]))
        return {keyword: f"argument {known[keyword] + 1}" for keyword in at_fault}

    def naming_the_surplus(self) -> dict[ast.AST, str]:
        arguments = self.call.args
        names = keywords.surplus(self.name, len(arguments), self.releases)
        if not names or len(names) == len(arguments):
            return {}
        edits = []
        for index, word in enumerate(names, len(arguments) - len(names)):
            gap = _TO_NEXT_ARGUMENT.match(self.block.text, self.block.span(arguments[index - 1])[1])
            if gap is None or isinstance(arguments[index], ast.NamedExpr):
                return {}
            edits.append(Edit(gap.end(), gap.end(), f"{word}="))
        self.edits = edits
        return {self.call: ", ".join(f"`{word}=`" for word in names)}


_ACTIVE = ast.Call | ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom
