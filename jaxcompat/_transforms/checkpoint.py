"""Recompute in the backward pass."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax

from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._tracing.arguments import Arguments, Names, Numbers, check_function, select
from jaxcompat._tracing.wrappers import wrapping
from jaxcompat._transforms.staged import PROGRAMS, Pure, run_staged

P = ParamSpec("P")
R = TypeVar("R")


def _checkpoint(
    pure: list[Pure], options: tuple[bool, Any], written: list[Any], arrays: Any
) -> Any:
    prevent_cse, policy = options
    return jax.checkpoint(pure[0], prevent_cse=prevent_cse, policy=policy)(written, arrays)


@wrapping
def checkpoint(
    fun: Callable[P, R],
    *,
    prevent_cse: bool = True,
    policy: Callable[..., Any] | None = None,
    static_argnums: Numbers = (),
    static_argnames: Names = (),
) -> Callable[P, R]:
    """Like `jax.checkpoint`. States are written once, and a rerun draws the same numbers.

    Args:
        fun: The function whose intermediate values are to be recomputed in the backward pass.
        prevent_cse: Whether to keep XLA from merging the two runs. A loop body needs no such help.
        policy: One of `jax.checkpoint_policies`, which says what to save after all.
        static_argnums: Arguments that are Python values, by position.
        static_argnames: The same, by name.

    Returns:
        A function with the same results.

    Examples:
        >>> w = jc.State(3.0)
        >>> layer = jc.checkpoint(lambda x: w.value * x)
        >>> float(jc.grad(layer, wrt=w)(2.0))
        2.0
    """
    check_function(fun, "checkpoint")
    static = select(fun, "static", static_argnums, static_argnames)

    @functools.wraps(fun, updated=())
    @entry_point
    def checkpointed(*args: P.args, **kwargs: P.kwargs) -> R:
        call = Arguments(args, kwargs, static)
        program = PROGRAMS.program(fun, call, "checkpoint")
        out: R = run_staged(_checkpoint, [program], (prevent_cse, policy), call.arrays)
        return out

    return checkpointed


remat = checkpoint
