"""Between values, their types, and the shapes that users see."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from jaxcompat._adapters.probe import accepts, require
from jaxcompat._adapters.values.types import ShapedArray, from_core, typeof

_AbstractValue = from_core("AbstractValue")
_mapped_aval = require("Tracing a loop", "jax._src.core.mapped_aval")
_abstractify = require("Tracing from shapes", "jax.api_util.shaped_abstractify")
_convert = require("Restoring a weak type", "jax._src.lax.lax._convert_element_type")
_zeros = require("Skipping a branch", "jax.interpreters.ad.zeros_like_aval")

_SHAPES_KEEP_WEAK_TYPE = accepts(jax.ShapeDtypeStruct, "weak_type")


def aval_or_none(x: Any) -> Any:
    """The type of an array or of a stand-in for one. None for anything else."""
    try:
        return typeof(x)
    except TypeError:
        if isinstance(x, _AbstractValue):
            return x
        return _abstractify(x) if isinstance(x, jax.ShapeDtypeStruct) else None


def row_aval(aval: ShapedArray) -> Any:
    """The type of `x[0]`, sharding included."""
    return _mapped_aval(aval.shape[0], 0, aval)


def shape_of(aval: ShapedArray) -> Any:
    """The `ShapeDtypeStruct` that `jax.eval_shape` would report."""
    options: dict[str, Any] = {"weak_type": aval.weak_type} if _SHAPES_KEEP_WEAK_TYPE else {}
    mesh = getattr(getattr(aval, "sharding", None), "mesh", None)
    if mesh is not None and not mesh.empty:
        options["sharding"] = aval.sharding
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, **options)  # type: ignore[no-untyped-call]


def zeros_of(aval: ShapedArray) -> Any:
    """A value of exactly this type: as weak, as sharded, and varying along the same mesh axes."""
    if not jnp.issubdtype(aval.dtype, jax.dtypes.extended):
        return _zeros(aval)
    key = jnp.zeros((), aval.dtype)  # JAX's zero for a key is a tangent, and no key.
    return jnp.where(_zeros(aval.update(dtype=jnp.dtype(bool))), key, key)  # type: ignore[no-untyped-call]


def weakly_typed(x: jax.Array) -> jax.Array:
    """`x` with a weak type. No public function gives one to an array that is not a scalar."""
    weak: jax.Array = _convert(x, x.dtype, weak_type=True)
    return weak


def is_reference(aval: object) -> bool:
    """Whether this is the type of a mutable array, a `jax.Ref`."""
    return type(aval) is not ShapedArray and hasattr(aval, "inner_aval")


def is_symbolic_size(x: object) -> bool:
    """Whether this is a dimension that `jax.export` leaves open."""
    return hasattr(type(x), "dimension_as_value")
