"""Ask a running `vmap` about its lanes. Only a batching rule gets to see them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcompat._adapters.primitives import zero_tangent
from jaxcompat._adapters.probe import require
from jaxcompat._adapters.types import Primitive

_batchers = require("vmap over States", "jax.interpreters.batching.primitive_batchers")
_jvps = require("Reducing over lanes", "jax.interpreters.ad.primitive_jvps")
_register_lowering = require("Reducing over lanes", "jax.interpreters.mlir.register_lowering")


@functools.cache
def _asking() -> Any:
    primitive = Primitive("ask_vmap")
    _batchers[primitive] = lambda args, dims, *, rule: rule(args, dims)
    return primitive


def _ask(rule: Callable[[Sequence[Any], Sequence[Any]], Any], *args: Any) -> Any:
    return _asking().bind(*args, rule=rule)


def lane_index(mapped: Any) -> Any:
    """0, 1, 2, … across the lanes of the innermost `vmap`, which must be mapping `mapped`."""

    def rule(args: Sequence[Any], dims: Sequence[Any]) -> tuple[Any, int]:
        size = args[0].shape[dims[0]]
        # NumPy's leaves no equation behind, in the usual case that the index is never used.
        arange = np.arange if isinstance(size, int) else jnp.arange
        return arange(size, dtype=np.uint32), 0

    return _ask(rule, mapped)


def are_batched(mapped: Any, values: Sequence[Any]) -> list[bool]:
    """Which values the innermost `vmap` maps, given one, `mapped`, that it is known to."""
    answer: list[bool] = []
    if not any(type(value) is type(mapped) for value in values):
        return [False] * len(values)

    def rule(args: Sequence[Any], dims: Sequence[Any]) -> tuple[Any, Any]:
        answer.extend(dim is not None for dim in dims[1:])
        return args[0], dims[0]

    _ask(rule, mapped, *values)
    return answer


@functools.cache
def _first_lane() -> Any:
    primitive = Primitive("first_lane")
    primitive.multiple_results = True

    def batch(args: Sequence[Any], dims: Sequence[Any]) -> tuple[Any, list[None]]:
        size = next(x.shape[dim] for x, dim in zip(args, dims, strict=True) if dim is not None)
        if size == 0:
            rows = [
                x if dim is None else jnp.sum(x, dim, x.dtype)
                for x, dim in zip(args, dims, strict=True)
            ]
            return [jnp.zeros((), bool), *rows[1:]], [None] * len(args)
        lane = 0 if dims[0] is None else jnp.argmax(args[0])
        rows = [
            x if dim is None else jnp.take(x, lane, dim) for x, dim in zip(args, dims, strict=True)
        ]
        return primitive.bind(*rows), [None] * len(args)

    def jvp(primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        rows = primitive.bind(*primals)
        return rows, list(map(zero_tangent, rows))

    primitive.def_impl(lambda *args: args)
    primitive.def_abstract_eval(lambda *avals: avals)
    _register_lowering(primitive, lambda context, *args: args)
    _batchers[primitive], _jvps[primitive] = batch, jvp
    return primitive


def first_lane(predicate: Any, values: Any = None) -> tuple[jax.Array, Any]:
    """Whether a scalar predicate holds in any lane, and the values in the first where it does.

    This covers every `vmap`, running now or applied later. The results are not batched, so a
    `lax.cond` on them still skips a branch, and they have no gradient.
    """
    leaves, tree = jax.tree_util.tree_flatten(values)
    holds, *rows = _first_lane().bind(*map(jnp.asarray, [predicate, *leaves]))
    return holds, jax.tree_util.tree_unflatten(tree, rows)
