"""Read and write cells, with the checks that keep bare JAX transforms from losing a value."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from jax.tree_util import treedef_is_leaf

from jaxcompat._adapters.traces.callers import in_batching_rule_of_jaxpr, in_callback, in_rule
from jaxcompat._adapters.traces.running_traces import current_trace, is_tracing, staging_trace
from jaxcompat._adapters.values.avals import aval_or_none
from jaxcompat._errors import TraceContextError
from jaxcompat._state import cache_tag, frozen
from jaxcompat._state.arrays import as_array, flatten_value, holds_tracer, is_wide, leaf_avals
from jaxcompat._state.cell import UNSET, Cell
from jaxcompat._state.frames import LentCopy, Level, Pending, Slot, lost_write, thread
from jaxcompat._state.in_place import Step


class Flight:
    """One run of a compiled program."""

    def __init__(self, touched: Container[Cell], written: Container[Cell], inputs: Any) -> None:
        self.touched, self.written = touched, written
        self.inputs = inputs  # Its jaxprs, and its arguments.
        self.must_fail = False  # Whether a check has failed, and let the program run on.
        self.errors: list[Exception] = []  # What callbacks raised meanwhile.


def adopt(cell: Cell, value: Any) -> None:
    """Give a new cell its first value."""
    if is_tracing():
        cell.began_under, cell.jaxpr_trace = current_trace(), staging_trace()
    thread.top.adopt(cell, value)


in_flight: list[Flight] = []
"""The compiled programs that are running, in any thread, and that may call back into Python."""


def read(cell: Cell) -> Any:
    if thread.quiet and not in_flight and not is_tracing() and (value := cell.value) is not UNSET:
        cell.is_unseen = False
        return value
    level, trace = thread.top, current_trace()
    if level.lent_copies:
        _settle(level, trace)
    if in_flight and in_callback():
        _check_in_callback([cell], is_write=False)
    value = level.load(cell)
    if level is level.tracing and trace == level.tracing.began_under:
        return value
    _mind_jax_caches(level, cell, value)
    return value if level.is_own_trace(cell, trace) else _lend(level, cell, value)


def read_all(cells: Sequence[Cell]) -> list[Any]:
    return list(map(read, cells))


def check_writable(cells: Sequence[Cell]) -> None:
    level, trace = thread.top, current_trace()
    if level.lent_copies:
        _settle(level, trace)
    is_in_rule = bool(cells) and level.is_in_rule()
    for cell in cells:
        if not level.is_own_trace(cell, trace) or (is_in_rule and not level.is_temporary(cell)):
            raise lost_write(cell)


def write(
    cells: Sequence[Cell],
    values: Sequence[Any],
    split: Container[Cell] = (),
    steps: Sequence[Step] = (),
) -> None:
    """Write every cell or none. Those in `split` hold keys that were advanced, not replaced."""
    check_writable(cells)
    if in_flight and in_callback():
        _check_in_callback(cells, is_write=True)
    thread.top.store(cells, values, split, steps)


@contextmanager
def writes_pending(cells: Container[Cell], on_read: Callable[[], None]) -> Iterator[None]:
    """Surrounds JAX's work on a function that has ended, and whose writes are not yet made."""
    level = thread.top
    previous = level.pending
    try:
        level.pending = Pending(cells, on_read)
        thread.refresh()
        yield
    finally:
        level.pending = previous
        thread.refresh()


def _check_in_callback(cells: Sequence[Cell], is_write: bool) -> None:
    """A running program has already read its States, and writes them only when it ends."""
    for flight, cell in itertools.product(in_flight.copy(), cells):
        if is_write and cell in flight.touched:
            error = TraceContextError(
                f"{cell.label} was written in a callback of a compiled function that uses it too, "
                "and that would not see the write. Return the value from the callback, and write "
                "it in the function."
            )
        elif cell in flight.written:
            error = TraceContextError(
                f"{cell.label} was read in a callback of a compiled function that writes it, and "
                "still has its value from before the call. Pass the value to the callback as an "
                "argument."
            )
        else:
            continue
        flight.errors.append(error)
        raise error


def _settle(level: Level, trace: object) -> None:
    """Look for edits to lent containers, if the transforms that borrowed them have ended."""
    if trace == level.began_under:
        level.check_lent_copies()


def _lend(level: Level, cell: Cell, value: Any) -> Any:
    """Under a bare transform a container is read as a copy, so that no tracer gets into it.

    Nothing can see an edit to a plain dict as it happens, so it is refused at the next chance.
    """
    lent = level.lent_copies.get(cell)
    if lent is not None:
        if lent.is_edited():
            del level.lent_copies[cell]
            raise lost_write(cell, "edited in place")
        if not lent.original.differs_from(value):
            return lent.value
    originals, tree = flatten_value(cell, value)
    if any(map(is_wide, originals)):
        leaf_avals(cell, originals)
    # `+=` would change a NumPy array before the write could be refused.
    leaves = [as_array(x) if _is_numeric_numpy(x) else x for x in originals]
    if treedef_is_leaf(tree.treedef) and (leaves or cell.is_static or value is None):
        return leaves[0] if leaves else value
    lent = level.lent_copies[cell] = LentCopy(leaves, tree)
    lent.original = Slot(originals, tree)
    thread.quiet = False
    return lent.value


def _is_numeric_numpy(x: Any) -> bool:
    return isinstance(x, np.ndarray) and aval_or_none(x) is not None


def _mind_jax_caches(level: Level, cell: Cell, value: Any) -> None:
    """A bare `jit` or loop keeps what it reads in its jaxpr, and JAX caches that jaxpr."""
    jaxpr_trace = staging_trace()
    if jaxpr_trace is None or jaxpr_trace == cell.jaxpr_trace:
        return
    holder = level.holder(cell)
    if holder is not None and jaxpr_trace == holder.jaxpr_trace:
        return
    is_traced = holds_tracer(value)
    if is_traced and in_batching_rule_of_jaxpr():
        raise TraceContextError(
            f"{cell.label} is read in a custom_vmap rule, which JAX runs on a function that is "
            "already traced and can take no more inputs. Read the State outside, and pass its "
            "value as an argument of the function that has the rule."
        )
    if is_traced and level.pending is not None and in_rule():
        raise TraceContextError(
            f"{cell.label} is read in the rule of a third or higher derivative, which JAX runs on "
            "a function that is already traced. Read the State outside, and pass its value as an "
            "argument of the function that has the rule."
        )
    cell.in_jax_cache |= not cache_tag.is_on()
    cache_tag.note_read()
    if holder is None:
        frozen.freeze(cell)
    if holder is not None or cache_tag.is_on():
        cache_tag.renew(jaxpr_trace, is_compiled=holder is not None and not is_traced)
