"""Trace once for each signature."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Mapping
from types import MethodType
from typing import Any

from jaxcompat._adapters.core.trace_to_jaxpr import AxisNames
from jaxcompat._adapters.core.types import Tracer
from jaxcompat._adapters.engine.running_traces import current_trace, is_tracing, staging_trace
from jaxcompat._adapters.engine.trace_caches import cache_epoch, explains_misses
from jaxcompat._errors import JaxCompatError
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame, thread
from jaxcompat._state.salt import unsalted_settings
from jaxcompat._state.static_values import identity_key
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.custom_rules import ORDERS, same_jaxprs
from jaxcompat._tracing.explain import Signature, explain_miss
from jaxcompat._tracing.outputs import returned_state
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.trace import Peek, note_use, rule_tracer, trace
from jaxcompat._tracing.weak_cache import WeakCache

_MAY_RETURN_MODELS = ("jit", "eval_shape")
_OTHER_ARRANGEMENTS = 4  # How many programs are kept for a model that may change back.


class ProgramCache(WeakCache[Program]):
    """Programs by function, arguments and JAX's settings, and then by their states.

    Which states a function touches is known only once it has been traced, so they cannot be part
    of the key. Each program under a key is asked whether the function still reaches its states,
    and whether they still have the types that were traced.
    """

    def __init__(self, on_drop: Callable[[], None] | None = None) -> None:
        super().__init__(on_drop)
        self._latest: WeakCache[Signature] = WeakCache()  # By function, to explain the next miss.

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

        referents = list(call.referents)
        key = identity_key(fun, referents), call.key, unsalted_settings(), abstracted_axes is None
        program = known = self._find(key, peek)
        # Each `model.step` is a new object, which JAX traces anew. That is how a loop comes to see
        # a plain attribute that has changed.
        if program is None or (isinstance(fun, MethodType) and program.method() is not fun):
            if known is None and explains_misses():
                explain_miss(fun, call, traced_for, self._latest, peek)
            program = trace(fun, call, traced_for, peek, abstracted_axes)
            if known is not None and _can_stand_for(known, program, peek):
                program = known
            else:
                if known is not None:
                    known.expire()
                self._keep(key, program, referents)
            if isinstance(fun, MethodType):
                program.method = weakref.ref(fun)
            if explains_misses():
                Signature.remember(fun, call, program, self._latest)
        if program.new_models is not None and traced_for not in _MAY_RETURN_MODELS:
            raise returned_state(fun, program.new_models.label)
        note_use(program)
        return program

    def clear(self) -> None:
        for program in self.values():
            program.expire_with_nested()

    def _find(self, key: Hashable, peek: Peek) -> Program | None:
        rearranged = []
        for program in reversed(self.get(key)):
            if _fits(program, peek):
                if program.reach.holds():
                    return program
                rearranged.append(program)
        for program in rearranged[_OTHER_ARRANGEMENTS:]:
            program.expire()
        return None

    def _keep(self, key: Hashable, program: Program, referents: list[object]) -> None:
        level = thread.top
        referents = [*referents, cache_epoch(), *_referents_of(program)]
        if not program.is_reusable or any(referent is None for referent in referents):
            program.is_reusable = False
        elif not closes_over_tracer(program):
            program.on_expiry.append(self.add(key, program, referents))
        elif isinstance(level, Frame) and level.home == current_trace():
            # Its tracers live at least as long as this frame.
            program.on_expiry.append(self.add(key, program, referents))
            level.on_exit.append(program.expire)


def _referents_of(program: Program) -> list[object]:
    """Its States, and the objects in its StaticStates. None stands for a State that has gone."""
    referents: list[object] = []
    for cell, (tree, _) in (*program.before.items(), *program.peeked.items()):
        referents.append(cell.owner())
        if cell.is_static:
            referents += tree.unflatten([]).referents
    return referents


def closes_over_tracer(program: Program) -> bool:
    return any(isinstance(const, Tracer) for const in program.jaxpr.consts)


def _fits(program: Program, peek: Peek) -> bool:
    try:
        return program.misfit(peek) is None
    except JaxCompatError:  # A new trace reports it, if it still touches that state.
        return False


def _can_stand_for(old: Program, new: Program, peek: Peek) -> bool:
    """Whether `old`, which may have been compiled, does just what `new` does."""
    if staging_trace() is not None or not new.is_reusable:  # There is no compilation to save.
        return False
    outlines = [
        ([*p.before.items()], [*p.written.items()], p.peeked, p.split, p.out_tree)
        for p in (old, new)
    ]
    if outlines[0] != outlines[1] or old.outline != new.outline:
        return False
    orders = ORDERS if is_tracing() else 0
    return same_jaxprs(old.jaxpr, new.jaxpr, rule_tracer(peek), orders, for_good=False)
