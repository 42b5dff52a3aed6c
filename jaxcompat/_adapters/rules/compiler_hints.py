"""What a library says to the compilers under JAX."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeVar

import jax

from jaxcompat._adapters.probe import native, optional, require
from jaxcompat._adapters.rules.registration import def_batching, register_lowering
from jaxcompat._adapters.rules.shard_local import register_untyped
from jaxcompat._adapters.values.types import Primitive
from jaxcompat._adapters.versions import jax_version

T = TypeVar("T")

# JAX's barrier is public from 0.4.33, and has rules for all transforms from 0.5.3.
_BARRIER_IS_COMPLETE = jax_version.release >= (0, 5, 3)
if _BARRIER_IS_COMPLETE:
    _jax_barrier = native("rules.optimization_barrier")
else:
    _jax_barrier = optional("rules.optimization_barrier") or require(
        "rules.optimization_barrier", "jax._src.ad_checkpoint._optimization_barrier"
    )
    _lower_fun = require("rules.optimization_barrier", "jax.interpreters.mlir.lower_fun")
    _jvps = require("rules.optimization_barrier", "jax.interpreters.ad.primitive_jvps")
    _transposes = require("rules.optimization_barrier", "jax.interpreters.ad.primitive_transposes")


@functools.cache
def _barrier() -> Any:
    """An identity that lowers to JAX's barrier."""
    primitive = Primitive("optimization_barrier")

    def batch(args: Sequence[Any], dims: Sequence[Any]) -> tuple[Any, Any]:
        return primitive.bind(*args), dims

    primitive.multiple_results = True
    primitive.def_impl(lambda *args: [*map(jax.numpy.asarray, args)])
    primitive.def_abstract_eval(lambda *avals: avals)
    register_lowering(primitive, _lower_fun(lambda *xs: _jax_barrier(xs), multiple_results=True))
    def_batching(primitive, batch)
    _jvps[primitive] = lambda primals, tangents: (primitive.bind(*primals), tangents)
    _transposes[primitive] = lambda cotangents, *operands: cotangents
    register_untyped(primitive)
    return primitive


def optimization_barrier(operand: T, /) -> T:
    """Like `jax.lax.optimization_barrier`, on every release and under every transform.

    Args:
        operand: A pytree of arrays.

    Returns:
        The same values. The compiler computes them all before any use, and moves nothing across.

    Examples:
        >>> float(jax.grad(lambda x: 2 * rules.optimization_barrier(x))(1.0))
        2.0
    """
    if _BARRIER_IS_COMPLETE:
        return _jax_barrier(operand)  # type: ignore[no-any-return]
    leaves, tree = jax.tree.flatten(operand)
    return jax.tree.unflatten(tree, _barrier().bind(*leaves))  # type: ignore[no-any-return]


def triton_params(*, num_warps: int | None = None, num_stages: int | None = None) -> object:
    """Make the `compiler_params` of a `pallas_call` that Triton compiles. It imports Pallas.

    Args:
        num_warps: How many warps run each program. By default, Triton's choice.
        num_stages: How deeply its loops are pipelined. By default, Triton's choice.

    Returns:
        An instance of this release's class for them, or the dictionary that came before it.

    Raises:
        UnsupportedFeatureError: From JAX 0.12.2, whose Pallas has no Triton backend.
    """
    given = {"num_warps": num_warps, "num_stages": num_stages}
    options = {name: value for name, value in given.items() if value is not None}
    # A later JAX that merely lacks the class must not be taken for one that reads dictionaries.
    if jax_version.release < (0, 4, 33):
        return {"triton": options}
    return native("rules.triton_params")(**options)
