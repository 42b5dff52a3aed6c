"""Check that a value has one type on every path through a loop or a branch."""

from __future__ import annotations

from typing import Any

from jaxcompat._errors import InvalidTypeError
from jaxcompat._state.arrays import ValueType, is_same_type, show_type
from jaxcompat._state.cell import Cell
from jaxcompat._state.order import flatten
from jaxcompat._tracing.program import Program


def type_from_avals(avals: Any) -> ValueType:
    leaves, tree = flatten(avals)
    return tree, leaves


def types_after(program: Program) -> tuple[dict[Cell, ValueType], Any]:
    """The types of the states that the program writes, and the avals of its output."""
    new, out = program.result_avals()
    return {cell: type_from_avals(avals) for cell, avals in new.items()}, out


def require_same_type(
    what: object, one: ValueType, other: ValueType, where: tuple[str, str]
) -> None:
    if not is_same_type(one, other):
        raise InvalidTypeError(
            f"{what} is {show_type(one)} {where[0]} and {show_type(other)} {where[1]}. It must "
            "keep its structure, shapes and dtypes, and a StaticState its value: start it at the "
            "final type, or cast what is written."
        )
