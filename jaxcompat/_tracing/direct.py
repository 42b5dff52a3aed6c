"""Carry States through a transform that runs its function directly, as `grad` and `vmap` do."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from jaxcompat._state import access
from jaxcompat._state.arrays import as_arrays
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame
from jaxcompat._tracing import new_models
from jaxcompat._tracing.aliases import warn_of_aliases
from jaxcompat._tracing.outputs import refuse_reachable, refuse_returned_states
from jaxcompat._tracing.trace import tracing_frame


class Writes:
    """Which cells a function wrote. Their values travel apart, through JAX, as outputs."""

    def __init__(self, *, may_return_models: bool = False) -> None:
        self.cells: list[Cell] = []
        self.split: set[Cell] = set()
        self.read_backward: set[Cell] = set()
        self._may_return_models = may_return_models
        self._new_models: new_models.NewModels | None = None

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
            if self._may_return_models:
                out, self._new_models = new_models.pack(out, frame.made)
            refuse_returned_states(fun, out)
            written = frame.finish()
            warn_of_aliases(written, frame.slots)
            made = frame.made.keys() - (self._new_models.cells if self._new_models else ())
            if survivors := [cell for cell in made if cell.owner() is not None]:
                refuse_reachable(survivors, [fun, *args, *kwargs.values()])
                # The rest may be held by JAX, for now. Any use of one after this is an error.
                if (tracing := tracing_frame()) is not None:
                    tracing.temporaries += survivors
            self.read_backward = frame.read_backward
            self.cells = list(written)
            self.split = {cell for cell, slot in written.items() if slot.is_only_split()}
            return out, [slot.value for slot in written.values()]

        result: tuple[Any, list[Any]] = frame.run(body)
        return result

    def commit(self, values: Sequence[Any]) -> None:
        access.write(self.cells, values, self.split)

    def with_models(self, out: Any) -> Any:
        """The output, with the models that the function made and returned."""
        return out if self._new_models is None else self._new_models.fill(out)


def transaction(fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Stands in for a staged transform under `jax.disable_jit()`: real values, the same laws."""
    return transact(Writes(), fun, args, kwargs)


def transact(
    writes: Writes, fun: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    out, values = writes.collect(Frame(), {}, fun, args, kwargs)
    writes.commit(as_arrays(values))
    return writes.with_models(as_arrays(out))
