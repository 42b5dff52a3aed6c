"""Record which States a block of code reads and writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jaxcompat._state.arrays import are_arrays, array_types
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Level, Slot, thread
from jaxcompat._state.order import flatten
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
        """All that were read or written."""
        return tuple(self._states.values())

    @property
    def read_states(self) -> tuple[State[Any], ...]:
        """Those that were never written."""
        self._find_edits()
        return tuple(s for cell, s in self._states.items() if cell not in self._written)

    @property
    def write_states(self) -> tuple[State[Any], ...]:
        """Those that were assigned, or edited in place."""
        self._find_edits()
        return tuple(s for cell, s in self._states.items() if cell in self._written)

    def _touch(self, cells: Sequence[Cell], written: bool) -> None:
        states, at_root = self._states, self._level is thread.root
        for cell in cells:
            if cell not in states and not cell.is_static and (state := cell.owner()) is not None:
                states[cell] = state
                if not written and not (at_root and type(cell.value) in array_types):
                    self._watch(cell, self._level.peek(cell))
        if written:
            self._written.update(cells)

    def _watch(self, cell: Cell, value: Any) -> None:
        """A container that was only read may yet be edited in place."""
        if not are_arrays([value]):
            self._unwritten[cell] = Slot(*flatten(value))

    def _find_edits(self) -> None:
        for cell, first in self._unwritten.items():
            if cell not in self._written and first.differs_from(self._level.peek(cell)):
                self._written.add(cell)


@contextmanager
def track_states() -> Iterator[TrackedStates]:
    """Yield a record of the States that this thread touches, directly or through transforms.

    The block runs as it would without it. The record stays readable afterwards.

    Examples:
        >>> gain, total = jc.State(2.0), jc.State(0.0)
        >>> with jc.track_states() as touched:
        ...     total.value += gain.value
        >>> (touched.read_states, touched.write_states) == ((gain,), (total,))
        True
    """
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
