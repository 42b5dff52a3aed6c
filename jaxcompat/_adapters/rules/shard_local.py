"""Let a primitive that works on each shard alone take part in the checks of `shard_map`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding

from jaxcompat._adapters.probe import require, unsupported
from jaxcompat._adapters.rules.registration import check_primitive
from jaxcompat._adapters.sharding.shard_map import UNTYPED, pvary
from jaxcompat._adapters.sharding.varying import HAS_AXIS_TYPE, HAS_VMA, varying_axes
from jaxcompat._adapters.traces.primitive import Primitive
from jaxcompat._adapters.values.types import ShapedArray, typeof
from jaxcompat._errors import InvalidValueError

if UNTYPED:
    _register_check, _register_rewrite = (
        require("rules.def_shard_local", f"jax.experimental.shard_map.{name}")
        for name in ["register_check", "register_standard_rewrite"]
    )


def _replicated(mesh: Any, *operands: Any, **params: Any) -> set[Any]:
    return set(mesh.axis_names).intersection(*(axes for axes in operands if axes is not None))


def _varying(*avals: Any) -> frozenset[Any]:
    """The axes along which any of these varies."""
    return frozenset().union(*map(varying_axes, avals))


def _vary_like(operands: Sequence[Any], aval: ShapedArray) -> Any:
    axes, is_array = _varying(aval, *operands), isinstance(aval, ShapedArray)
    if axes == _varying(aval) or not is_array:
        return aval
    mesh = next(filter(_varying, operands)).sharding.mesh
    sharding = NamedSharding(mesh, aval.sharding.spec)
    if HAS_VMA:
        return aval.update(sharding=sharding, vma=axes)  # type: ignore[no-untyped-call]
    axis_type = aval.manual_axis_type.update(varying=axes)
    return aval.update(sharding=sharding, manual_axis_type=axis_type)  # type: ignore[no-untyped-call]


def _propagate_types(primitive: Any) -> None:
    bind, abstract_eval = primitive.bind, primitive.abstract_eval

    def bind_alike(*args: Any, **params: Any) -> Any:
        # A shared operand must be marked, so that its gradient is summed over the shards.
        axes = _varying(*(typeof(x) for x in args if isinstance(x, jax.Array)))
        if axes:
            args = tuple(pvary(x, axes - _varying(typeof(x))) for x in args)
        return bind(*args, **params)

    def varying_eval(*avals: Any, **params: Any) -> Any:
        out, effects = abstract_eval(*avals, **params)
        if primitive.multiple_results:
            return [_vary_like(avals, aval) for aval in out], effects
        return _vary_like(avals, out), effects

    primitive.bind, primitive.abstract_eval = bind_alike, varying_eval


def register_untyped(primitive: Any) -> None:
    """Through 0.5.3, `shard_map` refuses a primitive that is not in its own tables."""
    if UNTYPED:
        _register_check(primitive)(_replicated)
        _register_rewrite(primitive)


def def_shard_local(primitive: Primitive) -> None:
    """Declare that under `shard_map` the results of a primitive vary wherever an operand does.

    Without this, JAX through 0.5.3 refuses the primitive, and later ones take a result that its
    abstract evaluation built afresh to be the same on all shards.

    Args:
        primitive: A primitive that already has its abstract evaluation.

    Raises:
        ValueError: If `def_abstract_eval` has not been called.
    """
    check_primitive(primitive, "def_shard_local")
    if getattr(primitive.abstract_eval, "__func__", None) is Primitive.abstract_eval:
        raise InvalidValueError(f"Call def_abstract_eval on {primitive} before def_shard_local.")
    if UNTYPED:
        register_untyped(primitive)
    elif HAS_VMA or HAS_AXIS_TYPE:
        _propagate_types(primitive)
    else:
        raise unsupported("rules.def_shard_local")
