"""What the author of a primitive needs to write its rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxcompat._adapters.core.types import Primitive, ShapedArray, from_core, typeof
from jaxcompat._adapters.probe import accepts, find, is_available, native, unsupported
from jaxcompat._errors import InvalidTypeError

Zero = native("rules.Zero")
control_flow_allowed_effects = native("rules.control_flow_allowed_effects")
lowerable_effects = native("rules.lowerable_effects")
moveaxis = native("rules.moveaxis")
register_lowering = native("rules.register_lowering")

# JAX's name for it went in 0.10.2. Its value was always None.
not_mapped = None

_batchers = native("rules.def_batching")


def check_primitive(primitive: Any, caller: str) -> None:
    # JAX's rule tables take any key, and the rule is then never found.
    if not isinstance(primitive, Primitive):
        raise InvalidTypeError(
            f"{caller} takes a Primitive first, such as Primitive('name'), but got {primitive!r}."
        )


def def_batching(primitive: Any, rule: Callable[..., Any]) -> None:
    """Give `primitive` its rule for `vmap`: `rule(args, dims, **params) -> (out, out_dim)`.

    Each of `dims` is an axis or `not_mapped`, and at least one is an axis.
    """
    check_primitive(primitive, "def_batching")
    if not callable(rule):
        raise InvalidTypeError(f"A batching rule is a function of (args, dims), not {rule!r}.")
    _batchers[primitive] = rule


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

    def unmapped_aval(size: int, axis: int | None, aval: Any) -> Any:
        """`aval` with an axis of this size put in at position `axis`."""
        return _unmapped_aval(size, _no_axis_name, axis, aval)
