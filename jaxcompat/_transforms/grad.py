"""Gradients with respect to States and arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax

from jaxcompat._adapters.transforms.jit_quirks import check_options
from jaxcompat._adapters.transforms.leak_check import no_false_leaks_backward
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._tracing.wrappers import wrapping
from jaxcompat._transforms.derivative import ArgNums, Derivative, Point

P = ParamSpec("P")
R = TypeVar("R")


@wrapping
def value_and_grad(
    fun: Callable[P, R],
    argnums: ArgNums = None,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    *,
    wrt: object = None,
    **options: object,
) -> Callable[P, tuple[R, Any]]:
    """Like `jax.value_and_grad`, and `wrt` may name States.

    It runs `fun` directly, so outside `jit` Python control flow works. States that `fun` writes
    are written once.

    Args:
        fun: A function with one scalar result.
        argnums: The positional arguments to differentiate by. With no `wrt` either, it is 0.
        has_aux: Whether `fun` returns a pair `(value, aux)`.
        holomorphic: Whether `fun` is a holomorphic function of complex values.
        allow_int: Whether integers may be differentiated by. Their gradient has dtype `float0`.
        wrt: A State, a pytree of them, or a model. A model stands for those of its States that
            hold floats, as a dict by path.
        **options: Any other option of the installed JAX's, such as `with_logs`.

    Returns:
        A function that gives `(output, gradient)`. With `wrt` the gradient has its outline, and
        with `argnums` as well it is a pair `(state_grads, arg_grads)`.

    Raises:
        TypeError: If a State in `wrt` holds integers, or an argument in `argnums` holds States.

    Examples:
        >>> w = jc.State(3.0)
        >>> value, gradient = jc.value_and_grad(lambda x: w.value * x, wrt=w)(2.0)
        >>> float(value), float(gradient)
        (6.0, 2.0)
    """
    made = Derivative("grad", fun, argnums, has_aux, wrt)
    check_options("value_and_grad", jax.value_and_grad, options)
    theirs: Any = functools.partial(jax.value_and_grad, **options)  # type: ignore[arg-type]

    @functools.wraps(fun, updated=())
    @entry_point
    def differentiated(*args: P.args, **kwargs: P.kwargs) -> tuple[Any, Any]:
        derivative = made.now()
        point = derivative.point(args, allow_int)
        with derivative.call(args, kwargs) as run, no_false_leaks_backward() as marked:

            def loss(point: Point) -> tuple[Any, Any]:
                value, auxiliary = run.pure_then_backward(point)
                return marked(value), auxiliary

            (value, auxiliary), grads = theirs(loss, 0, True, holomorphic, allow_int)(point)
            aux = run.keep(auxiliary)
        return ((value, aux) if has_aux else value), derivative.shaped(grads, point, len(args))

    return differentiated


@wrapping
def grad(
    fun: Callable[P, object],
    argnums: ArgNums = None,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    *,
    wrt: object = None,
    **options: object,
) -> Callable[P, Any]:
    """Like `jax.grad`, and `wrt` may name States. It takes the arguments of `value_and_grad`.

    Returns:
        A function that gives the gradient, or with `has_aux` a pair `(gradient, aux)`.

    Examples:
        >>> w = jc.State(3.0)
        >>> float(jc.grad(lambda x: x * w.value**2, wrt=w)(2.0))
        12.0
    """
    both: Callable[P, tuple[Any, Any]] = value_and_grad(
        fun, argnums, has_aux, holomorphic, allow_int, wrt=wrt, **options
    )

    @functools.wraps(fun, updated=())
    @entry_point
    def gradient(*args: P.args, **kwargs: P.kwargs) -> Any:
        out, grads = both(*args, **kwargs)
        if has_aux and options.get("with_logs"):  # JAX puts the logs last.
            return grads[0], out[1], grads[1]
        return (grads, out[1]) if has_aux else grads

    return gradient
