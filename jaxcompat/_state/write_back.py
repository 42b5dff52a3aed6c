"""Give States the values that a transformed function wrote."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from jaxcompat._state import access
from jaxcompat._state.arrays import array_types
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import thread
from jaxcompat._state.in_place import Edits, Step, graft, refuse_shared

T = TypeVar("T")


class WriteBack(NamedTuple):
    """Which States a function wrote, and how."""

    cells: Sequence[Cell]
    split: Collection[Cell]  # The keys that were only advanced.
    edited: Mapping[Cell, Edits]  # Those that were edited in place.
    touched: Collection[Cell]  # All that it read or wrote.

    def around(self, run: Callable[[dict[Cell, Any]], tuple[Sequence[Any], T]]) -> T:
        """`run` takes the value of each touched cell, and gives the new values and its output."""
        self.check()
        new, out = run({cell: access.read(cell) for cell in self.touched})
        self.write(new)
        return out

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
