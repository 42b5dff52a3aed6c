"""Run a stateful function once, on tracers, and make a program of it."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax

from jaxcompat._adapters.ir.python_in_jaxprs import functions_of, outermost_rules, python_in
from jaxcompat._adapters.ir.same_jaxpr import own_constants
from jaxcompat._adapters.traces.running_traces import usable_in_rules
from jaxcompat._adapters.traces.trace_to_jaxpr import AxisNames, describe
from jaxcompat._adapters.traces.trace_with_inputs import NewInput, trace_with_new_inputs
from jaxcompat._errors import JaxCompatError
from jaxcompat._graph import uses
from jaxcompat._graph.editing import restore
from jaxcompat._graph.facts import Facts
from jaxcompat._graph.guard import Guard
from jaxcompat._graph.held import pin_what_is_held, pin_what_is_known_by_identity, reach_little_code
from jaxcompat._graph.hidden import static_parts
from jaxcompat._graph.recorder import listeners, recording
from jaxcompat._graph.survey import Survey
from jaxcompat._graph.values import SMALL
from jaxcompat._state import cache_tag
from jaxcompat._state.arrays import ValueType, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame, Slot, thread
from jaxcompat._state.in_place import changed_containers, shared_container
from jaxcompat._state.order import LEAF, flatten
from jaxcompat._tracing import new_models, outputs, side_effects
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.custom_rules import RuleTracer, lift_rules, run_rules
from jaxcompat._tracing.program import Program, Trace
from jaxcompat._tracing.stack_room import one_more_level

_RULE = "a custom derivative"

Context = Callable[[], contextlib.AbstractContextManager[object]]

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
        self._shared_types: dict[Any, ValueType] = {}  # A large model has few that differ.
        self._new_input = new_input
        self._peek_outside = peek

    def first_slot(self, cell: Cell) -> Slot:
        value = self._peek_outside(cell)
        tree, avals = self.before[cell] = kept = _kept_type(cell, value)
        if tree is LEAF:
            self.before[cell] = self._shared_types.setdefault(avals[0], kept)
        elif tree.num_nodes > 1 and not cell.is_static:
            for survey in listeners():
                survey.add_constants(static_parts(tree.treedef))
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
        outer, inner = frame.program.trace, program.trace
        outer.nested.append(weakref.ref(inner))
        outer.rules += inner.rules
        outer.callbacks += inner.callbacks
    for survey in listeners():
        for code, namespace in program.trace.started:
            survey.code_starts(code, namespace)


def peek_type(cell: Cell) -> Any:
    """A value of the cell's type. The running trace depends on that type, and not on the value."""
    if (frame := tracing_frame()) is not None:
        frame.peeked.add(cell)
    return thread.top.peek(cell)


def trace(
    fun: Callable[..., Any],
    call: Arguments,
    traced_for: str,
    peek: Peek,
    abstracted_axes: AxisNames | None = None,
    context: Context = contextlib.nullcontext,
) -> tuple[Program, list[object]]:
    """The program with its guard, and the objects without which that guard cannot pass again.

    The function runs inside `context`.
    """
    with one_more_level(), Survey() as survey:
        survey.begin(fun, *call.by_position())
        survey.add_constants(static_parts(call.tree.treedef))
        with recording(survey):
            program, made = _run(fun, call, traced_for, peek, abstracted_axes, context)
            result = program.trace
            _include_python(program, survey, rule_tracer(peek), abstracted_axes is None)
        referents = _guard(program, survey, fun, call)
        _refuse_plain_aliases(program, survey, peek)
    own_constants(program.jaxpr, SMALL)
    if made:
        outputs.refuse_reachable(made, [fun, *call.roots])
        outputs.refuse_survivors(made, [*result.rules, *result.callbacks])
    return program, referents


def _refuse_plain_aliases(program: Program, survey: Survey, peek: Peek) -> None:
    """The function has edited a State's copy of a container, and has also read the real one."""
    for cell, edits in program.edited.items():
        for container in changed_containers(peek(cell), edits):
            if (node := survey.nodes.get(id(container))) and node.via and node.edges:
                raise shared_container(cell, node.via.path)


def _once(objects: list[object]) -> list[object]:
    return list({id(obj): obj for obj in objects}.values())


def _include_python(program: Program, survey: Survey, tracer: RuleTracer, can_lift: bool) -> None:
    """Callbacks run later, on the objects that they hold. So do rules, which also read values."""
    result, (rules, callbacks) = program.trace, python_in(program.jaxpr)
    known = set(map(id, result.rules))  # The traces inside this one have seen to these.
    result.rules = _once(result.rules + rules)
    result.callbacks = _once(result.callbacks + callbacks)
    if result.callbacks:
        pin_what_is_held(survey, result.callbacks)
    if not (result.rules and (held := pin_what_is_held(survey, result.rules))):
        return
    result.has_own_rules, is_little = True, reach_little_code(held)
    survey.include(held, assumed=is_little)
    if not is_little:  # Then the way to learn which of it runs is to run it.
        eqns = outermost_rules(program.jaxpr)
        run_rules([e for e in eqns if not known.issuperset(map(id, functions_of(e)))], tracer)
    if can_lift:
        lift_rules(program, tracer)


def _guard(
    program: Program, survey: Survey, fun: Callable[..., Any], call: Arguments
) -> list[object]:
    result = program.trace
    survey.end()
    pin_what_is_known_by_identity(survey)
    edited = side_effects.edited_nodes(survey)
    for node, now in edited.items():  # Another model must be given such attributes too.
        node.is_pinned |= side_effects.has_new_attributes(node, now)
    result.bookkeeping = side_effects.forget_bookkeeping(edited)
    side_effects.guard_what_is_set(survey, edited)
    touched = {**program.before, **program.peeked}
    facts = Facts(survey, fun, call.roots, touched)
    result.guard, result.started = Guard(facts), list(survey.started.values())
    lost = [cell for cell in touched if cell not in facts.states]
    program.number_cells([*facts.states, *lost])
    reached = {node: edited[node] for node in facts.nodes if node in edited} if edited else {}
    result.edit = side_effects.first_edit(survey, reached, facts.nodes)
    if (moved := call.rearranged(fun)) is not None:
        result.edit = side_effects.Edit(moved, is_rebinding=True, moves_states=True)
    if result.edit is not None:
        own = (node for node in reached if not node.is_internal)
        program.undo = [*(functools.partial(restore, x.obj, x.held) for x in own), *call.undo]
        result.distrust(f"it {result.edit.text}")
    elif lost:
        result.distrust(f"it finds {lost[0].label} in a way that cannot be checked")
    elif uses.THREADS in survey.facts and any(x.is_state for x in facts.nodes):
        result.distrust("it uses other threads, whose reads and writes of States are not traced")
    result.is_reusable &= program.new_models is None
    return facts.referents


def rule_tracer(peek: Peek) -> RuleTracer:
    def trace_rule(fun: Callable[..., Any], *args: Any) -> Program:
        return _run(fun, Arguments(args, {}), _RULE, peek)[0]

    return trace_rule


def _run(
    fun: Callable[..., Any],
    call: Arguments,
    traced_for: str,
    peek: Peek,
    abstracted_axes: AxisNames | None = None,
    context: Context = contextlib.nullcontext,
) -> tuple[Program, list[Cell]]:
    """The program without its guard, and the cells of the temporary States that it made."""
    program = Program(Trace())
    made: list[Cell] = []
    outer = tracing_frame()

    def noted_peek(cell: Cell) -> Any:
        if outer is not None:  # Even if this trace fails, the outer one may go on.
            outer.peeked.add(cell)
        return peek(cell)

    def body(arrays: Sequence[Any], frame: TracingFrame) -> list[Any]:
        if cache_tag.is_needed():
            cache_tag.turn_on()
        was_tagged = cache_tag.is_on()
        args, kwargs = call.whole(arrays)
        try:
            with context():
                out = fun(*args, **kwargs)
        except _NEEDED_A_VALUE as error:
            _mention_states(error, frame.slots)
            raise
        # Another thread may have left JAX a trace with a State in it, and we may have used it.
        program.trace.is_reusable = was_tagged or not cache_tag.began_elsewhere()
        out, program.new_models = new_models.pack(out, frame.made)
        results, program.trace.out_tree = outputs.flatten_output(fun, out)
        frame.temporaries += frame.made
        returned = program.new_models.cells if program.new_models else ()
        made.extend(cell for cell in frame.temporaries if cell not in returned)
        return results + _finish(program, frame)

    def flat(new_input: NewInput, arrays: Sequence[Any]) -> list[Any]:
        for_rule = lambda aval: usable_in_rules(new_input(aval))
        frame = TracingFrame(program, for_rule if traced_for == _RULE else new_input, noted_peek)
        results: list[Any] = frame.run(functools.partial(body, arrays))
        return results

    info = describe(traced_for, fun, *call.traced(call.arrays))
    program.trace.jaxpr = trace_with_new_inputs(flat, call.avals, info, abstracted_axes)
    return program, made


def _finish(program: Program, frame: TracingFrame) -> list[Any]:
    """Record what the frame saw. Returns the last leaves of each state."""
    written = frame.finish()
    program.edited = {c: edits for c, slot in written.items() if (edits := slot.edits())}
    program.before, program.peeked, program.written = frame.before, frame.peeked_types(), {}
    program.split = frozenset(cell for cell, slot in written.items() if slot.is_only_split())
    program.read_backward = frozenset(frame.read_backward & frame.before.keys())
    results = []
    for cell, slot in frame.slots.items():
        leaves = slot.leaves
        if cell in written:
            leaves, tree = flatten(slot.value)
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
