"""Trace once for each signature."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from jaxcompat._adapters.core.trace_to_jaxpr import AxisNames
from jaxcompat._adapters.core.types import Tracer
from jaxcompat._adapters.engine.running_traces import current_trace
from jaxcompat._adapters.engine.trace_caches import cache_epoch
from jaxcompat._errors import JaxCompatError
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame, thread
from jaxcompat._state.salt import unsalted_settings
from jaxcompat._state.static_values import identity_key
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.program import Program, trace
from jaxcompat._tracing.weak_cache import WeakCache


class ProgramCache(WeakCache[Program]):
    """Programs by function, arguments and JAX's settings, and then by the types of their states.

    Which states a function touches is known only once it has been traced, so they cannot be part
    of the key. Each program under a key is asked whether the states still fit it.
    """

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
        for program in self.get(key):
            if _fits(program, peek):
                return program
        program = trace(fun, call, traced_for, peek, abstracted_axes)
        referents += [cache_epoch(), *(cell.owner() for cell in program.before)]
        if all(referent is not None for referent in referents):
            self._keep(key, program, referents)
        return program

    def _keep(self, key: Hashable, program: Program, referents: list[object]) -> None:
        level = thread.top
        if not closes_over_tracer(program):
            self.add(key, program, referents)
        elif isinstance(level, Frame) and level.home == current_trace():
            # Its tracers live at least as long as this frame.
            level.on_exit.append(self.add(key, program, referents))


def closes_over_tracer(program: Program) -> bool:
    return any(isinstance(const, Tracer) for const in program.jaxpr.consts)


def _fits(program: Program, peek: Callable[[Cell], Any]) -> bool:
    try:
        return program.fits(peek)
    except JaxCompatError:  # A new trace reports it, if it still touches that state.
        return False
