"""Gradients with respect to States and arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import tree_leaves

from jaxcompat._adapters.engine.leak_check import no_false_leaks_backward
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from jaxcompat._state import access
from jaxcompat._state.arrays import leaf_avals
from jaxcompat._state.cell import Cell
from jaxcompat._state.collect import flatten_states
from jaxcompat._state.frames import Frame
from jaxcompat._state.state import State
from jaxcompat._state.walking import holds_state
from jaxcompat._tracing.arguments import as_tuple, check_function, name_of
from jaxcompat._tracing.direct import Writes


def value_and_grad(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] | None = None,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    reduce_axes: Sequence[Any] = (),
    *,
    wrt: Any = None,
) -> Callable[..., tuple[Any, Any]]:
    """Like `jax.value_and_grad`, and `wrt` may name a State or a pytree of them.

    With `wrt` the gradient has its shape, and with `argnums` as well it is a pair
    `(state_grads, arg_grads)`. With neither, `argnums` is 0. States that `fun` writes are
    written once.
    """
    check_function(fun, "grad")
    if reduce_axes:
        raise InvalidValueError("JAX has dropped reduce_axes. Apply jax.lax.psum to the gradient.")
    if argnums is None and wrt is None:
        argnums = 0
    numbers = as_tuple(argnums, int, "argnums")
    states, structure = flatten_states(wrt, "wrt", State)
    cells = list(dict.fromkeys(state._cell for state in states))

    @functools.wraps(fun, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        positions = _positions(numbers, args)
        values = [_differentiable(cell, allow_int) for cell in cells]
        writes = Writes()

        def pure(values: list[Any], chosen: dict[int, Any]) -> tuple[Any, Any]:
            presets = dict(zip(cells, values, strict=True))
            whole = [chosen.get(i, arg) for i, arg in enumerate(args)]
            out, new = writes.collect(Frame(), presets, fun, whole, kwargs)
            if has_aux and not (isinstance(out, (tuple, list)) and len(out) == 2):
                raise InvalidTypeError(
                    f"With has_aux=True, {name_of(fun)} must return a pair (value, aux)."
                )
            value, aux = out if has_aux else (out, None)
            return marked(value), (aux, new)

        both = jax.value_and_grad(pure, (0, 1), True, holomorphic, allow_int)
        with no_false_leaks_backward() as marked:
            (value, (aux, new)), (by_state, by_arg) = both(values, {i: args[i] for i in positions})
        writes.commit(new)
        by_cell = dict(zip(cells, by_state, strict=True))
        state_grads = structure.unflatten([by_cell[state._cell] for state in states])
        arg_grads = tuple(by_arg[i] for i in positions)
        grads = arg_grads if isinstance(argnums, Sequence) or not arg_grads else arg_grads[0]
        if wrt is not None:
            grads = state_grads if argnums is None else (state_grads, grads)
        return ((value, aux) if has_aux else value), grads

    return differentiated


def grad(
    fun: Callable[..., Any],
    argnums: int | Sequence[int] | None = None,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
    reduce_axes: Sequence[Any] = (),
    *,
    wrt: Any = None,
) -> Callable[..., Any]:
    """Like `jax.grad`, with the `wrt` of `value_and_grad`."""
    both = value_and_grad(fun, argnums, has_aux, holomorphic, allow_int, reduce_axes, wrt=wrt)

    @functools.wraps(fun, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        out, grads = both(*args, **kwargs)
        return (grads, out[1]) if has_aux else grads

    return gradient


def _positions(numbers: Sequence[int], args: Sequence[Any]) -> list[int]:
    for number in numbers:
        if not -len(args) <= number < len(args):
            raise InvalidTypeError(
                f"argnums has {number}, which is out of range for a call with {len(args)} "
                "positional arguments. To differentiate with respect to States, pass wrt=."
            )
        if any(map(holds_state, tree_leaves(args[number]))):
            raise InvalidTypeError(
                f"Argument {number} holds States, which go by reference and have no gradient as "
                "arguments. Pass them as wrt=, for instance wrt=jaxcompat.states(model)."
            )
    return [number % len(args) for number in numbers]


def _differentiable(cell: Cell, allow_int: bool) -> Any:
    value = access.read(cell)
    for aval in leaf_avals(cell, tree_leaves(value)):
        if not allow_int and not jnp.issubdtype(aval.dtype, jnp.inexact):
            raise InvalidTypeError(
                f"{cell.label} holds {aval.str_short()}, which has no gradient. Leave it out of "
                "wrt (jaxcompat.states takes a kind), or pass allow_int=True."
            )
    return value
