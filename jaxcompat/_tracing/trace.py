"""Run a stateful function once, on tracers, and make a program of it."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
from jax.tree_util import tree_flatten

from jaxcompat._adapters.core.trace_to_jaxpr import AxisNames, describe
from jaxcompat._adapters.core.trace_with_inputs import NewInput, trace_with_new_inputs
from jaxcompat._adapters.engine.python_in_jaxprs import every_equation, functions_of
from jaxcompat._adapters.engine.running_traces import usable_in_rules
from jaxcompat._errors import JaxCompatError
from jaxcompat._state import salt
from jaxcompat._state.arrays import ValueType, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame, Slot, thread
from jaxcompat._state.static_values import identity_key
from jaxcompat._tracing import new_models, outputs
from jaxcompat._tracing.aliases import warn_of_aliases
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.custom_rules import Trace, lift_rules
from jaxcompat._tracing.object_graph import ObjectGraph
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.reach import Reach

_RULE = "a custom derivative"

Peek = Callable[[Cell], Any]
"""Gives the value whose type a state is to have."""


class TracingFrame(Frame):
    """Gives each State new inputs of the jaxpr when it is first touched."""

    def __init__(self, program: Program, new_input: NewInput, peek: Peek) -> None:
        super().__init__()
        self.tracing = self
        self.program = program
        self.before: dict[Cell, ValueType] = {}
        self.peeked: set[Cell] = set()
        self.temporaries: list[Cell] = []  # Its own, and those of the frames that ran above it.
        self._new_input = new_input
        self._peek_outside = peek

    def first_slot(self, cell: Cell) -> Slot:
        value = self._peek_outside(cell)
        tree, avals = self.before[cell] = _kept_type(cell, value)
        return Slot(list(map(self._new_input, avals)), tree)

    def peeked_types(self) -> dict[Cell, ValueType]:
        types = {}
        for cell in self.peeked - self.before.keys() - set(self.temporaries):
            with contextlib.suppress(JaxCompatError):  # The function must have caught this.
                types[cell] = _kept_type(cell, self._peek_outside(cell))
        return types


def _kept_type(cell: Cell, value: Any) -> ValueType:
    return type_of(cell, value.weak() if cell.is_static else value)


def tracing_frame() -> TracingFrame | None:
    frame = thread.top.tracing
    return frame if isinstance(frame, TracingFrame) else None


def note_use(program: Program) -> None:
    """The trace that is running, if there is one, now depends on all that `program` does."""
    thread.top.note_backward_reads(program.read_backward)
    if (frame := tracing_frame()) is not None:
        frame.peeked.update(program.before, program.peeked)
        frame.program.nested.append(weakref.ref(program))


def peek_type(cell: Cell) -> Any:
    """A value of the cell's type. The running trace depends on that type, and not on the value."""
    if (frame := tracing_frame()) is not None:
        frame.peeked.add(cell)
    return thread.top.peek(cell)


def roots_of(fun: object, call: Arguments) -> list[object]:
    roots = list(call.referents)
    identity_key(fun, roots)
    return roots


def trace(
    fun: Callable[..., Any],
    call: Arguments,
    traced_for: str,
    peek: Peek,
    abstracted_axes: AxisNames | None = None,
) -> Program:
    """The program, with the way from the function and its arguments to the States that it uses."""
    roots = roots_of(fun, call)
    before = ObjectGraph(roots)
    after = functools.cache(lambda: ObjectGraph(roots))
    program, made = _run(fun, call, traced_for, peek, abstracted_axes, before, after)
    if abstracted_axes is None:
        lift_rules(program, rule_tracer(peek))
    cells = {*program.before, *program.peeked}
    outputs.refuse_reachable(made, after())
    outputs.warn_of_forgotten_state(before, after())
    data = [obj for obj in call.objects.values() if any(obj is root for root in roots)]
    program.reach = Reach(before.search(cells), cells, data)
    if not after().search(cells).matches(before):
        # Calls would not repeat a swap of two layers, so such a function is traced each time.
        program.is_reusable &= Reach(after(), cells, data).signature == program.reach.signature
    outputs.refuse_survivors(
        made, lambda: [f for eqn in every_equation(program.jaxpr) for f in functions_of(eqn)]
    )
    return program


def rule_tracer(peek: Peek) -> Trace:
    def trace_rule(fun: Callable[..., Any], *args: Any) -> Program:
        return _run(fun, Arguments(args, {}), _RULE, peek)[0]

    return trace_rule


def _run(
    fun: Callable[..., Any],
    call: Arguments,
    traced_for: str,
    peek: Peek,
    abstracted_axes: AxisNames | None = None,
    before: ObjectGraph | None = None,
    after: Callable[[], ObjectGraph] = lambda: ObjectGraph(()),
) -> tuple[Program, list[Cell]]:
    """The program without its `reach`, and the cells of the States that the function made."""
    program, made = Program(), []
    outer = tracing_frame()

    def noted_peek(cell: Cell) -> Any:
        if outer is not None:  # Even if this trace fails, the outer one may go on.
            outer.peeked.add(cell)
        return peek(cell)

    def body(arrays: Sequence[Any], frame: TracingFrame) -> list[Any]:
        if salt.is_needed():
            salt.turn_on()
        was_salted = salt.is_on()
        args, kwargs = call.whole(arrays)
        try:
            out = fun(*args, **kwargs)
        except _NEEDED_A_VALUE as error:
            _mention_states(error, frame.slots)
            raise
        # Another thread may have left JAX a trace with a State in it, and we may have used it.
        program.is_reusable = was_salted or not salt.began_elsewhere()
        out, program.new_models = new_models.pack(out, frame.made, after)
        results, program.out_tree = outputs.flatten_output(fun, out)
        frame.temporaries += frame.made
        made.extend(frame.temporaries)
        return results + _finish(program, frame, before.states if before else ())

    def flat(new_input: NewInput, arrays: Sequence[Any]) -> list[Any]:
        for_rule = lambda aval: usable_in_rules(new_input(aval))
        frame = TracingFrame(program, for_rule if traced_for == _RULE else new_input, noted_peek)
        results: list[Any] = frame.run(functools.partial(body, arrays))
        return results

    info = describe(traced_for, fun, *call.traced(call.arrays))
    program.jaxpr = trace_with_new_inputs(flat, call.avals, info, abstracted_axes)
    return program, made


def _finish(program: Program, frame: TracingFrame, reachable: Iterable[Cell]) -> list[Any]:
    """Record what the frame saw. Returns the last leaves of each state."""
    written = frame.finish()
    warn_of_aliases(written, [*frame.slots, *reachable])
    program.before, program.peeked, program.written = frame.before, frame.peeked_types(), {}
    program.split = frozenset(cell for cell, slot in written.items() if slot.is_only_split())
    program.read_backward = frozenset(frame.read_backward & frame.before.keys())
    results = []
    for cell, slot in frame.slots.items():
        leaves = slot.leaves
        if cell in written:
            leaves, tree = tree_flatten(slot.value)
            if not (cell.is_static and tree == slot.tree):  # Set, and then set back.
                program.written[cell] = tree
        results += leaves
    return results


_NEEDED_A_VALUE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


def _mention_states(error: Exception, cells: Iterable[Cell]) -> None:
    """JAX can blame an argument for such an error, but knows nothing of States."""
    if labels := [repr(cell.label) for cell in cells if not cell.is_static]:
        error.args = (
            f"{error.args[0]}\nStates are traced too. The latest to be first used here: "
            f"{', '.join(labels[-3:])}. For Python control flow, hold the value in a StaticState.",
        )
