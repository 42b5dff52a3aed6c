"""Use a trace again for as long as all that it read still holds."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from jaxcompat._adapters.traces.running_traces import current_trace
from jaxcompat._adapters.traces.trace_caches import cache_epoch, explains_misses
from jaxcompat._adapters.traces.trace_to_jaxpr import AxisNames
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._errors import JaxCompatError
from jaxcompat._graph.kinds import Opaque
from jaxcompat._state.cache_tag import untagged_settings
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame, thread
from jaxcompat._state.static_values import identity_key
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.explain import History, Record
from jaxcompat._tracing.outputs import returned_state
from jaxcompat._tracing.program import Program, Trace
from jaxcompat._tracing.reruns import do_the_same, refuse_repeats, settled
from jaxcompat._tracing.trace import Peek, note_use, trace
from jaxcompat._tracing.weak_cache import WeakCache, watch

MOST_TRACES = 32  # For one signature of one function, and again for each model.
MOST_KEYS = 2048  # Signatures in one cache.

_MAY_RETURN_MODELS = ("jit", "eval_shape", "lower")


class _Kept:
    """Holds a trace until it expires, however many shelves it is on."""

    def __init__(self, trace: Trace, referents: list[object]) -> None:
        self.trace: Trace | None = trace
        this = weakref.ref(self)

        def drop(_: object = None) -> None:
            if (kept := this()) is not None and (trace := kept.trace) is not None:
                kept.trace = None
                trace.expire()

        self._watches = [watch(referent, drop) for referent in referents]
        trace.on_expiry.append(drop)


class _Shelf:
    """Traces, the latest to be used first."""

    def __init__(self) -> None:
        self.kept: list[_Kept] = []
        self.latest: Record | None = None
        self.is_erratic = False  # Whether a package's bookkeeping has made a difference.

    def put_first(self, first: _Kept) -> None:
        others = (kept for kept in self.kept if kept is not first and kept.trace is not None)
        self.kept = [first, *others][:MOST_TRACES]


class ProgramCache(Opaque):
    """Traces by function, arguments and JAX's settings, and then by their guards.

    What a function reads is known only once it has been traced, so it cannot be part of the key.
    Each key has a shelf of the latest traces, which any model may use. Each model has one too, for
    as long as it lives, so that the traces of many models do not push each other out.
    """

    def __init__(self) -> None:
        self._shelves: WeakCache[_Shelf] = WeakCache()
        self._own_shelves: WeakCache[_Shelf] = WeakCache()
        self._histories: WeakCache[History] = WeakCache()

    def __deepcopy__(self, memo: object) -> ProgramCache:
        return ProgramCache()

    def program(
        self,
        fun: Callable[..., Any],
        call: Arguments,
        traced_for: str,
        *,
        assume: Mapping[Cell, Any] | None = None,
        abstracted_axes: AxisNames | None = None,
    ) -> Program:
        """The program for this call, if the cells in `assume` had those values."""
        level, assumed = thread.top, assume or {}

        def peek(cell: Cell) -> Any:
            return assumed[cell] if cell in assumed else level.peek(cell)

        function, owners = _function_and_owners(fun, call)
        settings = untagged_settings()
        key = id(function), function is fun, call.key, settings, abstracted_axes is None
        shelves = [_entry(self._shelves, key, _Shelf, [function, cache_epoch()])]
        if owners:
            own_key, referents = (id(shelves[0]), *map(id, owners)), [shelves[0], *owners]
            shelves.append(_entry(self._own_shelves, own_key, _Shelf, referents))
        kept, program = _find(shelves, fun, call, peek)
        run = functools.partial(trace, fun, call, traced_for, peek, abstracted_axes)
        if program is not None and (edit := program.trace.bookkeeping) is not None:
            # A package changed a counter or a cache of its own. See whether that matters.
            again, _ = run()
            if again.trace.doubt is None and do_the_same(program, again):
                program.trace.bookkeeping = None
            else:
                program.trace.expire()
                refuse_repeats(fun, edit, traced_for, [])
                kept, program, shelves[0].is_erratic = None, again, True
                again.trace.is_reusable = False
        elif program is None:
            self._shelves.trim(MOST_KEYS)
            history = _entry(self._histories, id(function), History, [function])
            if explains_misses():
                history.explain(shelves[0].latest, fun, call, traced_for, peek)
            history.mind_speed(shelves[0].latest, fun, call, owners)
            program, referents = settled(run, fun, traced_for)
            if shelves[0].is_erratic and (edit := program.trace.bookkeeping) is not None:
                program.trace.distrust(f"it depends on {edit.path}, which it also changes")
            shelves[0].latest = history.latest = Record(call, program, settings, owners)
            kept = _keep(program, referents)
        if kept is not None:
            for shelf in shelves:
                shelf.put_first(kept)
        if program.new_models is not None and traced_for not in _MAY_RETURN_MODELS:
            raise returned_state(fun, program.new_models.label)
        note_use(program)
        return program

    def clear(self) -> None:
        for shelf in (*self._shelves.values(), *self._own_shelves.values()):
            for kept in shelf.kept:
                if (trace := kept.trace) is not None:
                    trace.expire_with_nested()


def _function_and_owners(fun: object, call: Arguments) -> tuple[object, list[object]]:
    """Each `model.step` is a new object. What lasts is its function, and the model."""
    objects: list[object] = []
    for root in (fun, *call.roots):
        identity_key(root, objects)
    function = objects[0]
    return function, [x for x in objects if x is not function and type(x).__weakrefoffset__]


def _entry(cache: WeakCache[Any], key: Hashable, make: Any, referents: list[object]) -> Any:
    for value in cache.get(key):
        return value
    cache.add(key, value := make(), referents)
    return value


def _find(
    shelves: list[_Shelf], fun: object, call: Arguments, peek: Peek
) -> tuple[_Kept | None, Program | None]:
    for kept in dict.fromkeys(kept for shelf in reversed(shelves) for kept in shelf.kept):
        trace = kept.trace
        if trace is not None and (cells := trace.guard.cells(fun, call.roots)) is not None:
            program = trace.program(cells)
            try:
                if program.misfit(peek) is None:
                    return kept, program
            except JaxCompatError:  # A new trace reports it, if it still touches that state.
                continue
    return None, None


def _keep(program: Program, referents: list[object]) -> _Kept | None:
    level, trace = thread.top, program.trace
    for cell, (tree, _) in (*program.before.items(), *program.peeked.items()):
        referents += tree.unflatten([]).referents if cell.is_static else ()
    if trace.is_reusable and all(referent is not None for referent in referents):
        if not closes_over_tracer(program):
            return _Kept(trace, referents)
        if isinstance(level, Frame) and level.began_under == current_trace():
            level.on_exit.append(trace.expire)  # Its tracers live as long as this frame.
            return _Kept(trace, referents)
    trace.is_reusable = False
    return None


def closes_over_tracer(program: Program) -> bool:
    return any(isinstance(const, Tracer) for const in program.jaxpr.consts)
