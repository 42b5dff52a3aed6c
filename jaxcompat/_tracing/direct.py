"""Carry States through a transform that runs its function directly, as `grad` and `vmap` do."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxcompat._state import access
from jaxcompat._state.arrays import as_arrays
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame
from jaxcompat._tracing.program import refuse_returned_states


class Writes:
    """Which cells a function wrote. Their values travel apart, through JAX, as outputs."""

    def __init__(self) -> None:
        self.cells: list[Cell] = []
        self.split: set[Cell] = set()

    def collect(
        self,
        frame: Frame,
        presets: Mapping[Cell, Any],
        fun: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> tuple[Any, list[Any]]:
        """Call `fun` under `frame`. Returns its output and the value for each of `cells`."""

        def body(frame: Frame) -> tuple[Any, list[Any]]:
            for cell, value in presets.items():
                frame.preset(cell, value)
            out = fun(*args, **kwargs)
            refuse_returned_states(fun, out)
            written = frame.finish()
            self.cells = list(written)
            self.split = {cell for cell, slot in written.items() if slot.is_only_split()}
            return out, [slot.value for slot in written.values()]

        result: tuple[Any, list[Any]] = frame.run(body)
        return result

    def commit(self, values: Sequence[Any]) -> None:
        access.write(self.cells, values, self.split)


def transaction(fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Stands in for a staged transform under `jax.disable_jit()`: real values, the same laws."""
    writes = Writes()
    out, values = writes.collect(Frame(), {}, fun, args, kwargs)
    writes.commit(as_arrays(values))
    return as_arrays(out)
