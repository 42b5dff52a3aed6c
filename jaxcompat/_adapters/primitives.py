"""What the author of a primitive needs to write its rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from jaxcompat._adapters.probe import accepts, find, is_available, native, require, unsupported
from jaxcompat._adapters.types import Primitive, ShapedArray, from_core, typeof
from jaxcompat._errors import InvalidTypeError

Zero = native("rules.Zero")
control_flow_allowed_effects = native("rules.control_flow_allowed_effects")
lowerable_effects = native("rules.lowerable_effects")
moveaxis = native("rules.moveaxis")
register_lowering = native("rules.register_lowering")

# JAX's name for it went in 0.10.2. Its value was always None.
not_mapped = None

_batchers = native("rules.def_batching")


def _check_primitive(primitive: Any, caller: str) -> None:
    # JAX's rule tables take any key, and the rule is then never found.
    if not isinstance(primitive, Primitive):
        raise InvalidTypeError(
            f"{caller} takes a Primitive first, such as Primitive('name'), but got {primitive!r}."
        )


def def_batching(primitive: Any, rule: Callable[..., Any]) -> None:
    """Give `primitive` its rule for `vmap`: `rule(args, dims, **params) -> (out, out_dim)`.

    Each of `dims` is an axis or `not_mapped`, and at least one is an axis.
    """
    _check_primitive(primitive, "def_batching")
    if not callable(rule):
        raise InvalidTypeError(f"A batching rule is a function of (args, dims), not {rule!r}.")
    _batchers[primitive] = rule


# Through 0.5.3 shard_map wants two rules from each primitive. Later ones read its operands' types.
_NEEDS_REPLICATION_RULES = jax.__version_info__ < (0, 6)
if _NEEDS_REPLICATION_RULES:
    _register_check, _register_rewrite = (
        require("rules.def_shard_local", f"jax.experimental.shard_map.{name}")
        for name in ["register_check", "register_standard_rewrite"]
    )


def _replicated_where_all_operands_are(mesh: Any, *replicated: Any, **params: Any) -> set[Any]:
    return set(mesh.axis_names).intersection(*(axes for axes in replicated if axes is not None))


def def_shard_local(primitive: Any) -> None:
    """Declare that `primitive` works on each shard alone, so that `shard_map` can check it."""
    _check_primitive(primitive, "def_shard_local")
    if _NEEDS_REPLICATION_RULES:
        _register_check(primitive)(_replicated_where_all_operands_are)
        _register_rewrite(primitive)


_has_new_name = is_available(ShapedArray) and hasattr(ShapedArray, "to_tangent_aval")  # 0.4.34


def zero_tangent(x: Any) -> Any:
    """The symbolic zero tangent of the value `x`. That of an integer has dtype `float0`."""
    aval = typeof(x)
    if _has_new_name:
        return Zero(aval.to_tangent_aval())
    if not is_available(ShapedArray):
        raise unsupported("rules.zero_tangent")
    return Zero(aval.at_least_vspace())


unmapped_aval = _unmapped_aval = from_core("unmapped_aval")

if accepts(_unmapped_aval, "axis_name"):  # through 0.5.0
    _no_axis_name = find("jax._src.core.no_axis_name")

    def unmapped_aval(size: int, axis: int | None, aval: Any) -> Any:  # type: ignore[no-redef]
        """`aval` with an axis of this size put in at position `axis`."""
        return _unmapped_aval(size, _no_axis_name, axis, aval)
