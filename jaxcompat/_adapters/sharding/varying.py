"""Along which mesh axes a value inside `shard_map` differs from shard to shard."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeVar

import jax

from jaxcompat._adapters.probe import accepts, require, unsupported
from jaxcompat._adapters.sharding.shard_map import UNTYPED, pvary
from jaxcompat._adapters.traces.tracer_layers import layers
from jaxcompat._adapters.values.types import ShapedArray, is_aval, typeof

T = TypeVar("T")

HAS_VMA = accepts(ShapedArray, "vma")  # 0.6.0 to 0.9.2
HAS_AXIS_TYPE = accepts(ShapedArray, "manual_axis_type")

if UNTYPED:
    _RewriteTracer = require("sharding.varying_axes", "jax.experimental.shard_map.RewriteTracer")


def varying_axes(x: object) -> frozenset[Hashable]:
    """Find the axes along which a value varies, in place of `vma` or `manual_axis_type`.

    Through JAX 0.5.3 types do not hold them. They are then known only for a value in the body of
    `shard_map` itself, and not inside a `jit`, a loop or a branch there, where none is needed.

    Args:
        x: An array, an abstract value or a `jax.ShapeDtypeStruct`.

    Returns:
        The names of the axes. None of them outside `shard_map`, or where `check_vma` is off.
    """
    if UNTYPED:
        checked: Any = next((t for t in layers(x) if isinstance(t, _RewriteTracer)), None)
        return frozenset(() if checked is None else {*checked._trace.mesh.axis_names} - checked.rep)
    if not (HAS_VMA or HAS_AXIS_TYPE):
        raise unsupported("sharding.varying_axes")
    aval: Any = x if is_aval(x) else typeof(x)
    if not hasattr(aval, "shape"):  # a token
        return frozenset()
    return frozenset(aval.vma if HAS_VMA else aval.manual_axis_type.varying)


def vary_like(x: T, like: object) -> T:
    """Mark values as varying wherever another does, as the first carry of a loop may need.

    Args:
        x: A pytree of arrays. Axes along which they vary already are left alone.
        like: An array, an abstract value or a `jax.ShapeDtypeStruct`.

    Returns:
        The same values. Outside `shard_map` nothing is done.
    """
    if UNTYPED:  # JAX marks the values itself, where they meet
        return x
    axes = varying_axes(like)
    marked: T = jax.tree.map(lambda leaf: pvary(leaf, axes - varying_axes(leaf)), x)
    return marked
