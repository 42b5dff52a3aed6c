"""An `if` on JAX's version that one of its branches can replace."""

from __future__ import annotations

import ast
from typing import NamedTuple

from jaxcompat_cli.analysis.uses import Failure, Gate, Uses
from jaxcompat_cli.recorded import choices

# These change a function even where they never run.
_OF_THE_WHOLE_FUNCTION = ast.Yield | ast.YieldFrom | ast.Global | ast.Nonlocal


class Branch(NamedTuple):
    gate: Gate
    body: list[ast.stmt]  # It may be empty.
    respelled: dict[ast.AST, str]  # the names in it that must give way to ours


def only(gate: Gate, uses: Uses, releases: int) -> Branch | None:
    """The branch that all these releases take, or the first of two that differ only in spelling."""
    node = gate.node
    if gate.sides is None or not isinstance(node, ast.If):
        return None
    true, false = (side & releases for side in gate.sides)
    if any(isinstance(part, _OF_THE_WHOLE_FUNCTION) for part in ast.walk(node)):
        return None
    if not (true and false):
        return Branch(gate, node.body if true else node.orelse, {})
    pairs: list[tuple[Failure, Failure]] = []
    if not _match(node.body, node.orelse, uses, pairs) or not pairs:
        return None
    respelled: dict[ast.AST, str] = {}
    for first, second in pairs:
        picks: choices.Picks = {}
        for name, mask in (
            *choices.meanings(first.name, true),
            *choices.meanings(second.name, false),
        ):
            picks[name] = picks.get(name, 0) | mask
        if not choices.is_one_thing(picks) or (new := choices.replacement(picks)).caveat:
            return None
        respelled[first.node] = new.replacement or ""
    return Branch(gate, node.body, respelled)


def _match(one: object, other: object, uses: Uses, pairs: list[tuple[Failure, Failure]]) -> bool:
    """Whether two trees are alike but for names of JAX's. `pairs` gets those."""
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(
            _match(a, b, uses, pairs) for a, b in zip(one, other, strict=True)
        )
    if not (isinstance(one, ast.AST) and isinstance(other, ast.AST)):
        return type(one) is type(other) and one == other
    first, second = uses.gated.get(one), uses.gated.get(other)
    if first and second and isinstance(one, ast.Attribute) and first.name.path != second.name.path:
        pairs.append((first, second))
        return True
    return type(one) is type(other) and all(
        _match(getattr(one, field), getattr(other, field), uses, pairs) for field in one._fields
    )
