"""Shapes without computation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxcompat._tracing.arguments import Arguments, check_function
from jaxcompat._transforms.staged import PROGRAMS


def eval_shape(fun: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Like `jax.eval_shape`. `fun` may write States, and none of them changes."""
    check_function(fun, "eval_shape")
    return PROGRAMS.program(fun, Arguments(args, kwargs), "eval_shape").out_shape()
