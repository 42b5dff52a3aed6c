"""Compile a stateful function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    overload,
)

from jaxcompat._adapters.traces.running_traces import is_tracing
from jaxcompat._adapters.transforms.jit_quirks import check_jit_options
from jaxcompat._errors import InvalidValueError
from jaxcompat._state.cell import care_is_needed
from jaxcompat._state.frames import thread
from jaxcompat._tracing.arguments import Names, Numbers, check_function, name_of, select
from jaxcompat._tracing.wrappers import wrapping
from jaxcompat._transforms.jit.ahead_of_time import Lowered, Staged
from jaxcompat._transforms.jit.dispatcher import MISSES, Dispatcher, note_miss
from jaxcompat._transforms.jit.executable import JitOptions

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

_UNSPECIFIED: Any = object()


class Jitted(Protocol[P, R_co]):
    """What `jit` returns: the function, with the methods below. None of them changes a State.

    As in JAX, those of a jitted method are not bound, and take the model as their first argument.
    """

    __name__: str

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def lower(self, /, *args: object, **kwargs: object) -> Lowered:
        """Lower for these arguments, or for their shapes."""

    def trace(self, /, *args: object, **kwargs: object) -> Staged:
        """Trace for these arguments, or for their shapes. It needs JAX 0.4.30."""

    def eval_shape(self, /, *args: object, **kwargs: object) -> R_co:
        """The output, with a `jax.ShapeDtypeStruct` in the place of each array."""

    def clear_cache(self) -> None:
        """Drop its traces, and those of the transforms that it calls."""

    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(
        self: Jitted[Concatenate[Any, Q], R], instance: object, owner: type, /
    ) -> Jitted[Q, R]: ...


class _JaxOptions(TypedDict, total=False):
    in_shardings: object
    out_shardings: object
    keep_unused: bool
    device: object
    backend: str | None
    inline: object
    compiler_options: Mapping[str, object] | None


class _Options(_JaxOptions, total=False):
    static_argnums: Numbers
    static_argnames: Names
    donate_argnums: Numbers
    donate_argnames: Names
    donate_states: bool


def _jitted(fun: Callable[..., Any], options: JitOptions) -> Any:
    """A plain function, because Python calls and binds one faster than any object."""
    dispatcher = Dispatcher(fun, options)
    routes = dispatcher.routes

    @functools.wraps(fun, updated=())
    def jitted(*args: Any, **kwargs: Any) -> Any:
        # This is the whole cost of a warm call, so it is written out, with few calls.
        split, table, recent = routes.quick
        quiet = thread.quiet
        roots: Any
        candidates: Any
        try:
            if split is None:
                key, roots, arrays, named = None, (), args, kwargs
            else:
                key, roots, arrays, named = split(args, kwargs)
            # A model that has not been here before tries what served others lately.
            candidates = table[key] if key is None or key in table else recent[key[0]]
        except (LookupError, TypeError, ValueError):
            candidates = ()
        if (quiet or thread.is_at_top()) and not is_tracing():
            for executable in candidates:
                try:
                    cells = executable.check(fun, roots)
                except Exception:
                    continue
                try:
                    if quiet and not care_is_needed:
                        return executable.warm_call(cells, arrays, named)
                    return executable.careful_call(cells, arrays, named)
                except MISSES as error:
                    note_miss(executable, error)
                    break
        return dispatcher.call(args, kwargs)

    for name in ("lower", "trace", "eval_shape", "clear_cache"):
        setattr(jitted, name, getattr(dispatcher, name))
    return jitted


@overload
def jit(fun: Callable[P, R], **options: Unpack[_Options]) -> Jitted[P, R]: ...
@overload
def jit(**options: Unpack[_Options]) -> Callable[[Callable[P, R]], Jitted[P, R]]: ...
@wrapping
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
    """Like `jax.jit`, for a function that reads and writes States.

    States and models may be closed over or passed as arguments, and the function may return those
    that it makes. It is traced again when anything that it read has changed: the type of a State,
    a plain attribute, a global, or a function that it calls.

    Args:
        fun: The function, method or callable model. Without it the result is a decorator.
        static_argnums: Arguments that are Python values, by position. Each value is traced anew.
        static_argnames: The same, by name.
        donate_argnums: Arguments that give up their arrays, by position.
        donate_argnames: The same, by name.
        donate_states: Whether the States that a call writes give up their old arrays, to save
            memory. An array that anything else holds is kept.
        **options: The other options of `jax.jit`. In shardings, give None for a model.

    Returns:
        The compiled function.

    Raises:
        TypeError: If an argument is neither an array nor a model, and is not static.
        TraceContextError: If a State that the function made outlives it, and is not returned.

    Examples:
        >>> calls = jc.State(0)
        >>> @jc.jit
        ... def double(x):
        ...     calls.value += 1
        ...     return 2 * x
        >>> float(double(1.0) + double(2.0)), int(calls.value)
        (6.0, 2)
    """
    check_jit_options(options)
    if fun is _UNSPECIFIED:
        statics = {"static_argnums": static_argnums, "static_argnames": static_argnames}
        donations = {"donate_argnums": donate_argnums, "donate_argnames": donate_argnames}
        options |= {**statics, **donations, "donate_states": donate_states}
        return lambda fun: jit(fun, **options)
    check_function(fun, "jit")
    static = select(fun, "static", static_argnums, static_argnames)
    donated = select(fun, "donate", donate_argnums, donate_argnames)
    if both := {*static.numbers, *static.names} & {*donated.numbers, *donated.names}:
        raise InvalidValueError(f"An argument cannot be both static and donated: {both}.")
    return _jitted(fun, JitOptions(name_of(fun), static, donated, bool(donate_states), options))
