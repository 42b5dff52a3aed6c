"""Compile a stateful function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar, overload

from jaxcompat._adapters.dispatch import check_jit_options
from jaxcompat._adapters.trace_caches import jit_is_disabled
from jaxcompat._adapters.trace_stack import is_tracing
from jaxcompat._errors import InvalidValueError
from jaxcompat._state import access
from jaxcompat._state.arguments import Call, Names, Numbers, check_function, name_of, select
from jaxcompat._state.cell import assign
from jaxcompat._state.frames import as_arrays, thread
from jaxcompat._state.keys import BoundFunction
from jaxcompat._state.program import Program
from jaxcompat._state.program_cache import ProgramCache, closes_over_tracer
from jaxcompat._state.weak_cache import WeakCache
from jaxcompat._transforms.ahead_of_time import Lowered
from jaxcompat._transforms.eager import transaction
from jaxcompat._transforms.executable import Executable, JitOptions, Miss, layout_of
from jaxcompat._transforms.routes import Routes

R = TypeVar("R")

_UNSPECIFIED: Any = object()


class Jitted(Generic[R]):
    """What `jit` returns."""

    def __init__(self, fun: Callable[..., R], options: JitOptions) -> None:
        functools.update_wrapper(self, fun, updated=())
        self._fun = fun
        self._options = options
        self._routes = Routes(options.static)
        self._programs = ProgramCache()
        self._executables: WeakCache[Executable] = WeakCache(on_drop=self._routes.clear)

    def __call__(self, /, *args: Any, **kwargs: Any) -> R:
        out: R
        if thread.quiet and not is_tracing():
            split, table, _ = self._routes.quick
            try:
                key, arrays, named = (None, args, kwargs) if split is None else split(args, kwargs)
                candidates = table[key]
            except (LookupError, TypeError):
                candidates = []
            # This loop is the whole cost of a warm call, so it calls no function of ours.
            for executable in candidates:
                for cell, static in executable.guards:
                    if cell.value.key != static:
                        break
                else:
                    written = executable.written
                    try:
                        new, out = executable.run(
                            [cell.value for cell in written],
                            [cell.value for cell in executable.read],
                            *arrays,
                            **named,
                        )
                    except (Miss, TypeError):  # The checked path has the better error.
                        break
                    assign(written, new)
                    return out
        out = self._checked_call(args, kwargs)
        return out

    def _checked_call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        call = Call(args, kwargs, self._options.static)
        if jit_is_disabled():
            args, kwargs = call.whole(as_arrays(call.arrays))
            return transaction(self._fun, *args, **kwargs)
        arrays, named = call.traced(call.arrays)
        at_top = thread.quiet and not is_tracing()
        for executable in self._routes.by_signature.get(call.key, ()) if at_top else ():
            if executable.guards_hold():
                values = access.read_all(executable.written), access.read_all(executable.read)
                try:
                    new, out = executable.run(*values, *arrays, **named)
                except (Miss, TypeError):
                    break
                self._routes.learn(args, kwargs, call, executable)
                assign(executable.written, new)
                return out
        program, executable, is_kept = self._prepare(call)
        if at_top and is_kept:
            self._routes.learn(args, kwargs, call, executable)
        access.check_writable(executable.written)
        current = {cell: access.read(cell) for cell in program.before}
        values = [current[c] for c in executable.written], [current[c] for c in executable.read]
        new, out = executable.call_with(program, executable.run, *values, *arrays, **named)
        access.write(executable.written, new, program.split)
        return out

    def _prepare(self, call: Call) -> tuple[Program, Executable, bool]:
        """The program for a call, its executable, and whether that is in the cache."""
        program = self._programs.program(self._fun, call, "jit")
        owners = [cell.owner() for cell in program.before]
        if closes_over_tracer(program) or any(owner is None for owner in owners):
            return program, Executable(program, call, self._options), False
        key = call.fixed, call.arity, layout_of(program), bool(program.jaxpr.effects)
        for executable in self._executables.get(key):
            return program, executable, True
        executable = Executable(program, call, self._options)
        self._executables.add(key, executable, call.referents + owners)
        return program, executable, True

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Lower for these arguments, or their shapes. No State changes."""
        call = Call(args, kwargs, self._options.static)
        program, executable, _ = self._prepare(call)
        return Lowered(self, call, program, executable)

    def clear_cache(self) -> None:
        self._programs.clear()
        self._executables.clear()

    def __repr__(self) -> str:
        return f"jaxcompat.jit({self._fun!r})"


class _Method(BoundFunction):
    func: Jitted[Any]

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        lowered: Lowered = self.func.lower(*self.args, *args, **kwargs)
        return lowered.bound_to(*self.args)

    def clear_cache(self) -> None:
        self.func.clear_cache()


@overload
def jit(fun: Callable[..., R], **options: Any) -> Jitted[R]: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., R]], Jitted[R]]: ...
def jit(
    fun: Any = _UNSPECIFIED,
    *,
    static_argnums: Numbers = None,
    static_argnames: Names = None,
    donate_argnums: Numbers = None,
    donate_argnames: Names = None,
    donate_states: bool = False,
    **options: Any,
) -> Any:
    """Like `jax.jit`, for a function that reads and writes States. It takes JAX's other options.

    States and models may be closed over or passed as arguments. With `donate_states`, the States
    that a call writes give up their old arrays, which must not be used again.
    """
    check_jit_options(options)

    def decorate(fun: Callable[..., R]) -> Jitted[R]:
        check_function(fun, "jit")
        static = select(fun, "static", static_argnums, static_argnames)
        donated = select(fun, "donate", donate_argnums, donate_argnames)
        if both := {*static.numbers, *static.names} & {*donated.numbers, *donated.names}:
            raise InvalidValueError(f"An argument cannot be both static and donated: {both}.")
        return Jitted(fun, JitOptions(name_of(fun), static, donated, bool(donate_states), options))

    return decorate if fun is _UNSPECIFIED else decorate(fun)
