"""Run one of several functions: `cond`, `switch` and `ifelse`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxcompat._adapters.traces.trace_caches import jit_is_disabled
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._adapters.values.avals import aval_or_none
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state.arrays import ValueType, as_arrays, type_of
from jaxcompat._state.frames import thread
from jaxcompat._tracing.arguments import Arguments, check_function
from jaxcompat._tracing.direct import transaction
from jaxcompat._transforms.error_if import jit_error_if
from jaxcompat._transforms.idle_lanes import in_active_lanes
from jaxcompat._transforms.same_type import require_same_type, type_from_avals, types_after
from jaxcompat._transforms.staged import PROGRAMS, Pure, run_staged, written_cells

T = TypeVar("T")

_NO_OPERAND: Any = object()


def _cond(pure: list[Pure], options: None, written: list[Any], pred: Any, arrays: Any) -> Any:
    if any(branch.has_checks for branch in pure):
        return _switch(pure, options, written, jnp.int32(jnp.logical_not(pred)), arrays)
    return jax.lax.cond(pred, pure[0], pure[1], written, arrays)


def _switch(pure: list[Pure], options: None, written: list[Any], index: Any, arrays: Any) -> Any:
    if not any(branch.has_checks for branch in pure):
        return jax.lax.switch(index, pure, written, arrays)

    def taken(number: int, index: Any, *args: Any) -> Any:
        branch = pure[number]
        chosen = jnp.clip(jnp.int32(index), 0, len(pure) - 1) == number
        return in_active_lanes(chosen, branch, *args) if branch.has_checks else branch(*args)

    branches = [functools.partial(taken, number) for number in range(len(pure))]
    return jax.lax.switch(index, branches, index, written, arrays)


def _branch(
    transform: str, selector: Any, branches: Sequence[Callable[..., T]], operands: Sequence[Any]
) -> T:
    for branch in branches:
        check_function(branch, transform)
    is_cond, call = transform == "cond", Arguments(operands, {})

    def chosen() -> int:
        return int(not selector) if is_cond else min(max(int(selector), 0), len(branches) - 1)

    if jit_is_disabled() and not isinstance(selector, Tracer):
        return cast(T, transaction(branches[chosen()], *call.whole(as_arrays(call.arrays))[0]))
    programs = [PROGRAMS.program(branch, call, transform) for branch in branches]
    names = ["the true branch", "the false branch"] if is_cond else None
    places = [f"after {names[i] if names else f'branch {i}'}" for i in range(len(branches))]
    results = list(map(types_after, programs))
    outcomes: list[tuple[object, list[ValueType]]] = []
    for cell in written_cells(programs):
        before = type_of(cell, thread.top.peek(cell))
        outcomes.append((cell.label, [after.get(cell, before) for after, _ in results]))
    outcomes.append((f"The output of {transform}", [type_from_avals(out) for _, out in results]))
    is_one_order = True
    for what, (first, *others) in outcomes:
        for other, place in zip(others, places[1:], strict=True):
            require_same_type(what, first, other, (places[0], place))
            is_one_order &= first[0].order == other[0].order
    final = None if is_one_order or isinstance(selector, Tracer) else programs[chosen()]
    runner = _cond if is_cond else _switch
    return cast(T, run_staged(runner, programs, None, selector, call.arrays, final=final))


def _check_scalar(value: Any, what: str, kinds: tuple[Any, ...]) -> None:
    aval = aval_or_none(value)
    if aval is None or aval.shape or not any(jnp.issubdtype(aval.dtype, k) for k in kinds):
        got = type(value).__name__ if aval is None else aval.str_short()
        wanted = " or ".join(kind.__name__.rstrip("_") for kind in kinds)
        raise InvalidTypeError(f"{what} must be a scalar {wanted}, and got {got}.")


def _operands(operands: tuple[Any, ...], operand: Any) -> tuple[Any, ...]:
    if operand is not _NO_OPERAND and operands:
        raise InvalidTypeError("Pass operands by position or as operand=, and not both ways.")
    return operands if operand is _NO_OPERAND else (operand,)


@entry_point
def cond(
    pred: ArrayLike,
    true_fun: Callable[..., T],
    false_fun: Callable[..., T],
    *operands: object,
    operand: object = _NO_OPERAND,
) -> T:
    """Like `jax.lax.cond`. The branches may read and write different States.

    Args:
        pred: A scalar.
        true_fun: The branch for when it holds.
        false_fun: The other branch.
        *operands: Their arguments: arrays, States or models.
        operand: One argument, in place of `operands`.

    Returns:
        What the chosen branch returns.

    Raises:
        TypeError: If the output, or a State, has two types after the branches.

    Examples:
        >>> resets = jc.State(0)
        >>> def reset(x):
        ...     resets.value += 1
        ...     return 0 * x
        >>> float(jc.cond(True, reset, lambda x: x, 5.0)), int(resets.value)
        (0.0, 1)
    """
    _check_scalar(pred, "The predicate of cond", (jnp.bool_, jnp.number))
    return _branch("cond", pred, [true_fun, false_fun], _operands(operands, operand))


@entry_point
def switch(
    index: ArrayLike,
    branches: Sequence[Callable[..., T]],
    *operands: object,
    operand: object = _NO_OPERAND,
) -> T:
    """Like `jax.lax.switch`, which clamps `index`: a `cond` among any number of branches.

    Args:
        index: An integer scalar.
        branches: The functions, which may read and write different States.
        *operands: Their arguments: arrays, States or models.
        operand: One argument, in place of `operands`.

    Returns:
        What the chosen branch returns.

    Raises:
        TypeError: If the output, or a State, has two types after the branches.

    Examples:
        >>> w = jc.State(3.0)
        >>> float(jc.switch(1, [lambda x: x, lambda x: w.value * x], 2.0))
        6.0
    """
    _check_scalar(index, "The index of switch", (jnp.integer,))
    if callable(branches) or not (branches := list(branches)):
        raise InvalidValueError("switch needs a sequence of at least one branch.")
    return _branch("switch", index, branches, _operands(operands, operand))


@entry_point
def ifelse(
    conditions: Sequence[ArrayLike], branches: Sequence[Callable[..., T]], *operands: object
) -> T:
    """Run the branch of the first condition that holds, as `if` and `elif` do.

    One more branch than conditions is the `else`. Without one, it is an error at run time for no
    condition to hold.

    Args:
        conditions: Scalars.
        branches: A function for each of them, and perhaps one more.
        *operands: The arguments of the branches.

    Returns:
        What the chosen branch returns.

    Raises:
        CheckError: If no condition holds and there is no `else`.

    Examples:
        >>> x = jnp.float32(-2)
        >>> int(jc.ifelse([x > 0, x < 0], [lambda: 1, lambda: -1, lambda: 0]))
        -1
    """
    conditions, branches = list(conditions), list(branches)
    if not branches or len(branches) - len(conditions) not in (0, 1):
        raise InvalidValueError(
            "ifelse needs a branch for each condition, and may have one more for `else`. It got "
            f"{len(conditions)} conditions and {len(branches)} branches."
        )
    for condition in conditions:
        _check_scalar(condition, "Each condition of ifelse", (jnp.bool_, jnp.number))
    holds = jnp.stack([jnp.asarray(condition, bool) for condition in [*conditions, True]])
    index = jnp.argmax(holds)
    if len(branches) == len(conditions) and conditions[-1] is not True:
        jit_error_if(index == len(branches), "No condition of ifelse holds. Add an `else` branch.")
    return _branch("ifelse", index, branches, operands)
