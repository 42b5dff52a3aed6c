"""Read and write cells, with the checks that keep bare JAX transforms from losing a value."""

from __future__ import annotations

import warnings
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from jax.tree_util import tree_flatten, treedef_is_leaf

from jaxcompat._adapters.core.types import Tracer
from jaxcompat._adapters.engine.avals import aval_or_none
from jaxcompat._adapters.engine.running_traces import current_trace, is_tracing, staging_trace
from jaxcompat._errors import StaleStateWarning
from jaxcompat._state import salt
from jaxcompat._state.arrays import as_array
from jaxcompat._state.cell import UNSET, Cell, user_frame
from jaxcompat._state.frames import Frame, Level, Slot, lost_write, thread


def adopt(cell: Cell, value: Any) -> None:
    """Give a new cell its first value."""
    if is_tracing():
        cell.home, cell.stager = current_trace(), staging_trace()
    thread.top.adopt(cell, value)


def read(cell: Cell) -> Any:
    if thread.quiet and not is_tracing() and (value := cell.value) is not UNSET:
        return value
    level, trace = thread.top, current_trace()
    if level.loans:
        _settle(level, trace)
    value = level.load(cell)
    if level is level.tracing and trace == level.tracing.home:
        return value
    _mind_jax_caches(level, cell, value)
    return value if level.is_home(cell, trace) else _lend(level, cell, value)


def read_all(cells: Sequence[Cell]) -> list[Any]:
    return list(map(read, cells))


def check_writable(cells: Sequence[Cell]) -> None:
    level, trace = thread.top, current_trace()
    if level.loans:
        _settle(level, trace)
    for cell in cells:
        if not level.is_home(cell, trace):
            raise lost_write(cell)


def write(cells: Sequence[Cell], values: Sequence[Any], split: Container[Cell] = ()) -> None:
    """Write every cell or none. Those in `split` hold keys that were advanced, not replaced."""
    check_writable(cells)
    thread.top.store(cells, values, split)


def _settle(level: Level, trace: object) -> None:
    """Look for edits to lent containers, if the transforms that borrowed them have ended."""
    if trace == level.home:
        level.settle_loans()


def _lend(level: Level, cell: Cell, value: Any) -> Any:
    """Under a bare transform a container is read as a copy, so that no tracer gets into it.

    Nothing can see an edit to a plain dict as it happens, so it is refused at the next chance.
    """
    loan = level.loans.get(cell)
    if loan is not None:
        if loan.is_edited():
            del level.loans[cell]
            raise lost_write(cell, "edited in place")
        if not loan.differs_from(value):
            return loan.value
    leaves, tree = tree_flatten(value)
    # `+=` would change a NumPy array before the write could be refused.
    leaves = [as_array(x) if _is_numeric_numpy(x) else x for x in leaves]
    if treedef_is_leaf(tree) and (leaves or cell.is_static or value is None):
        return leaves[0] if leaves else value
    loan = level.loans[cell] = Slot(leaves, tree)
    thread.quiet = False
    return loan.value


def _is_numeric_numpy(x: Any) -> bool:
    return isinstance(x, np.ndarray) and aval_or_none(x) is not None


def _mind_jax_caches(level: Level, cell: Cell, value: Any) -> None:
    """A bare `jit` or loop keeps what it reads in its jaxpr, and JAX caches that jaxpr."""
    stager = staging_trace()
    if stager is None or stager == cell.stager:
        return
    if level.tracing is not None:
        if stager != level.tracing.home:
            salt.renew(stager)
    elif not (isinstance(level, Frame) and _is_traced(value)):
        warnings.warn(
            f"{cell.label} was read inside a bare jax.jit or lax loop, which freezes its value: "
            "later writes will not be seen there. Use jaxcompat.jit, scan or cond in its place, "
            "or pass the value in as an argument.",
            StaleStateWarning,
            stacklevel=user_frame()[1],
        )


def _is_traced(value: Any) -> bool:
    """JAX refuses a cached jaxpr whose tracer has ended, so such a value cannot go stale."""
    return any(isinstance(leaf, Tracer) for leaf in tree_flatten(value)[0])
