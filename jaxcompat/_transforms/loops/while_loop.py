"""Loops that end on a condition: `while_loop` and `bounded_while_loop`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxcompat._adapters.traces.running_traces import is_tracing
from jaxcompat._adapters.traces.trace_caches import jit_is_disabled
from jaxcompat._adapters.transforms.active_lanes import first_lane
from jaxcompat._adapters.transforms.effectful_scan import scan_for
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._errors import InvalidTypeError, TraceContextError
from jaxcompat._state.arrays import as_arrays, show_type
from jaxcompat._tracing.arguments import Arguments, check_function, checked_count, name_of
from jaxcompat._tracing.direct import transaction
from jaxcompat._tracing.program import Program
from jaxcompat._transforms.idle_lanes import in_active_lanes
from jaxcompat._transforms.loops.blocks import block_size, recomputed
from jaxcompat._transforms.loops.body import trace_body
from jaxcompat._transforms.loops.turns import Turn, run_turns
from jaxcompat._transforms.same_type import type_from_avals
from jaxcompat._transforms.staged import PROGRAMS, Pure, Runner

T = TypeVar("T")


def _while(pure: list[Pure], options: None, written: list[Any], init: Any) -> Any:
    test, step = pure
    if not (test.has_checks or step.has_checks):
        return jax.lax.while_loop(
            lambda both: test(*both)[1], lambda both: step(*both), (written, init)
        )
    loop = test(written, init)[1], (written, init)
    return jax.lax.while_loop(lambda loop: loop[0], lambda loop: _advance(pure, *loop), loop)[1]


def _advance(pure: list[Pure], running: Any, both: Any) -> Any:
    """Take one step. Returns whether to take another, and the new states and carry."""
    test, step = pure

    def step_and_test() -> Any:
        new = step(*both)
        return test(*new)[1], new

    if test.has_checks or step.has_checks:
        return in_active_lanes(running, step_and_test)
    return step_and_test()


def _bounded_while(
    pure: list[Pure], options: tuple[int, int], written: list[Any], init: Any
) -> Any:
    test, step = pure
    max_steps, base = options
    lax_scan = scan_for(test.has_effects or step.has_effects)

    def one_step(loop: Any) -> Any:
        running, steps, both = loop
        running, both = _advance(pure, running, both)
        return running & (steps + 1 < max_steps), steps + 1, both

    def up_to(length: int, loop: Any) -> Any:
        size = block_size(length, base)

        def block(loop: Any, _: None) -> tuple[Any, None]:
            if size == 1:
                return jax.lax.cond(loop[0], one_step, lambda loop: loop, loop), None
            running, _ = first_lane(loop[0])
            return jax.lax.cond(running, lambda x: up_to(size, x), lambda x: x, loop), None

        return lax_scan(recomputed(block), loop, None, -(-length // size))[0]

    return up_to(max_steps, (test(written, init)[1], jnp.int32(0), (written, init)))[2]


def _loop(
    transform: str,
    cond_fun: Callable[[Any], Any],
    body_fun: Callable[[Any], Any],
    init: Any,
    runner: Runner,
    options: tuple[int, int] | None,
) -> Any:
    check_function(cond_fun, transform)
    check_function(body_fun, transform)
    if jit_is_disabled() and not is_tracing():
        return transaction(_python_loop, cond_fun, body_fun, init, options and options[0])
    body = trace_body(transform, body_fun, init, lambda carry: (carry,), lambda out: out, None)
    tests = [_test(transform, cond_fun, turn) for turn in body.turns.each]
    return run_turns(runner, body.turns, options, body.init, tests=tests, promoted=body.promoted)


def _test(transform: str, cond_fun: Callable[[Any], Any], turn: Turn) -> Program:
    test = PROGRAMS.program(cond_fun, Arguments((turn.carry,), {}), transform, assume=turn.assumed)
    for cell in test.written:
        raise TraceContextError(
            f"{cell.label} is written in the condition of {transform}, which would lose the "
            "write. Write it in the body, and only read it in the condition."
        )
    answer = test.result_avals()[1]
    if getattr(answer, "shape", None) != () or answer.dtype != bool:
        raise InvalidTypeError(
            f"The condition of {transform} must return one boolean, and {name_of(cond_fun)} "
            f"returned {show_type(type_from_avals(answer))}."
        )
    return test


def _python_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], value: Any, limit: int | None
) -> Any:
    steps, value = 0, as_arrays(value)
    while steps != limit and cond_fun(value):
        steps, value = steps + 1, as_arrays(body_fun(value))
    return value


@entry_point
def while_loop(cond_fun: Callable[[T], ArrayLike], body_fun: Callable[[T], T], init_val: T) -> T:
    """Like `jax.lax.while_loop`. The body may write States, and the condition may read them.

    Args:
        cond_fun: From the carry to one boolean.
        body_fun: From the carry to the next one.
        init_val: The first carry.

    Returns:
        The last carry. As in JAX it has a forward derivative, and no reverse one.

    Raises:
        TypeError: If the carry or a written State changes its structure, shape or dtype.
        TraceContextError: If the condition writes a State.

    Examples:
        >>> steps = jc.State(0)
        >>> def halve(x):
        ...     steps.value += 1
        ...     return x / 2
        >>> float(jc.while_loop(lambda x: x > 1, halve, 8.0)), int(steps.value)
        (1.0, 3)
    """
    last: T = _loop("while_loop", cond_fun, body_fun, init_val, _while, None)
    return last


@entry_point
def bounded_while_loop(
    cond_fun: Callable[[T], ArrayLike],
    body_fun: Callable[[T], T],
    init_val: T,
    *,
    max_steps: int,
    base: int = 16,
) -> T:
    """A `while_loop` that stops after `max_steps` at the latest, and so has a reverse gradient.

    Its time follows the steps taken. Its memory under `grad` is that of `checkpointed_scan`.

    Args:
        cond_fun: From the carry to one boolean. It may read States.
        body_fun: From the carry to the next one. It may write States.
        init_val: The first carry.
        max_steps: The most steps to take. Reaching it is no error.
        base: As in `checkpointed_scan`.

    Returns:
        The last carry.

    Raises:
        TypeError: If the carry or a written State changes its structure, shape or dtype.
        TraceContextError: If the condition writes a State.

    Examples:
        >>> def double(x):
        ...     return jc.bounded_while_loop(lambda y: y < 5, lambda y: 2 * y, x, max_steps=8)
        >>> float(double(1.0)), float(jc.grad(double)(1.0))
        (8.0, 8.0)
    """
    options = checked_count("max_steps", max_steps, 0), checked_count("base", base, 2)
    last: T = _loop("bounded_while_loop", cond_fun, body_fun, init_val, _bounded_while, options)
    return last
