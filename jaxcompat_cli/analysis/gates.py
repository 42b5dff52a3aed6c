"""Which of a file's tests of JAX are needless, and which adapter bears on the rest."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis import branches
from jaxcompat_cli.analysis.branches import Branch
from jaxcompat_cli.analysis.findings import Finding, optional_caveat
from jaxcompat_cli.analysis.uses import Gate, Uses
from jaxcompat_cli.analysis.values import Ref
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.recorded import advice, choices, surface
from jaxcompat_cli.recorded.advice import Advice
from jaxcompat_cli.recorded.surface import Name
from jaxcompat_history.spellings import GATED_WORDS, SPELLINGS

_NEAR = 600  # characters from the start of a gate, within which a name is taken to be its subject
_EVERYDAY_WORDS = {
    "axis_size",
    "call_p",
    "current",
    "moveaxis",
    "summarize",
    "wraps",
    "tree_map",
    "NamedSharding",
}


class Review(NamedTuple):
    needless: dict[Finding, tuple[Gate, str]]  # with the variable: one gate may bind several
    branches: dict[Finding, Branch]  # the gates that come to one of their branches
    remaining: list[Finding]


def review(path: Path, uses: Uses, releases: int, neighbours: Neighbours) -> Review:
    found = Review({}, {}, [])
    gates = list(_outermost(uses, releases))
    picks = [{v: _picks(gate, v, releases) for v in gate.values} for gate in gates]
    is_needless = [
        bool(names) and all(map(choices.is_one_thing, names.values())) for names in picks
    ]
    for gate, names, needless in zip(gates, picks, is_needless, strict=True):
        block, node = gate.block, gate.node
        place = path, block.number, node.lineno, block.column(node.lineno, node.col_offset) + 1
        if not needless and (branch := branches.only(gate, uses, releases)):
            new = next(iter(branch.respelled.values()), None)
            advised = Advice(new, optional_caveat(new or "", node, block))
            found.branches[Finding(*place, "", "gate", "", 0, advised, "branch")] = branch
            continue
        if not needless and not (names and all(names.values())) and (related := _related(gate)):
            found.remaining.append(Finding(*place, "", "gate", "", 0, related))
            continue
        if not needless:
            lacking = ", ".join(f"`{v}`" for v in names if not choices.is_one_thing(names[v]))
            why = lacking and f"No name of jaxcompat's stands for {lacking} on all these releases."
            found.remaining.append(Finding(*place, "", "gate", "", 0, Advice(None, why)))
            continue
        for variable, among in names.items():
            new, caveat = choices.replacement(among)
            # Code that no other gate steers is already written for the newest behaviour.
            is_alone = bool(caveat) and all(is_needless) and not neighbours.take(path, variable)
            if is_alone and _only_calls_that_fit(variable, among, uses):
                caveat = ""
            caveat = caveat or optional_caveat(new or "", node, block)
            newest = max(among, key=among.__getitem__).path
            finding = Finding(*place, newest, "gate", variable, 0, Advice(new, caveat))
            found.needless[finding] = gate, variable
    return found


def _outermost(uses: Uses, releases: int) -> Iterator[Gate]:
    """In the order of the text, without the parts of a gate: its test, its `elif`, its choices."""

    def order(gate: Gate) -> tuple[int, ...]:
        start, end = gate.block.span(gate.node)
        return gate.block.number, start, -end

    covered, lines, parts = (0, 0), set(), set()
    for gate in sorted((gate for gate in uses.gates if gate.live & releases), key=order):
        node, block = gate.node, gate.block
        start, end = block.span(node)
        is_part = node in parts or (block.number, node.lineno) in lines
        lines.add((block.number, node.lineno))
        if isinstance(node, ast.If):
            parts.update(_elif(node, gate))
        if is_part or (block.number, start) < covered:
            continue
        yield gate
        if isinstance(node, ast.If) and not gate.values:
            _, end = block.span(node.test)
        if gate.values or isinstance(node, ast.If | ast.expr | ast.Assign):
            covered = block.number, end


def _elif(node: ast.If, gate: Gate) -> list[ast.stmt]:
    return [s for s in node.orelse if gate.block.text.startswith("elif", gate.block.span(s)[0])]


def _picks(gate: Gate, variable: str, releases: int) -> dict[Name, int]:
    """The JAX name that the variable gets in each release. Nothing, if it may get another thing."""
    picks: dict[Name, int] = {}
    unbound = live = gate.live & releases
    for mask, item in gate.values[variable].within(live).cases:
        if not isinstance(item, Ref):
            return {}
        for name, part in choices.meanings(item.name, mask):
            picks[name] = picks.get(name, 0) | part
        unbound &= ~mask
    return {} if unbound else picks


def _related(gate: Gate) -> Advice | None:
    """The adapter for the first word in the gate that has one."""
    text = gate.block.text[slice(*gate.block.span(gate.node))]
    words = re.findall(r"\w+", re.sub("#.*", "", text)[:_NEAR])
    return next(filter(None, map(_adapters().get, words)), None)


@functools.cache
def _adapters() -> dict[str, Advice]:
    """For the last word of each name that some release lacks."""
    found = {word: Advice(f"jaxcompat.{ours}", "") for word, ours in GATED_WORDS.items()}
    for row in SPELLINGS:
        for path in row.theirs:
            word = path.rpartition(".")[2]
            if surface.lookup(path).missing and len(word) > 3 and word not in _EVERYDAY_WORDS:
                found.setdefault(word, Advice(row.ours, row.note))
    return found


def _only_calls_that_fit(variable: str, picks: dict[Name, int], uses: Uses) -> bool:
    """Whether the variable is only ever called, and as the drop-in among its choices is."""
    drop_ins = [name for name in picks if (row := advice.row_for(name)) and row.drop_in]
    calls = [
        (node, block.parents[node])
        for block in uses.blocks
        for node in block.variables.get(variable, ())
        if isinstance(node.ctx, ast.Load)
    ]
    if not drop_ins or not calls or any(getattr(call, "func", None) is not n for n, call in calls):
        return False
    shapes = {shape for name in picks for shape in uses.names.get(name, ())}
    return not any(
        shape.unpacks or name.rejecting(shape) & picks[name]
        for shape in shapes
        for name in drop_ins
    )
