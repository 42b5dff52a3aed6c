"""Record which States a block of code reads and writes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jax.tree_util import tree_flatten

from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Level, Slot, thread
from jaxcompat._state.state import State


class TrackedStates:
    """The States touched so far, in order of first touch. StaticStates are left out."""

    def __init__(self, level: Level) -> None:
        self._level = level
        self._states: dict[Cell, State[Any]] = {}
        self._written: set[Cell] = set()
        self._unwritten: dict[Cell, Slot] = {}

    @property
    def states(self) -> tuple[State[Any], ...]:
        return tuple(self._states.values())

    @property
    def read_states(self) -> tuple[State[Any], ...]:
        """Those that were never written."""
        self._find_edits()
        return tuple(s for cell, s in self._states.items() if cell not in self._written)

    @property
    def write_states(self) -> tuple[State[Any], ...]:
        self._find_edits()
        return tuple(s for cell, s in self._states.items() if cell in self._written)

    def _touch(self, cell: Cell, written: bool) -> None:
        state = cell.owner()
        if cell.is_static or state is None:
            return
        if written:
            self._written.add(cell)
            self._unwritten.pop(cell, None)
        elif cell not in self._states:
            self._unwritten[cell] = Slot(*tree_flatten(self._level.peek(cell)))
        self._states.setdefault(cell, state)

    def _find_edits(self) -> None:
        for cell, first in self._unwritten.items():
            if first.differs_from(self._level.peek(cell)):
                self._written.add(cell)


@contextmanager
def track_states() -> Iterator[TrackedStates]:
    """Yield a record of the States that this thread touches, directly or through transforms."""
    level = thread.top
    record = TrackedStates(level)
    try:
        level.trackers.append(record._touch)
        thread.refresh()
        yield record
    finally:
        level.trackers.remove(record._touch)
        thread.refresh()
        record._find_edits()
        record._unwritten.clear()
