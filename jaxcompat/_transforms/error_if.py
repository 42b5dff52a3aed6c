"""Raise from compiled code."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp

from jaxcompat._adapters.core.types import Tracer
from jaxcompat._adapters.engine.active_lanes import first_lane
from jaxcompat._errors import CheckError, InvalidTypeError
from jaxcompat._tracing.failures import raised_in_callbacks
from jaxcompat._transforms.loops.body import avals_of


def _fail(message_or_callback: str | Callable[..., object], *args: Any) -> NoReturn:
    args = jax.device_get(args)
    if callable(message_or_callback):
        message = message_or_callback(*args) or "The condition of jit_error_if holds."
    else:
        message = message_or_callback.format(*args) if args else message_or_callback
    raise CheckError(message)


def _fail_in_callback(message_or_callback: str | Callable[..., object], *args: Any) -> None:
    try:
        _fail(message_or_callback, *args)
    except Exception as error:
        raised_in_callbacks.append(error)
        raise


def jit_error_if(pred: Any, message_or_callback: str | Callable[..., object], *args: Any) -> None:
    """Raise `CheckError` at run time if any element of `pred` is true, in any lane of a `vmap`.

    A message is formatted with `args`. A callback gets them, and may raise an error of its own
    or return a message. Under `vmap` they come from the first lane that fails.
    """
    if not isinstance(message_or_callback, str) and not callable(message_or_callback):
        raise InvalidTypeError(
            f"jit_error_if needs a message or a callback, and got {message_or_callback!r}."
        )
    avals_of((pred, args), "What jit_error_if checks and shows")
    holds, args = first_lane(jnp.any(jnp.asarray(pred)), args)
    if isinstance(holds, Tracer):
        fail = functools.partial(_fail_in_callback, message_or_callback)
        jax.lax.cond(holds, lambda: jax.debug.callback(fail, *args), lambda: None)
    elif holds:
        _fail(message_or_callback, *args)
