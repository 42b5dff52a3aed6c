"""The leaves of a State's value: check that they are arrays, or make them so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import tree_map

from jaxcompat._adapters.engine.avals import aval_or_none
from jaxcompat._errors import InvalidTypeError
from jaxcompat._state.cell import Cell


def leaf_avals(cell: Cell, leaves: Sequence[Any]) -> list[Any]:
    avals = list(map(aval_or_none, leaves))
    for index, aval in enumerate(avals):
        if aval is None:
            leaf = leaves[index]
            raise InvalidTypeError(
                f"{cell.label} holds a value of type {type(leaf).__name__}, which is not an "
                "array. A State holds a pytree of arrays and numbers: put other values in a "
                "StaticState."
            )
    return avals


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


def as_arrays(tree: Any) -> Any:
    return tree_map(lambda x: x if aval_or_none(x) is None else as_array(x), tree)


def new_containers(tree: Any) -> Any:
    """The same leaves, where an edit in place to `tree` cannot reach them."""
    return tree_map(lambda leaf: leaf, tree)
