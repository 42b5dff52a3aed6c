"""Trace a stateful function, once, to a pure program. Every staged transform is built on this."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import jax
from jax.tree_util import tree_flatten

from jaxcompat._adapters.core.trace_to_jaxpr import AxisNames, describe
from jaxcompat._adapters.core.trace_with_inputs import NewInput, trace_with_new_inputs
from jaxcompat._adapters.core.types import eval_jaxpr
from jaxcompat._adapters.engine.avals import aval_or_none, shape_of
from jaxcompat._adapters.engine.leak_check import no_false_leaks
from jaxcompat._adapters.engine.nested_jit import stage_jit
from jaxcompat._adapters.util import tracebacks
from jaxcompat._errors import InvalidTypeError
from jaxcompat._state import salt
from jaxcompat._state.arrays import leaf_avals
from jaxcompat._state.cell import PACKAGE, Cell
from jaxcompat._state.frames import Frame, Slot, thread
from jaxcompat._state.walking import Holder
from jaxcompat._tracing.arguments import Arguments, name_of

ValueType = tuple[Any, list[Any]]
"""A value's tree structure and the types of its leaves."""


def type_of(cell: Cell, value: Any) -> ValueType:
    leaves, tree = tree_flatten(value)
    return tree, leaf_avals(cell, leaves)


class Program:
    """A jaxpr from (arguments, every state) to (outputs, every state), and how to call it."""

    jaxpr: Any
    out_tree: Any
    before: dict[Cell, ValueType]  # Each cell that was touched, in order of first touch.
    written: dict[Cell, Any]  # The structure of each new value.
    split: frozenset[Cell]  # The keys that were only advanced.

    def fits(self, peek: Callable[[Cell], Any]) -> bool:
        """Whether the states have the types, and StaticStates the values, that were traced."""
        return self.misfit(peek) is None

    def misfit(self, peek: Callable[[Cell], Any]) -> Cell | None:
        return next((c for c, then in self.before.items() if type_of(c, peek(c)) != then), None)

    def apply(
        self, values: Mapping[Cell, Any], arrays: Sequence[Any], jit_name: str | None = None
    ) -> tuple[dict[Cell, Any], Any]:
        """Run the program. Returns the new values of the written states, and the output.

        With a `jit_name` it is staged as one jit equation, and not equation by equation.
        """
        inputs = list(arrays)
        for cell in self.before:
            inputs += tree_flatten(values[cell])[0]
        with no_false_leaks(self.jaxpr.effects):
            if jit_name is not None:
                return self._unflatten(stage_jit(self.jaxpr, jit_name, inputs))
            return self._unflatten(eval_jaxpr(self.jaxpr.jaxpr, self.jaxpr.consts, *inputs))

    def result_avals(self) -> tuple[dict[Cell, Any], Any]:
        """The types of what `apply` returns."""
        return self._unflatten(self.jaxpr.out_avals)

    def out_shape(self) -> Any:
        count = self.out_tree.num_leaves
        return self.out_tree.unflatten(map(shape_of, self._own(self.jaxpr.out_avals)[:count]))

    def _own(self, results: Sequence[Any]) -> Sequence[Any]:
        """The results without the sizes that abstracted axes put before them."""
        trees: list[Any] = [self.written.get(cell, tree) for cell, (tree, _) in self.before.items()]
        return results[len(results) - sum(t.num_leaves for t in [self.out_tree, *trees]) :]

    def _unflatten(self, results: Sequence[Any]) -> tuple[dict[Cell, Any], Any]:
        start = self.out_tree.num_leaves
        out, new = self.out_tree.unflatten(results[:start]), {}
        for cell, (tree, _) in self.before.items():
            if cell in self.written:
                tree = self.written[cell]
                new[cell] = tree.unflatten(results[start : start + tree.num_leaves])
            start += tree.num_leaves
        return new, out


class _TracingFrame(Frame):
    """Gives each State new inputs of the jaxpr when it is first touched."""

    def __init__(self, new_input: NewInput, peek: Callable[[Cell], Any]) -> None:
        super().__init__()
        self.tracing = self
        self.before: dict[Cell, ValueType] = {}
        self._new_input = new_input
        self._peek_outside = peek

    def first_slot(self, cell: Cell) -> Slot:
        tree, avals = self.before[cell] = type_of(cell, self._peek_outside(cell))
        return Slot(list(map(self._new_input, avals)), tree)


def refuse_returned_states(fun: object, out: Any) -> None:
    for leaf in tree_flatten(out, inspect.isgenerator)[0]:
        if isinstance(leaf, Holder):
            raise InvalidTypeError(
                f"{name_of(fun)} returned {leaf._cell.label}, and a transformed function cannot "
                "return a State. Return its .value, or make the State outside the function."
            )


def flatten_output(fun: object, out: Any) -> tuple[list[Any], Any]:
    leaves, tree = tree_flatten(out, inspect.isgenerator)
    for leaf in leaves:
        if aval_or_none(leaf) is None:
            refuse_returned_states(fun, out)
            raise InvalidTypeError(
                f"{name_of(fun)} returned a value of type {type(leaf).__name__}, which is not an "
                "array. Return a pytree of arrays; models and States are updated in place."
            )
    return leaves, tree


_NEEDED_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


def _mention_states(error: Exception, frame: Frame) -> None:
    """JAX can blame an argument for such an error, but knows nothing of States."""
    if labels := [repr(cell.label) for cell in frame.slots if not cell.is_static]:
        error.args = (
            f"{error.args[0]}\nStates are traced too. The latest to be first used here: "
            f"{', '.join(labels[-3:])}. For Python control flow, hold the value in a StaticState.",
        )


@functools.cache
def _hide_our_frames() -> None:
    """At the first trace, because importing jaxcompat changes nothing in JAX."""
    if tracebacks.CAN_HIDE_FRAMES:
        tracebacks.register_exclusion(PACKAGE)


def trace(
    fun: Callable[..., Any],
    call: Arguments,
    traced_for: str,
    peek: Callable[[Cell], Any],
    abstracted_axes: AxisNames | None = None,
) -> Program:
    """Run `fun` on tracers. `peek` gives the values whose types the states are to have."""
    _hide_our_frames()
    program = Program()

    def flat(new_input: NewInput, arrays: Sequence[Any]) -> list[Any]:
        def body(frame: _TracingFrame) -> list[Any]:
            args, kwargs = call.whole(arrays)
            try:
                out = fun(*args, **kwargs)
            except _NEEDED_A_VALUE as error:
                _mention_states(error, frame)
                raise
            results, program.out_tree = flatten_output(fun, out)
            written = frame.finish()
            program.before, program.written = frame.before, {}
            program.split = frozenset(c for c, slot in written.items() if slot.is_only_split())
            for cell, slot in frame.slots.items():
                leaves = slot.leaves
                if cell in written:
                    leaves, tree = tree_flatten(slot.value)
                    if not (cell.is_static and tree == slot.tree):  # Set, and then set back.
                        program.written[cell] = tree
                results += leaves
            return results

        results: list[Any] = _TracingFrame(new_input, peek).run(body)
        return results

    info = describe(traced_for, fun, *call.traced(call.arrays))
    with salt.scope() if thread.top.tracing is None else nullcontext():
        program.jaxpr = trace_with_new_inputs(flat, call.avals, info, abstracted_axes)
    return program
