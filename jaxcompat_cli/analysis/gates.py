"""Which of a file's tests of JAX only pick between spellings of one thing, for `--gates`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxcompat_cli.analysis.findings import Finding, optional_caveat
from jaxcompat_cli.analysis.uses import Gate, Uses
from jaxcompat_cli.analysis.values import Ref
from jaxcompat_cli.files.neighbours import Neighbours
from jaxcompat_cli.recorded import advice
from jaxcompat_cli.recorded.advice import Advice
from jaxcompat_cli.recorded.surface import Name


class Review(NamedTuple):
    needless: dict[Finding, tuple[Gate, str]]  # with the variable: one gate may bind several
    remaining: list[Finding]


def review(path: Path, uses: Uses, releases: int, neighbours: Neighbours) -> Review:
    found = Review({}, [])
    gates = list(_outermost(uses, releases))
    picks = [{v: _picks(gate, v, releases) for v in gate.values} for gate in gates]
    is_needless = [bool(names) and all(map(_one_thing, names.values())) for names in picks]
    for gate, names, needless in zip(gates, picks, is_needless, strict=True):
        block, node = gate.block, gate.node
        place = path, block.number, node.lineno, block.column(node.lineno, node.col_offset) + 1
        if not needless:
            lacking = ", ".join(f"`{v}`" for v in names if not _one_thing(names[v]))
            why = lacking and f"No name of jaxcompat's stands for {lacking} on all these releases."
            found.remaining.append(Finding(*place, "", "gate", "", 0, Advice(None, why)))
            continue
        for variable, choices in names.items():
            new, caveat = _replacement(choices)
            # Code that no other gate steers is already written for the newest behaviour.
            is_alone = bool(caveat) and all(is_needless) and not neighbours.take(path, variable)
            if is_alone and _only_calls_that_fit(variable, choices, uses):
                caveat = ""
            caveat = caveat or optional_caveat(new or "", node, block)
            newest = max(choices, key=choices.__getitem__).path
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
        if gate.values or isinstance(node, ast.If | ast.expr):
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
        picks[item.name] = picks.get(item.name, 0) | mask
        unbound &= ~mask
    return {} if unbound else picks


def _one_thing(picks: dict[Name, int]) -> bool:
    rows = {name: row for name in picks if (row := advice.row_for(name))}
    if not rows or len(rows) < len(picks):
        return False
    first, ours = next(iter(rows.items()))
    same = {alias.path for alias in advice.aliases(first)}
    is_one = all(row.ours == ours.ours or name.path in same for name, row in rows.items())
    return is_one and not any(advice.ours(ours).missing & mask for mask in picks.values())


def _replacement(picks: dict[Name, int]) -> Advice:
    (name, mask), *others = picks.items()
    if not others and not (name.missing | name.deprecated) & mask and "._" not in name.path:
        return Advice(name.path, "")  # On the chosen releases the gate always goes one way.
    rows = [row for row in map(advice.row_for, picks) if row]
    return Advice(rows[0].ours, " ".join(dict.fromkeys(row.note for row in rows if row.note)))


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
