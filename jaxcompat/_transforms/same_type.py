"""Check that a value has one type on every path through a loop or a branch."""

from __future__ import annotations

from typing import Any

from jax.tree_util import tree_flatten

from jaxcompat._errors import InvalidTypeError
from jaxcompat._state.cell import Cell
from jaxcompat._tracing.program import Program, ValueType


def type_from_avals(avals: Any) -> ValueType:
    leaves, tree = tree_flatten(avals)
    return tree, leaves


def types_after(program: Program) -> tuple[dict[Cell, ValueType], Any]:
    """The types of the states that the program writes, and the avals of its output."""
    new, out = program.result_avals()
    return {cell: type_from_avals(avals) for cell, avals in new.items()}, out


class _Shown(str):
    __repr__ = str.__str__


def show(value_type: ValueType) -> str:
    """Like `{'n': int32[], 'w': float32[3]}`."""
    tree, avals = value_type
    leaves = [_Shown(f"{a.dtype}[{','.join(map(str, a.shape))}]") for a in avals]
    try:
        return repr(tree.unflatten(leaves))
    except Exception:  # A pytree class may insist on real arrays.
        return f"{tree} of {leaves}"


def require_same_type(
    what: object, one: ValueType, other: ValueType, where: tuple[str, str]
) -> None:
    """Weak types may differ, as they may in JAX."""
    shapes = [[(aval.shape, aval.dtype) for aval in avals] for _, avals in (one, other)]
    if one[0] != other[0] or shapes[0] != shapes[1]:
        raise InvalidTypeError(
            f"{what} is {show(one)} {where[0]} and {show(other)} {where[1]}. It must keep its "
            "structure, shapes and dtypes, and a StaticState its value: start it at the final "
            "type, or cast what is written."
        )
