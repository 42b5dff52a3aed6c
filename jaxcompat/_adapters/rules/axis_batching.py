"""Batching rules that are told which `vmap` they serve, as those of collectives must be."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from jaxcompat._adapters.probe import find, is_available, native, require, unsupported
from jaxcompat._adapters.traces.running_traces import LINKED

_FEATURE = "A batching rule with its axis"
_no_axis_name = require(_FEATURE, "jax._src.core.no_axis_name")

if LINKED:
    _batchers = native("rules.def_batching", "fancy_primitive_batchers")
else:
    _batchers = native("rules.def_batching", "axis_primitive_batchers")
    _substitutions = require(_FEATURE, "jax._src.core.axis_substitution_rules")
    _AxisPrimitive = require(_FEATURE, "jax._src.core.AxisPrimitive")
    # From 0.4.26 this effect is how a `jit` or a loop tells `vmap` that its body names an axis.
    _NamedAxisEffect = find("jax._src.core.NamedAxisEffect")


class BatchAxis(NamedTuple):
    """The axis of one `vmap`, as `def_batching(..., with_axis=True)` gives it to a rule.

    Attributes:
        name: Its `axis_name`, or None.
        size: Its length.
    """

    name: Hashable
    size: int


def _named_axes(params: Mapping[str, Any]) -> tuple[Hashable, ...]:
    names = params.get("axis_name")
    return () if names is None else names if isinstance(names, tuple) else (names,)


def register_with_axis(primitive: Any, rule: Callable[..., Any]) -> None:
    if not is_available(_no_axis_name):
        raise unsupported(_FEATURE)

    def batch(name: Any, size: int, args: Sequence[Any], dims: Any, params: Any) -> Any:
        if all(dim is None for dim in dims) and name not in _named_axes(params):
            out = primitive.bind(*args, **params)
            return out, [None] * len(out) if primitive.multiple_results else None
        return rule(BatchAxis(None if name is _no_axis_name else name, size), args, dims, **params)

    if LINKED:
        _batchers[primitive] = lambda axis, args, dims, /, **params: batch(
            axis.name, axis.size, args, dims, params
        )
    else:
        _batchers[primitive] = lambda size, name, _, args, dims, /, **params: batch(
            name, size, args, dims, params
        )
        _declare_axis_name(primitive)


def _declare_axis_name(primitive: Any) -> None:
    """Before 0.4.36 a `vmap` sees no operation on unmapped operands, unless it names the axis."""
    abstract_eval = primitive.abstract_eval

    def substitute(params: Any, rename: Callable[[Any], Any], traverse: bool) -> Any:
        old = _named_axes(params)
        new = tuple(name for each in old for name in rename(each))
        return params if new == old else {**params, "axis_name": new}

    def with_effects(*avals: Any, **params: Any) -> Any:
        out, effects = abstract_eval(*avals, **params)
        return out, {*effects, *map(_NamedAxisEffect, _named_axes(params))}

    _substitutions[primitive] = substitute
    if "bind" not in vars(primitive):
        primitive.bind = functools.partial(_AxisPrimitive.bind, primitive)
    if _NamedAxisEffect:
        primitive.abstract_eval = with_effects
