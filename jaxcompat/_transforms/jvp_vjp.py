"""Products of a Jacobian with a vector, from the right and from the left."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state.arrays import show_type, type_of
from jaxcompat._state.collect import matched_values
from jaxcompat._state.order import arrange, order_of
from jaxcompat._transforms.derivative import Derivative, Point, is_model


def _by_arrays(
    name: str, fun: Callable[..., Any], primals: Sequence[Any], has_aux: bool, wrt: object
) -> tuple[Derivative, Point]:
    """Models among the primals go by reference, and are left out."""
    numbers = [i for i, primal in enumerate(primals) if not is_model(primal)]
    derivative = Derivative(name, fun, numbers, has_aux, wrt)
    return derivative, derivative.point(primals, allow_int=True)


@entry_point
def jvp(
    fun: Callable[..., object],
    primals: Sequence[object],
    tangents: Sequence[object],
    has_aux: bool = False,
    *,
    wrt: object = None,
    state_tangents: object = None,
) -> tuple[Any, ...]:
    """Like `jax.jvp`, and States may have tangents too. `fun` writes its States once.

    Args:
        fun: The function.
        primals: Its positional arguments.
        tangents: One for each of them, and None for a model.
        has_aux: Whether `fun` returns a pair `(value, aux)`.
        wrt: A State or a pytree of them.
        state_tangents: Their tangents, with the outline of `wrt`.

    Returns:
        `(out, tangent)`, or with `has_aux` `(out, tangent, aux)`.

    Raises:
        TypeError: If a tangent does not have the structure and shapes of its State.
        ValueError: If only one of `wrt` and `state_tangents` is given, or their outlines differ.

    Examples:
        >>> w = jc.State(3.0)
        >>> out, slope = jc.jvp(lambda x: w.value * x, (2.0,), (0.0,), wrt=w, state_tangents=1.0)
        >>> float(out), float(slope)
        (6.0, 2.0)
    """
    if not all(isinstance(x, (tuple, list)) for x in (primals, tangents)):
        raise InvalidTypeError("The primals and tangents of jvp must be tuples or lists.")
    if len(primals) != len(tangents):
        raise InvalidTypeError(f"jvp got {len(primals)} primals and {len(tangents)} tangents.")
    if (wrt is None) != (state_tangents is None):
        raise InvalidValueError("jvp takes wrt and state_tangents together. Pass both or neither.")
    derivative, point = _by_arrays("jvp", fun, primals, has_aux, wrt)
    for i, tangent in enumerate(tangents):
        if i not in point.args and tangent is not None:
            raise InvalidTypeError(
                f"Primal {i} holds States, so its tangent must be None. Give the States' tangents "
                "as wrt= and state_tangents=."
            )
    by_state = _state_tangents(derivative, point, state_tangents)
    direction = Point(by_state, {i: tangents[i] for i in point.args})
    with derivative.call(primals, {}) as run:
        out, tangent, auxiliary = jax.jvp(run.pure, (point,), (direction,), has_aux=True)
        aux = run.keep(auxiliary)
    out, tangent = arrange(out, run.order), arrange(tangent, run.order)
    return (out, tangent, aux) if has_aux else (out, tangent)


def _state_tangents(derivative: Derivative, point: Point, given: object) -> list[Any]:
    states = derivative.states
    tangents: dict[Any, Any] = {}
    matched = matched_values(states, derivative.structure, given, "state_tangents")
    for state, tangent in zip(states, matched, strict=True):
        if tangents.setdefault(state._cell, tangent) is not tangent:
            raise InvalidValueError(f"{state._cell.label} is given two tangents. List it once.")
    for cell, value in zip(derivative.cells, point.states, strict=True):
        (tree, avals), (other, others) = types = type_of(cell, value), type_of(cell, tangents[cell])
        dtypes = [
            a.dtype if jnp.issubdtype(a.dtype, jnp.inexact) else jax.dtypes.float0 for a in avals
        ]
        wanted = [(a.shape, dtype) for a, dtype in zip(avals, dtypes, strict=True)]
        if tree.treedef != other.treedef or wanted != [(a.shape, a.dtype) for a in others]:
            raise InvalidTypeError(
                f"{cell.label} is {show_type(types[0])}, and its tangent is {show_type(types[1])}. "
                "Give it the same type, with float0 in the place of integers."
            )
    return [tangents[cell] for cell in derivative.cells]


@entry_point
def vjp(
    fun: Callable[..., object], *primals: object, has_aux: bool = False, wrt: object = None
) -> tuple[Any, ...]:
    """Like `jax.vjp`, and `wrt` may name States. `fun` writes its States once, in this call.

    Args:
        fun: The function.
        *primals: Its positional arguments.
        has_aux: Whether `fun` returns a pair `(value, aux)`.
        wrt: A State or a pytree of them.

    Returns:
        `(out, pullback)`, or with `has_aux` `(out, pullback, aux)`. The pullback is a pytree, as
        JAX's is. It gives a tuple with a cotangent for each primal, and None for a model. With
        `wrt` it gives `(state_cotangents, arg_cotangents)`.

    Examples:
        >>> w = jc.State(3.0)
        >>> out, back = jc.vjp(lambda x: w.value * x, 2.0, wrt=w)
        >>> of_w, (of_x,) = back(jnp.ones_like(out))
        >>> float(of_w), float(of_x)
        (2.0, 3.0)
    """
    derivative, point = _by_arrays("vjp", fun, primals, has_aux, wrt)
    with derivative.call(primals, {}) as run:
        out, theirs, auxiliary = jax.vjp(run.pure_then_backward, point, has_aux=True)
        aux = run.keep(auxiliary)
    count, out, order = len(primals), arrange(out, run.order), order_of(point)

    def pull_back(theirs: Callable[[Any], Any], cotangent: Any) -> Any:
        found = arrange(theirs(cotangent)[0], order)
        by_arg = tuple(found.args.get(i) for i in range(count))
        return by_arg if wrt is None else (derivative.by_state(found), by_arg)

    pullback = Partial(pull_back, theirs)  # type: ignore[no-untyped-call]
    return (out, pullback, aux) if has_aux else (out, pullback)
