"""Along which mesh axes a value inside `shard_map` differs from shard to shard."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeVar

import jax

from jaxcompat._adapters.probe import accepts, unsupported
from jaxcompat._adapters.sharding.shard_map import UNTYPED, checked_body, checking_layer, pvary
from jaxcompat._adapters.traces.running_traces import staging_trace
from jaxcompat._adapters.values.types import ShapedArray, Tracer, is_aval, typeof
from jaxcompat._errors import UnsupportedFeatureError

T = TypeVar("T")

HAS_VMA = accepts(ShapedArray, "vma")  # 0.6.0 to 0.9.2
HAS_AXIS_TYPE = accepts(ShapedArray, "manual_axis_type")


def varying_axes(x: object) -> frozenset[Hashable]:
    """Find the axes along which a value varies, in place of `vma` or `manual_axis_type`.

    Args:
        x: An array, an abstract value or a `jax.ShapeDtypeStruct`.

    Returns:
        The names of the axes. None of them outside `shard_map`, or where `check_vma` is off.

    Raises:
        UnsupportedFeatureError: Through JAX 0.5.3, whose types do not hold the axes, if `x` is a
            type, or belongs to a `jit`, a loop or a branch inside `shard_map`.
    """
    if UNTYPED and (body := checked_body.get()) is not None and checking_layer(x) is None:
        is_staged = isinstance(x, Tracer) and staging_trace() != body
        if is_staged or is_aval(x):
            error = unsupported(
                "varying_axes of a type, or inside a jit or a loop", "0.6.0 or later"
            )
            raise UnsupportedFeatureError(f"{error} vary_like works on every release.")
    return known_varying_axes(x)


def known_varying_axes(x: object) -> frozenset[Hashable]:
    """As `varying_axes`, with none where that cannot be told."""
    if UNTYPED:
        checked = checking_layer(x)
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
