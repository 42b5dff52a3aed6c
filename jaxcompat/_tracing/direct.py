"""Carry States through a transform that runs its function directly, as `grad` and `vmap` do."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from jax.tree_util import tree_leaves

from jaxcompat._adapters.traces.running_traces import (
    is_of_current_trace,
    transform_of,
    watch_transform,
)
from jaxcompat._adapters.traces.tracer_layers import primal_of
from jaxcompat._state.arrays import as_arrays
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame
from jaxcompat._state.in_place import Edits
from jaxcompat._state.order import Order, arrange, order_of
from jaxcompat._state.write_back import WriteBack
from jaxcompat._tracing import new_models
from jaxcompat._tracing.listed import Listed
from jaxcompat._tracing.lost_values import lost, replace_tracers
from jaxcompat._tracing.outputs import refuse_reachable, refuse_returned_states
from jaxcompat._tracing.trace import tracing_frame


class Writes:
    """Which cells a function wrote. Their values travel apart, through JAX, as outputs."""

    def __init__(self, listed: Iterable[Listed] = (), *, may_return_models: bool = False) -> None:
        self.cells: list[Cell] = []
        self.split: set[Cell] = set()
        self.edited: dict[Cell, Edits] = {}
        self.touched: list[Cell] = []
        self.read_backward: set[Cell] = set()
        self.out_order: Order | None = None
        self._orders: list[Order | None] = []
        self._listed, self._may_return_models = listed, may_return_models
        self._new_models: new_models.NewModels | None = None
        self._roots: list[object] = []
        self._transform: Callable[[], object] = lambda: None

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
            arguments = [*args, *kwargs.values()]
            used = dict.fromkeys(cell for cell in frame.slots if cell not in frame.unused)
            for listed in self._listed:
                listed.check(used, arguments, frame.parent)
            self._pass_on_temporaries(frame, [fun, *arguments])
            self.read_backward, self.touched = frame.read_backward, list(frame.slots)
            self.cells = list(written)
            self.split = {cell for cell, slot in written.items() if slot.is_only_split()}
            self.edited = {cell: edits for cell, slot in written.items() if (edits := slot.edits())}
            values = [slot.value for slot in written.values()]
            self.out_order, self._orders = order_of(out), list(map(order_of, values))
            return out, values

        result: tuple[Any, list[Any]] = frame.run(body)
        return result

    def _pass_on_temporaries(self, frame: Frame, roots: list[object]) -> None:
        """JAX may still hold the States that the function made, as in a rule that it runs later."""
        made = frame.made.keys() - (self._new_models.cells if self._new_models else ())
        survivors = [cell for cell in made if cell.owner() is not None]
        refuse_reachable(survivors, roots)
        if (tracing := tracing_frame()) is not None:
            tracing.temporaries += survivors
        for cell in survivors:  # One whose value ends with this transform is unusable from now on.
            value = frame.made[cell].value
            if not any(map(is_of_current_trace, tree_leaves(value))):
                frame.parent.adopt(cell, value)

    def watch(self, *roots: object) -> None:
        """Call it under JAX's transform, which may leave tracers in what `roots` reach."""
        self._transform, self._roots = watch_transform(), list(roots)

    def commit(self, values: Sequence[Any]) -> None:
        self._clear_tracers()
        write_back = WriteBack(self.cells, self.split, self.edited, self.touched)
        write_back.check()
        write_back.write(list(map(arrange, values, self._orders)))

    def _clear_tracers(self) -> None:
        """A derivative's tracer gives way to its value. Any other has none that we could give."""
        roots, self._roots = self._roots, []
        if (transform := self._transform()) is None:  # So none of its tracers is left.
            return

        def change(place: str, tracer: Any) -> Any:
            if transform_of(tracer) is not transform:
                return tracer
            return lost(place, tracer) if (primal := primal_of(tracer)) is None else primal

        replace_tracers(roots, change)

    def finished(self, out: Any) -> Any:
        """The output as JAX gave it back, in its order, and with the models that it returned."""
        out = arrange(out, self.out_order)
        return out if self._new_models is None else self._new_models.fill(out)


def transaction(fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Stands in for a staged transform under `jax.disable_jit()`: real values, the same laws."""
    return transact(Writes(), fun, args, kwargs)


def transact(
    writes: Writes, fun: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    out, values = writes.collect(Frame(), {}, fun, args, kwargs)
    writes.commit(as_arrays(values))
    return writes.finished(as_arrays(out))
