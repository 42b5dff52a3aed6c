"""The checked path of a jitted function: first calls, and calls under other transforms."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jaxcompat._adapters.traces.running_traces import is_tracing, staging_trace
from jaxcompat._adapters.traces.trace_caches import jit_is_disabled
from jaxcompat._adapters.transforms.jit_quirks import (
    check_can_trace,
    forget_failed_call,
    refuse_export,
)
from jaxcompat._adapters.transforms.nested_jit import can_stage_jit, stage_jit
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._state.arrays import as_arrays
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import Frame, thread
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.direct import Writes, transact
from jaxcompat._tracing.failures import awaited, came_from_callback
from jaxcompat._tracing.program import Program, rules_may_run
from jaxcompat._tracing.program_cache import ProgramCache, closes_over_tracer
from jaxcompat._transforms.compilation import Miss
from jaxcompat._transforms.jit.ahead_of_time import Lowered, Plan, Staged
from jaxcompat._transforms.jit.executable import Executable, JitOptions, OtherOrder
from jaxcompat._transforms.jit.routes import Routes


class Dispatcher:
    """A jitted function's caches."""

    def __init__(self, fun: Callable[..., Any], options: JitOptions) -> None:
        self._fun = fun
        self._options = options
        self.routes = Routes(options.static)
        self._programs = ProgramCache()

    @entry_point
    def call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call = Arguments(args, kwargs, self._options.static)
        if jit_is_disabled():
            writes = Writes(may_return_models=True)
            out = transact(writes, self._fun, *call.whole(as_arrays(call.arrays)))
            call.rearranged(self._fun)
            return out
        program = self._programs.program(self._fun, call, "jit")
        is_nested = staging_trace() is not None and self._options.are_plain
        if is_nested and not closes_over_tracer(program) and can_stage_jit():
            run: Callable[..., Any] = self._stage
        else:
            run = functools.partial(self._run, args, kwargs)
        return program.with_models(program.write_back.around(lambda x: run(program, call, x)))

    def _stage(self, program: Program, call: Arguments, values: dict[Cell, Any]) -> Any:
        """Add the call to the jaxpr that is being built."""
        as_jit = functools.partial(stage_jit, self._options.name)
        with rules_may_run([program]):
            new, out = program.apply(values, call.arrays, as_jit)
        return list(new.values()), out

    def _run(
        self,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        program: Program,
        call: Arguments,
        values: dict[Cell, Any],
    ) -> Any:
        executable = self._executable(program, call, is_tracing())
        at_top = thread.is_at_top() and not is_tracing()
        is_trusted = program.trace.is_reusable and program.trace.bookkeeping is None
        if at_top and is_trusted and not closes_over_tracer(program):
            self.routes.learn(self._fun, args, kwargs, call, program.trace, executable)
        run = functools.partial(executable.call_with, program, awaited(executable.run, [program]))
        try:
            return executable.checked_call(run, program, call, values)
        except FloatingPointError:
            if at_top:
                self._find_nan(call)
            raise

    def _find_nan(self, call: Arguments) -> None:
        """Under `jax.debug_nans`, run the Python itself, so that the error has the user's line."""
        try:
            with jax.disable_jit():
                args, kwargs = call.whole(as_arrays(call.arrays))
                Writes(may_return_models=True).collect(Frame(), {}, self._fun, args, kwargs)
        except FloatingPointError as error:
            raise error from None

    def _executable(self, program: Program, call: Arguments, is_transformed: bool) -> Executable:
        options = self._options
        if thread.top is not thread.root or is_tracing():
            # The transform around this call may still need the old values, or may yet fail.
            options = options._replace(donate_states=False)
        key = options.donate_states, is_transformed
        if key not in program.trace.executables:
            program.trace.executables[key] = Executable(
                self._fun, program, call, options, is_transformed
            )
        executable: Executable = program.trace.executables[key]
        return executable

    @entry_point
    def trace(self, /, *args: Any, **kwargs: Any) -> Staged:
        check_can_trace()
        return Staged(self._plan(args, kwargs, is_transformed=True))  # Its jaxpr may be.

    @entry_point
    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        refuse_export(kwargs)
        plan = self._plan(args, kwargs, is_tracing())
        return Lowered(plan, plan.stage("lower"))

    def _plan(self, args: Sequence[Any], kwargs: dict[str, Any], is_transformed: bool) -> Plan:
        call = Arguments(args, kwargs, self._options.static)
        program = self._programs.program(self._fun, call, "lower")
        return Plan(
            self._fun, self.call, call, program, self._executable(program, call, is_transformed)
        )

    @entry_point
    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        call = Arguments(args, kwargs, self._options.static)
        program = self._programs.program(self._fun, call, "jit")
        return program.with_models(program.out_shape())

    def clear_cache(self) -> None:
        self._programs.clear()


MISSES = (Miss, TypeError, OverflowError, FloatingPointError)
"""What a warm call may raise where the checked path has an answer, or a better error."""


def note_miss(executable: Executable, error: BaseException) -> None:
    """Raise the error again if the call got as far as running: it must not run twice."""
    if came_from_callback(error):
        raise error
    if type(error) is not OtherOrder:
        forget_failed_call(executable.compilation.jitted)
