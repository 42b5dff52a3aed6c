"""Give States the values that a transformed function wrote."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from jaxcompat._state import access
from jaxcompat._state.arrays import array_types
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import thread
from jaxcompat._state.in_place import Edits, Step, graft, refuse_shared


class WriteBack(NamedTuple):
    """Which States a function wrote, and how. Call `check` before it runs, and `write` after."""

    cells: Sequence[Cell]
    split: Collection[Cell]  # The keys that were only advanced.
    edited: Mapping[Cell, Edits]  # Those that were edited in place.
    touched: Collection[Cell]  # All that it read or wrote.

    def check(self) -> None:
        access.check_writable(self.cells)
        if self.edited:
            values = zip(self.touched, map(thread.top.peek, self.touched), strict=True)
            refuse_shared(self.edited, (x for x in values if type(x[1]) not in array_types))

    def write(self, values: Sequence[Any]) -> None:
        steps: list[Step] = []
        if edited := self.edited:
            values = [
                graft(thread.top.load(cell), new, edited[cell], steps) if cell in edited else new
                for cell, new in zip(self.cells, values, strict=True)
            ]
        access.write(self.cells, values, self.split, steps)
