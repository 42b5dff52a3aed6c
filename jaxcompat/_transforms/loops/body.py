"""Trace the body of a loop, so that what it carries has one type from step to step."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.tree_util import tree_leaves

from jaxcompat._adapters.values.avals import aval_or_none, row_aval
from jaxcompat._adapters.values.types import ShapedArray
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state import access
from jaxcompat._state.arrays import ValueType, show_type, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._state.order import flatten, map_leaves
from jaxcompat._tracing.arguments import Arguments, check_function, name_of
from jaxcompat._transforms.loops.turns import Turn, Turns, turns_from
from jaxcompat._transforms.same_type import require_same_type, type_from_avals, types_after
from jaxcompat._transforms.staged import PROGRAMS

_WHEN = ("before the loop body", "after it")

_Change = tuple[ValueType, ValueType]


class Body(NamedTuple):
    turns: Turns
    init: Any
    promoted: dict[Cell, Any]
    """First values, for the states whose weak type the body does not keep."""


def avals_of(tree: object, what: str) -> Any:
    def aval(leaf: Any) -> Any:
        if (found := aval_or_none(leaf)) is None:
            raise InvalidTypeError(
                f"{what} must be a pytree of arrays, and holds a value of type "
                f"{type(leaf).__name__}. Close over States and models: loops carry them unasked."
            )
        return found

    return map_leaves(aval, tree)


def rows_of(xs: Any, length: int | None, transform: str) -> tuple[Any, int]:
    """The types of one step's slices of `xs`, and the number of steps."""
    avals, tree = flatten(avals_of(xs, f"The xs of {transform}"))
    lengths = [aval.shape[0] if aval.shape else None for aval in avals]
    lengths += [] if length is None else [length]
    first = lengths[0] if lengths else None
    if first is None or any(n != first for n in lengths) or (isinstance(first, int) and first < 0):
        raise InvalidValueError(
            f"{transform} needs one number of steps, from the leading axis of every array in xs "
            f"or from length=, and got shapes {[a.shape for a in avals]} and length={length}."
        )
    return tree.unflatten(map(row_aval, avals)), first


def state_rows(
    stacked: Mapping[Cell, Any], xs: Any, length: int | None, transform: str
) -> tuple[dict[Cell, Any], int | None]:
    """The types of one step's slices of these states, and the number of steps if it is known."""
    source: object = "length="
    if tree_leaves(xs):
        source, length = "xs", rows_of(xs, length, transform)[1]
    rows = {}
    for cell, value in stacked.items():
        tree, avals = type_of(cell, value)
        for aval in avals:
            if aval.shape and length is None:
                source, length = cell.label, aval.shape[0]
            if aval.shape[:1] != (length,):
                wanted = "" if length is None else f" of length {length}, as {source} has"
                raise InvalidValueError(
                    f"{cell.label} is {show_type((tree, avals))}, and each of {transform}'s "
                    f"in_states needs a leading axis{wanted}. Stack it, or leave it out."
                )
        rows[cell] = tree.unflatten(map(row_aval, avals))
    return rows, length


def trace_body(
    transform: str,
    fun: Callable[..., Any],
    init: Any,
    arguments: Callable[[Any], Sequence[Any]],
    carry_of: Callable[[Any], Any],
    steps: object,
    rows: Mapping[Cell, Any] | None = None,
) -> Body:
    """`arguments` makes the body's arguments from a carry, and `carry_of` finds it in the output.

    `steps` is their number, if that is known. `rows` has the type of one slice of each state that
    is scanned over, and not carried.
    """
    rows = rows or {}
    check_function(fun, transform)
    promoted: dict[Cell, Any] = {}

    def trace(carry: Any, assumed: dict[Cell, Any]) -> Turn:
        call = Arguments(arguments(carry), {})
        return Turn(PROGRAMS.program(fun, call, transform, assume=assumed), carry, assumed)

    def types_in(turn: Turn) -> tuple[dict[Cell, _Change], _Change]:
        after, out = types_after(turn.program)
        types = {c: (turn.program.before[c], after[c]) for c in after if c not in rows}
        return types, (type_from_avals(turn.carry), type_from_avals(carry_of(out)))

    def checked(turn: Turn, types: dict[Cell, _Change], carry_types: _Change) -> Turn:
        for cell, (before, then) in types.items():
            require_same_type(cell.label, before, then, _WHEN)
        require_same_type(f"The carry of {name_of(fun)}", *carry_types, _WHEN)
        return turn

    while True:  # Each round but the last makes a weak type strong, so there are few.
        first = trace(avals_of(init, f"The initial value of {transform}"), {**promoted, **rows})
        types, carry_types = types_in(first)
        changing = [cell for cell in types if any(_promotions(*types[cell]))]
        if not changing and not any(_promotions(*carry_types)):
            break
        init = _promote(init, *carry_types)
        for cell in changing:
            value = promoted[cell] if cell in promoted else access.read(cell)
            promoted[cell] = _promote(value, *types[cell])
    turns = turns_from(
        checked(first, types, carry_types),
        lambda *start: checked(turn := trace(*start), *types_in(turn)),
        carry_of,
        list(types),
        steps if isinstance(steps, int) else None,
        name_of(fun),
    )
    return Body(turns, init, promoted)


def _promotions(before: ValueType, after: ValueType) -> list[bool]:
    """Which leaves `lax.scan` would promote: the weakly typed ones whose dtype changes."""
    if before[0].treedef != after[0].treedef:
        return []
    pairs = zip(before[1], after[1], strict=True)
    return [a.weak_type and a.dtype != b.dtype and _is_number(b) for a, b in pairs]


def _is_number(aval: ShapedArray) -> bool:
    return not jnp.issubdtype(aval.dtype, jax.dtypes.extended)


def _promote(value: Any, before: ValueType, after: ValueType) -> Any:
    leaves, tree = flatten(value)
    for index, changes in enumerate(_promotions(before, after)):
        if changes:
            dtype = jax.dtypes.result_type(leaves[index], after[1][index])
            leaves[index] = jax.lax.convert_element_type(leaves[index], dtype)
    return tree.unflatten(leaves)
