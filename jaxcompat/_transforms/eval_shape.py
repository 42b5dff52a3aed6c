"""Shapes without computation."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._tracing.arguments import Arguments, check_function
from jaxcompat._transforms.staged import PROGRAMS

R = TypeVar("R")


@entry_point
def eval_shape(fun: Callable[..., R], /, *args: object, **kwargs: object) -> R:
    """Like `jax.eval_shape`. `fun` may write States, and none of them changes.

    Args:
        fun: The function. It may build a model and return it, which allocates nothing.
        *args: Its arguments, or their shapes.
        **kwargs: Its keyword arguments.

    Returns:
        The output, with a `jax.ShapeDtypeStruct` in the place of each array, in States too.

    Examples:
        >>> w = jc.State(jnp.ones((3, 5)))
        >>> jc.eval_shape(lambda x: x @ w.value, jnp.ones(3)).shape
        (5,)
    """
    check_function(fun, "eval_shape")
    program = PROGRAMS.program(fun, Arguments(args, kwargs), "eval_shape")
    out: R = program.with_models(program.out_shape())
    return out
