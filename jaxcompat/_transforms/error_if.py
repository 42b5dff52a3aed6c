"""Raise from compiled code."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxcompat._adapters.transforms.active_lanes import first_lane
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._errors import CheckError, InvalidTypeError
from jaxcompat._tracing.failures import defer_failure, report_from_callback
from jaxcompat._transforms.loops.body import avals_of


def _fail(message_or_callback: str | Callable[..., object], shown: Any) -> NoReturn:
    args, kwargs = jax.device_get(shown)
    if callable(message_or_callback):
        message = message_or_callback(*args, **kwargs) or "The condition of jit_error_if holds."
    else:
        message = (
            message_or_callback.format(*args, **kwargs) if args or kwargs else message_or_callback
        )
    raise CheckError(message)


def _fail_in_callback(message_or_callback: str | Callable[..., object], shown: Any) -> None:
    try:
        _fail(message_or_callback, shown)
    except Exception as error:
        if not defer_failure(error):
            report_from_callback(error)
            raise


def jit_error_if(
    pred: ArrayLike,
    message_or_callback: str | Callable[..., object],
    *args: object,
    **kwargs: object,
) -> None:
    """Raise at run time if any element of `pred` is true, in any lane of a `vmap`.

    The call that fails writes no State.

    Args:
        pred: The condition.
        message_or_callback: A message for `str.format`, or a function that raises an error of its
            own or returns a message.
        *args: Arrays for the message or the callback. Under `vmap`, those of the first lane that
            fails.
        **kwargs: More of them, by name.

    Raises:
        CheckError: When the condition holds.

    Examples:
        >>> @jc.jit
        ... def root(x):
        ...     jc.jit_error_if(x < 0, "x is {}", x)
        ...     return jnp.sqrt(x)
        >>> float(root(4.0))
        2.0
    """
    if not isinstance(message_or_callback, str) and not callable(message_or_callback):
        raise InvalidTypeError(
            f"jit_error_if needs a message or a callback, and got {message_or_callback!r}."
        )
    avals_of((pred, args, kwargs), "What jit_error_if checks and shows")
    holds, shown = first_lane(jnp.any(jnp.asarray(pred)), (args, kwargs))
    if isinstance(holds, Tracer):
        fail = functools.partial(_fail_in_callback, message_or_callback)
        jax.lax.cond(holds, lambda: jax.debug.callback(fail, shown), lambda: None)
    elif holds:
        _fail(message_or_callback, shown)
