"""A loop over a range of integers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxcompat._adapters.traces.trace_caches import jit_is_disabled
from jaxcompat._adapters.transforms.effectful_scan import scan_for
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._adapters.values.avals import aval_or_none, is_symbolic_size
from jaxcompat._adapters.values.types import Tracer, typeof
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state.arrays import as_arrays
from jaxcompat._tracing.arguments import check_function
from jaxcompat._tracing.direct import transaction
from jaxcompat._transforms.idle_lanes import in_active_lanes
from jaxcompat._transforms.loops.body import trace_body
from jaxcompat._transforms.loops.progress import ProgressBar, check_pbar
from jaxcompat._transforms.loops.turns import run_turns
from jaxcompat._transforms.staged import Pure

T = TypeVar("T")


class _Options(NamedTuple):
    length: int | None  # Known unless a bound is traced, and then there is no reverse gradient.
    unroll: int | bool
    unroll_type: type  # True and 1 are equal, and mean different things.
    pbar: ProgressBar | None


def _fori(
    pure: list[Pure], options: _Options, written: list[Any], lower: Any, upper: Any, init: Any
) -> Any:
    def step(loop: Any) -> Any:
        i, (written, value) = loop
        written, value = pure[0](written, i, value)
        if options.pbar is not None:
            done, total = (jnp.int32(end) - jnp.int32(lower) for end in (i, upper))
            options.pbar._report(done, done + 1, total, value, None)
        return i + 1, (written, value)

    def running(loop: Any) -> Any:
        return loop[0] < upper

    loop = lower, (written, init)
    if options.length is None:
        guarded = lambda loop: in_active_lanes(running(loop), step, loop)
        has_checks = pure[0].has_checks or options.pbar is not None
        return jax.lax.while_loop(running, guarded if has_checks else step, loop)[1]
    lax_scan = scan_for(pure[0].has_effects or options.pbar is not None)
    body = lambda loop, _: (step(loop), None)
    return lax_scan(body, loop, None, options.length, unroll=options.unroll)[0][1]


def _python_loop(body_fun: Callable[[Any, Any], Any], i: Any, length: int, value: Any) -> Any:
    for _ in range(length):
        i, value = i + 1, body_fun(*as_arrays((i, value)))
    return value


@entry_point
def fori_loop(
    lower: ArrayLike,
    upper: ArrayLike,
    body_fun: Callable[[jax.Array, T], T],
    init_val: T,
    *,
    unroll: int | bool | None = None,
    pbar: ProgressBar | None = None,
) -> T:
    """Like `jax.lax.fori_loop`, and the States that `body_fun` writes are carried too.

    Args:
        lower: The first index.
        upper: One more than the last. With a traced bound there is no reverse gradient.
        body_fun: From `(i, carry)` to the next carry.
        init_val: The first carry.
        unroll: As in `scan`. The bounds must not be traced.
        pbar: A progress bar.

    Returns:
        The last carry.

    Raises:
        TypeError: If the carry or a written State changes its structure, shape or dtype.

    Examples:
        >>> calls = jc.State(0)
        >>> def add(i, total):
        ...     calls.value += 1
        ...     return total + i
        >>> int(jc.fori_loop(0, 4, add, 0)), int(calls.value)
        (6, 4)
    """
    last: T = _fori_loop(lower, upper, body_fun, init_val, unroll, pbar)
    return last


def _fori_loop(
    lower: Any,
    upper: Any,
    body_fun: Callable[[Any, Any], Any],
    init_val: Any,
    unroll: int | bool | None,
    pbar: ProgressBar | None,
) -> Any:
    check_function(body_fun, "fori_loop")
    check_pbar(pbar)
    lower, upper = (jnp.asarray(x) if is_symbolic_size(x) else x for x in (lower, upper))
    for bound in (lower, upper):
        aval = aval_or_none(bound)
        if aval is None or aval.shape or not jnp.issubdtype(aval.dtype, jnp.integer):
            raise InvalidTypeError(f"The bounds of fori_loop must be integers, and got {bound!r}.")
    traced = isinstance(lower, Tracer) or isinstance(upper, Tracer)
    if traced and unroll not in (None, False):
        raise InvalidValueError("fori_loop can unroll only between bounds that are not traced.")
    length = None if traced else max(0, int(upper) - int(lower))
    dtype = jax.dtypes.result_type(lower, upper)
    if typeof(lower).dtype != dtype:
        lower = jax.lax.convert_element_type(lower, dtype)
    if jit_is_disabled() and length and pbar is None:
        return transaction(_python_loop, body_fun, lower, length, init_val)
    body = trace_body(
        "fori_loop", body_fun, init_val, lambda value: (lower, value), lambda out: out, length
    )
    unroll = 1 if unroll is None else unroll
    options = _Options(length, unroll, type(unroll), pbar)
    operands = lower, upper, body.init
    return run_turns(
        _fori, body.turns, options, *operands, promoted=body.promoted, has_bar=pbar is not None
    )
