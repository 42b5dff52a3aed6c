"""The checked path of a jitted function: first calls, and calls under other transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jaxcompat._adapters.engine.jit_quirks import forget_failed_call
from jaxcompat._adapters.engine.leak_check import no_false_leaks
from jaxcompat._adapters.engine.running_traces import is_tracing, staging_trace
from jaxcompat._adapters.engine.trace_caches import jit_is_disabled
from jaxcompat._state import access
from jaxcompat._state.arrays import as_arrays
from jaxcompat._state.cell import assign
from jaxcompat._state.frames import thread
from jaxcompat._tracing.arguments import Arguments
from jaxcompat._tracing.direct import transaction
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.program_cache import ProgramCache, closes_over_tracer
from jaxcompat._tracing.weak_cache import WeakCache
from jaxcompat._transforms.jit.ahead_of_time import Lowered
from jaxcompat._transforms.jit.executable import Executable, JitOptions, Miss, layout_of
from jaxcompat._transforms.jit.routes import Routes


class Dispatcher:
    """A jitted function's caches."""

    def __init__(self, fun: Callable[..., Any], options: JitOptions) -> None:
        self._fun = fun
        self._options = options
        self.routes = Routes(options.static)
        self._programs = ProgramCache()
        self._executables: WeakCache[Executable] = WeakCache(on_drop=self.routes.clear)

    def call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call = Arguments(args, kwargs, self._options.static)
        if jit_is_disabled():
            args, kwargs = call.whole(as_arrays(call.arrays))
            return transaction(self._fun, *args, **kwargs)
        arrays, named = call.traced(call.arrays)
        at_top = thread.quiet and not is_tracing()
        for executable in self.routes.by_signature.get(call.key, ()) if at_top else ():
            if executable.guards_hold():
                try:
                    new, out = executable.run(access.read_all(executable.cells), *arrays, **named)
                except (Miss, TypeError):
                    forget_failed_call(executable.jitted)
                    break
                self.routes.learn(args, kwargs, call, executable)
                assign(executable.written, new)
                return out

        program = self._programs.program(self._fun, call, "jit")
        written = list(program.written)
        access.check_writable(written)
        current = {cell: access.read(cell) for cell in program.before}
        is_nested = staging_trace() is not None
        if is_nested and self._options.are_plain and not closes_over_tracer(program):
            by_cell, out = program.apply(current, call.arrays, self._options.name)
            new = list(by_cell.values())
        else:
            executable, is_kept = self._executable(program, call)
            if at_top and is_kept:
                self.routes.learn(args, kwargs, call, executable)
            values = [current[cell] for cell in executable.cells]
            with no_false_leaks(program.jaxpr.effects):
                new, out = executable.call_with(program, executable.run, values, *arrays, **named)
        access.write(written, new, program.split)
        return out

    def _executable(self, program: Program, call: Arguments) -> tuple[Executable, bool]:
        """The executable for a program, and whether it is in the cache."""
        options = self._options
        if thread.top is not thread.root or is_tracing():
            # The transform around this call may still need the old values, or may yet fail.
            options = options._replace(donate_states=False)
        owners = [cell.owner() for cell in program.before]
        if closes_over_tracer(program) or any(owner is None for owner in owners):
            return Executable(program, call, options), False
        key = call.fixed, call.arity, layout_of(program), options.donate_states
        for executable in self._executables.get(key):
            return executable, True
        executable = Executable(program, call, options)
        self._executables.add(key, executable, call.referents + owners)
        return executable, True

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Lower for these arguments, or their shapes. No State changes."""
        call = Arguments(args, kwargs, self._options.static)
        program = self._programs.program(self._fun, call, "jit")
        return Lowered(self.call, call, program, self._executable(program, call)[0])

    def clear_cache(self) -> None:
        self._programs.clear()
        self._executables.clear()
