"""Check what a transformed function returns, and what it leaves behind in its models."""

from __future__ import annotations

import gc
import inspect
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from jax.tree_util import tree_flatten

from jaxcompat._adapters.values.avals import aval_or_none
from jaxcompat._errors import InvalidTypeError
from jaxcompat._graph.held import states_in_reach
from jaxcompat._graph.kinds import Holder
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import outlived
from jaxcompat._state.labels import Label
from jaxcompat._state.order import flatten
from jaxcompat._tracing.arguments import name_of


def returned_state(fun: object, label: Label) -> InvalidTypeError:
    return InvalidTypeError(
        f"{name_of(fun)} returned {label}. Only jit, vmap and eval_shape can return a State, and "
        "only one that the function made. Return its .value, or make the State outside."
    )


def refuse_returned_states(fun: object, out: Any) -> None:
    for leaf in tree_flatten(out, inspect.isgenerator)[0]:
        if isinstance(leaf, Holder):
            raise returned_state(fun, leaf._cell.label)


def flatten_output(fun: object, out: Any) -> tuple[list[Any], Any]:
    leaves, tree = flatten(out, inspect.isgenerator)
    for leaf in leaves:
        if aval_or_none(leaf) is None:
            refuse_returned_states(fun, out)
            raise InvalidTypeError(
                f"{name_of(fun)} returned a value of type {type(leaf).__name__}, which is not an "
                "array. Return a pytree of arrays; models and States are updated in place."
            )
    return leaves, tree


def refuse_reachable(made: Iterable[Cell], roots: Sequence[object]) -> None:
    """A State that the function made must not be left where the function's next call finds it."""
    alive = {cell for cell in made if cell.owner() is not None}
    for state in states_in_reach(roots) if alive else ():
        if getattr(state, "_cell", None) in alive:
            raise outlived(state._cell)


def refuse_survivors(made: Collection[Cell], in_jaxpr: Sequence[object]) -> None:
    """A temporary State must be gone, unless it is the jaxpr's own functions that hold it."""
    alive = [cell for cell in made if cell.owner() is not None]
    if alive:
        held = {state._cell for state in states_in_reach(in_jaxpr)}
        alive = [cell for cell in alive if cell not in held]
    for generation in (0, 1, 2):  # One that is part of a cycle is not gone until it is collected.
        if alive:
            gc.collect(generation)
            alive = [cell for cell in alive if cell.owner() is not None]
    for cell in alive:
        raise outlived(cell)
