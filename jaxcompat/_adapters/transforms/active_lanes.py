"""Pick the lanes where a predicate holds, in every `vmap`, running now or applied later.

Outside `vmap` both primitives return their operands, and compile to nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxcompat._adapters.ir.reading import walk
from jaxcompat._adapters.probe import require
from jaxcompat._adapters.rules.registration import def_batching, register_lowering, zero_tangent
from jaxcompat._adapters.rules.shard_local import register_untyped
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import Primitive

_jvps = require("Picking lanes", "jax.interpreters.ad.primitive_jvps")


def _identity(name: str, batch: Callable[..., Any], jvp: Callable[..., Any]) -> Any:
    primitive = Primitive(name)
    primitive.multiple_results = True
    primitive.def_impl(lambda *args: args)
    primitive.def_abstract_eval(lambda *avals: avals)
    register_lowering(primitive, lambda context, *args: args)
    register_untyped(primitive)
    def_batching(primitive, batch)
    _jvps[primitive] = jvp
    return primitive


def _row(x: Any, lane: Any, dim: int) -> Any:
    return jnp.take(x, lane, dim, mode="clip")  # The default mode has no filler for keys.


@functools.cache
def _first_lane() -> Any:
    def batch(args: Sequence[Any], dims: Sequence[Any]) -> tuple[Any, list[None]]:
        pairs = list(zip(args, dims, strict=True))
        if any(dim is not None and x.shape[dim] == 0 for x, dim in pairs):
            rows = [x if dim is None else jnp.sum(x, dim, x.dtype) for x, dim in pairs]
            return [jnp.zeros((), bool), *rows[1:]], [None] * len(args)
        lane = 0 if dims[0] is None else jnp.argmax(args[0])
        rows = [x if dim is None else _row(x, lane, dim) for x, dim in pairs]
        return _first_lane().bind(*rows), [None] * len(args)

    def jvp(primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        rows = _first_lane().bind(*primals)
        return rows, list(map(zero_tangent, rows))

    return _identity("first_lane", batch, jvp)


def first_lane(predicate: Any, values: Any = None) -> tuple[jax.Array, Any]:
    """Whether a scalar predicate holds in any lane, and the values in the first where it does.

    The results are not batched, so a `lax.cond` on them still skips a branch. They have no
    gradient.
    """
    leaves, tree = jax.tree_util.tree_flatten(values)
    holds, *rows = _first_lane().bind(*map(jnp.asarray, [predicate, *leaves]))
    return holds, jax.tree_util.tree_unflatten(tree, rows)


def uses_first_lane(jaxpr: ClosedJaxpr) -> bool:
    return any(eqn.primitive is _first_lane() for eqn in walk(jaxpr))


@functools.cache
def _fill_lanes() -> Any:
    def batch(args: Sequence[Any], dims: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
        active, *values = args
        if dims[0] is not None and len(active):
            values = [_filled(x, dim, active) for x, dim in zip(values, dims[1:], strict=True)]
        if dims[0] is not None:
            active = active.any()
        # An outer `vmap` sees these lanes as one, which is idle if all of them are.
        return _fill_lanes().bind(active, *values), [None, *dims[1:]]

    def jvp(primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        return _fill_lanes().bind(*primals), tangents  # Those of idle lanes are thrown away.

    return _identity("fill_lanes", batch, jvp)


def _filled(x: Any, dim: int | None, active: Any) -> Any:
    if dim is None:
        return x
    kept = jax.lax.broadcast_in_dim(active, x.shape, (dim,))
    return jnp.where(kept, x, _row(x, jnp.argmax(active)[None], dim))


def fill_idle_lanes(active: Any, values: Sequence[Any]) -> list[Any]:
    """The values, with those of an active lane in the lanes where `active` is false."""
    return list(_fill_lanes().bind(active, *values)[1:])
