"""`vmap_method` for calls that leave JAX: `pure_callback` and `ffi_call`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import jax

from jaxcompat._adapters.probe import require, unavailable
from jaxcompat._adapters.rules import registration
from jaxcompat._adapters.rules.shard_local import def_shard_local
from jaxcompat._adapters.values.types import Primitive, ShapedArray
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError, UnsupportedFeatureError

_METHODS = (
    "sequential",
    "sequential_unrolled",
    "expand_dims",
    "broadcast_all",
    "legacy_vectorized",
)

# No probe can see which strings a parameter takes, or what leaving one out means.
_CAN_UNROLL = jax_version.release >= (0, 5, 1)
# Before 0.6.0, `vmap` falls back on a loop unless the old option is given as None.
_NO_FALLBACK = {"vectorized": None} if jax_version.release < (0, 6) else {}


def check_vmap_method(vmap_method: str | None) -> None:
    if vmap_method is not None and vmap_method not in _METHODS:
        raise InvalidValueError(f"vmap_method must be one of {_METHODS}, but got {vmap_method!r}.")


def native_options(vmap_method: str | None) -> dict[str, Any]:
    """The keywords that ask for this method, from a JAX that has `vmap_method`."""
    if vmap_method == "sequential_unrolled" and not _CAN_UNROLL:
        vmap_method = "sequential"
    return {"vmap_method": vmap_method, **_NO_FALLBACK}


def result_avals(shapes: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(ShapedArray(tuple(s.shape), s.dtype) for s in shapes)


def _batch(primitive: Any, args: Sequence[Any], dims: Sequence[int | None], **params: Any) -> Any:
    method = params["vmap_method"]
    if method is None:
        raise UnsupportedFeatureError(
            f"{primitive.name} under vmap needs a vmap_method. Pass one of {_METHODS}."
        )
    lanes = {
        i: registration.moveaxis(args[i], dim, 0) for i, dim in enumerate(dims) if dim is not None
    }
    size = len(next(iter(lanes.values())))

    def call(batched: dict[int, Any], shared: Sequence[Any]) -> Any:
        return primitive.bind(*(batched.get(i, x) for i, x in enumerate(shared)), **params)

    if method.startswith("sequential"):
        unroll = max(size, 1) if method == "sequential_unrolled" else 1
        _, outs = jax.lax.scan(lambda _, lane: (None, call(lane, args)), None, lanes, unroll=unroll)
    else:
        lead = {"expand_dims": (1,), "broadcast_all": (size,), "legacy_vectorized": ()}[method]
        params["result_avals"] = tuple(
            ShapedArray((size, *aval.shape), aval.dtype) for aval in params["result_avals"]
        )
        shared = [x if i in lanes else jax.lax.broadcast(x, lead) for i, x in enumerate(args)]
        outs = call(lanes, shared)
    return outs, [0] * len(outs)


def with_vmap_methods(name: str, call: Callable[..., Sequence[Any]]) -> Any:
    """A function that binds `call(*args, result_avals, **params)` and also takes `vmap_method`.

    Before 0.4.35 JAX can only loop, or pass batched and shared operands alike, which loses track
    of the axes under two `vmap`s. So we batch in a primitive of our own, which lowers to JAX's.
    """

    def run(*args: Any, vmap_method: str | None, **params: Any) -> Sequence[Any]:
        return call(*args, **params)

    def refuse_derivative(*args: Any, **params: Any) -> NoReturn:
        raise InvalidValueError(f"{name} has no JVP rule. Give it one with jax.custom_jvp.")

    try:
        primitive = Primitive(name)
        primitive.multiple_results = True
        primitive.def_impl(run)
        primitive.def_abstract_eval(lambda *avals, result_avals, **params: result_avals)
        lower_fun = require(name, "jax.interpreters.mlir.lower_fun")
        registration.register_lowering(primitive, lower_fun(run, multiple_results=True))
        registration.def_batching(primitive, partial(_batch, primitive))
        def_shard_local(primitive)
        require(name, "jax.interpreters.ad.primitive_jvps")[primitive] = refuse_derivative
        # A callback's `sharding` names a device, which lowering is otherwise not told about.
        require(name, "jax._src.dispatch.prim_requires_devices_during_lowering").add(primitive)
    except UnsupportedFeatureError:
        return unavailable(name)
    return primitive.bind
