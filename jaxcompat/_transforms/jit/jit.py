"""Compile a stateful function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, overload

from jaxcompat._adapters.engine.jit_quirks import check_jit_options, forget_failed_call
from jaxcompat._adapters.engine.running_traces import is_tracing
from jaxcompat._errors import InvalidValueError
from jaxcompat._state.cell import assign
from jaxcompat._state.frames import thread
from jaxcompat._tracing.arguments import Names, Numbers, check_function, name_of, select
from jaxcompat._transforms.jit.ahead_of_time import Lowered
from jaxcompat._transforms.jit.dispatcher import Dispatcher
from jaxcompat._transforms.jit.executable import JitOptions, Miss

R = TypeVar("R", covariant=True)

_UNSPECIFIED: Any = object()


class Jitted(Protocol[R]):
    """What `jit` returns. As in JAX, a method's `lower` takes the model as its first argument."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> R: ...
    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered: ...
    def clear_cache(self) -> None: ...


def _jitted(fun: Callable[..., Any], options: JitOptions) -> Any:
    """A plain function, because Python calls and binds one faster than any object."""
    dispatcher = Dispatcher(fun, options)
    routes = dispatcher.routes

    @functools.wraps(fun, updated=())
    def jitted(*args: Any, **kwargs: Any) -> Any:
        # This is the whole cost of a warm call, so it is written out, with few calls.
        split, table, _ = routes.quick
        try:
            if split is None:
                key, arrays, named = None, args, kwargs
            else:
                key, arrays, named = split(args, kwargs)
            candidates = table[key] if thread.quiet and not is_tracing() else ()
        except (LookupError, TypeError):
            candidates = ()
        for executable in candidates:
            for cell, static in executable.guards:
                if cell.value.key != static:
                    break
            else:
                values = [cell.value for cell in executable.cells]
                try:
                    if named:
                        new, out = executable.run(values, *arrays, **named)
                    elif len(arrays) == 1:  # A call with * is measurably slower.
                        new, out = executable.run(values, arrays[0])
                    elif len(arrays) == 2:
                        new, out = executable.run(values, arrays[0], arrays[1])
                    else:
                        new, out = executable.run(values, *arrays)
                except (Miss, TypeError):  # For a TypeError, the checked path has a better one.
                    forget_failed_call(executable.jitted)
                    break
                try:
                    index = 0
                    for cell in executable.written:
                        cell.value = new[index]
                        index += 1  # noqa: SIM113
                except BaseException:  # An interrupt must not leave the write half done.
                    assign(executable.written, new)
                    raise
                return out
        return dispatcher.call(args, kwargs)

    vars(jitted).update(lower=dispatcher.lower, clear_cache=dispatcher.clear_cache)
    return jitted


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
        jit_options = JitOptions(name_of(fun), static, donated, bool(donate_states), options)
        jitted: Jitted[R] = _jitted(fun, jit_options)
        return jitted

    return decorate if fun is _UNSPECIFIED else decorate(fun)
