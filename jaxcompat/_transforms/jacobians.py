"""Jacobians and Hessians with respect to States and arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec

import jax

from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._state.order import arrange
from jaxcompat._tracing.wrappers import wrapping
from jaxcompat._transforms.derivative import ArgNums, Derivative

P = ParamSpec("P")


def _jacobian(
    name: str, fun: Callable[P, object], argnums: ArgNums, has_aux: bool, wrt: object, *flags: bool
) -> Callable[P, Any]:
    """`flags` are `holomorphic`, and for `jacrev` then `allow_int`."""
    made = Derivative(name, fun, argnums, has_aux, wrt)

    @functools.wraps(fun, updated=())
    @entry_point
    def jacobian(*args: P.args, **kwargs: P.kwargs) -> Any:
        derivative = made.now()
        point = derivative.point(args, allow_int=any(flags[1:]))
        with derivative.call(args, kwargs) as run:
            pure = run.pure if name == "jacfwd" else run.pure_then_backward
            result, auxiliary = getattr(jax, name)(pure, 0, True, *flags)(point)
            aux = run.keep(auxiliary)
        result = arrange(derivative.shaped(result, point, len(args)), run.order)
        return (result, aux) if has_aux else result

    return jacobian


@wrapping
def jacfwd(
    fun: Callable[P, object],
    argnums: ArgNums = None,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    wrt: object = None,
) -> Callable[P, Any]:
    """Like `jax.jacfwd`, and `wrt` may name States. `fun` runs, and writes its States, once.

    Args:
        fun: A function that returns a pytree of arrays.
        argnums: The positional arguments to differentiate by. With no `wrt` either, it is 0.
        has_aux: Whether `fun` returns a pair `(value, aux)`.
        holomorphic: Whether `fun` is a holomorphic function of complex values.
        wrt: A State or a pytree of them.

    Returns:
        A function that gives the output's pytree, with what `grad` would give in the place of each
        array. With `has_aux` it gives a pair `(jacobian, aux)`.

    Raises:
        TypeError: If a State in `wrt` holds integers, or an argument in `argnums` holds States.

    Examples:
        >>> w = jc.State(2.0)
        >>> jc.jacfwd(lambda x: w.value * x, wrt=w)(jnp.arange(3.0)).tolist()
        [0.0, 1.0, 2.0]
    """
    return _jacobian("jacfwd", fun, argnums, has_aux, wrt, holomorphic)


@wrapping
def jacrev(
    fun: Callable[P, object],
    argnums: ArgNums = None,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    *,
    wrt: object = None,
) -> Callable[P, Any]:
    """Like `jax.jacrev`: `jacfwd` in reverse mode, which suits fewer outputs than inputs.

    `allow_int` is as in `value_and_grad`.

    Examples:
        >>> w = jc.State(2.0)
        >>> jc.jacrev(lambda x: w.value * x, wrt=w)(jnp.arange(3.0)).tolist()
        [0.0, 1.0, 2.0]
    """
    return _jacobian("jacrev", fun, argnums, has_aux, wrt, holomorphic, allow_int)


@wrapping
def hessian(
    fun: Callable[P, object],
    argnums: ArgNums = None,
    has_aux: bool = False,
    holomorphic: bool = False,
    *,
    wrt: object = None,
) -> Callable[P, Any]:
    """Like `jax.hessian`, with the arguments of `jacfwd`.

    Returns:
        A function that gives the Jacobian of the Jacobian. For a scalar output and a dict `wrt`,
        `result["a"]["b"]` is the block for that pair of States.

    Examples:
        >>> w = jc.State(2.0)
        >>> float(jc.hessian(lambda: w.value**3, wrt=w)())
        12.0
    """
    return _jacobian("hessian", fun, argnums, has_aux, wrt, holomorphic)
