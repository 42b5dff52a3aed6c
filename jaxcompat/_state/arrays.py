"""The leaves of a State's value: check that they are arrays, or make them so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import tree_flatten

from jaxcompat._adapters.values.avals import aval_or_none, is_reference
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._errors import InvalidTypeError, InvalidValueError, StateOverflowError
from jaxcompat._state.cell import Cell
from jaxcompat._state.order import Structure, flatten, map_leaves


def flatten_value(cell: Cell, value: Any) -> tuple[list[Any], Any]:
    try:
        return flatten(value)
    except (TypeError, ValueError) as error:
        raise InvalidValueError(
            f"{cell.label} holds a value that is no valid pytree: {error} Give each dict keys "
            "of one type."
        ) from None


def leaf_avals(cell: Cell, leaves: Sequence[Any]) -> list[Any]:
    try:
        avals = list(map(aval_or_none, leaves))
    except OverflowError as error:
        raise StateOverflowError(
            f"{cell.label} holds a number that is too large for JAX: {error} Turn on x64, or "
            "hold it in a StaticState."
        ) from None
    for index, aval in enumerate(avals):
        if aval is None:
            leaf = leaves[index]
            raise InvalidTypeError(
                f"{cell.label} holds a value of type {type(leaf).__name__}, which is not an "
                "array. A State holds a pytree of arrays and numbers: put other values in a "
                "StaticState."
            )
        if is_reference(aval):
            raise InvalidTypeError(
                f"{cell.label} holds a JAX Ref. A State is already mutable: give it the array, "
                "`ref[...]`, or keep the Ref outside the State."
            )
        if is_wide(leaves[index]):
            _check_fit(cell, leaves[index], aval.dtype)
    return avals


_NUMPY_INTEGERS = (np.ndarray, np.integer)


def is_wide(leaf: Any) -> bool:
    """Whether it holds 64-bit NumPy integers, which JAX cuts to 32 bits unless x64 is on."""
    return isinstance(leaf, _NUMPY_INTEGERS) and leaf.dtype.kind in "iu" and leaf.itemsize == 8


def _check_fit(cell: Cell, leaf: Any, dtype: Any) -> None:
    limits = np.iinfo(dtype)
    for extreme in (int(leaf.min()), int(leaf.max())) if leaf.size else ():
        if not limits.min <= extreme <= limits.max:
            raise StateOverflowError(
                f"{cell.label} holds {extreme}, which does not fit the {dtype} that JAX would make "
                "of it. Turn on x64, or keep the number outside transformed functions."
            )


ValueType = tuple[Structure, list[Any]]
"""A value's tree structure and the types of its leaves."""


def type_of(cell: Cell, value: Any) -> ValueType:
    leaves, tree = flatten_value(cell, value)
    return tree, leaf_avals(cell, leaves)


def is_same_type(one: ValueType, other: ValueType) -> bool:
    """Weak types and the order of dicts may differ, as they may in JAX."""
    shapes = [[(aval.shape, aval.dtype) for aval in avals] for _, avals in (one, other)]
    return bool(one[0].treedef == other[0].treedef and shapes[0] == shapes[1])


# `isinstance(x, jax.Array)` is slow, so the classes that have passed it are remembered.
array_types: set[type] = set()


def are_arrays(leaves: Sequence[Any]) -> bool:
    for leaf in leaves:
        if type(leaf) not in array_types:
            if not isinstance(leaf, jax.Array):
                return False
            array_types.add(type(leaf))
    return True


def as_array(leaf: Any) -> Any:
    """What `jit` would make of a Python number or a NumPy array."""
    if are_arrays([leaf]):
        return leaf
    with jax.ensure_compile_time_eval():
        return jnp.asarray(leaf)


def as_arrays(tree: object) -> Any:
    return map_leaves(lambda x: x if aval_or_none(x) is None else as_array(x), tree)


def new_containers(tree: object) -> Any:
    """The same leaves, where an edit in place to `tree` cannot reach them."""
    return map_leaves(lambda leaf: leaf, tree)


def snapshot(tree: object) -> Any:
    """The same values, where no edit in place can reach them. Only NumPy's arrays are mutable."""
    return map_leaves(lambda x: x.copy() if isinstance(x, np.ndarray) else x, tree)


def holds_tracer(tree: object) -> bool:
    return any(isinstance(leaf, Tracer) for leaf in tree_flatten(tree)[0])


class _Shown(str):
    __repr__ = str.__str__


def show_type(value_type: tuple[Any, Sequence[Any]]) -> str:
    """A structure and its leaves, or their types, as in `{'n': int32[], 'w': float32[3]}`."""
    tree, leaves = value_type
    shown = [
        _Shown(f"{x.dtype}[{','.join(map(str, x.shape))}]" if hasattr(x, "dtype") else repr(x))
        for x in leaves
    ]
    try:
        return repr(tree.unflatten(shown))
    except Exception:  # A pytree class may insist on real arrays.
        return f"{tree} of {shown}"
