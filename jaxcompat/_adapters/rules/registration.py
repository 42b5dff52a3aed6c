"""What the author of a primitive needs to write its rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import jax

from jaxcompat._adapters.probe import accepts, is_available, native, require, unsupported
from jaxcompat._adapters.rules.axis_batching import register_with_axis
from jaxcompat._adapters.traces.primitive import Primitive
from jaxcompat._adapters.values.types import AbstractValue, ShapedArray, typeof
from jaxcompat._errors import InvalidTypeError

if TYPE_CHECKING:
    from jax._src.ad_util import Zero as Zero
    from jax._src.effects import control_flow_allowed_effects as control_flow_allowed_effects
    from jax._src.effects import lowerable_effects as lowerable_effects

    def moveaxis(x: jax.Array, src: int, dst: int) -> jax.Array:
        """JAX's own function for batching rules: move the axis `src` of `x` to `dst`."""

else:
    Zero = native("rules.Zero")
    control_flow_allowed_effects = native("rules.control_flow_allowed_effects")
    lowerable_effects = native("rules.lowerable_effects")
    moveaxis = native("rules.moveaxis")

not_mapped = None
"""What a batching rule sees as the axis of an unmapped operand. JAX's name went in 0.10.2."""

if TYPE_CHECKING:
    NotMapped: TypeAlias = None
    """The type of `not_mapped`."""
else:
    NotMapped = type(None)

Rule = TypeVar("Rule", bound=Callable[..., Any])

_batchers = native("rules.def_batching")
_register_lowering = native("rules.register_lowering")


def check_primitive(primitive: Any, caller: str) -> None:
    # JAX's rule tables take any key, and the rule is then never found.
    if not isinstance(primitive, Primitive):
        raise InvalidTypeError(
            f"{caller} takes a Primitive first, such as Primitive('name'), but got {primitive!r}."
        )


def def_batching(
    primitive: Primitive, rule: Callable[..., tuple[Any, Any]], *, with_axis: bool = False
) -> None:
    """Give a primitive its rule for `vmap`, in place of assigning to JAX's table.

    Args:
        primitive: The primitive.
        rule: `rule(args, dims, **params)` gives `(out, out_dim)`. Each of `dims` is an axis or
            `not_mapped`, and at least one is an axis.
        with_axis: Whether the rule is `rule(axis, args, dims, **params)`, where `axis` is a
            `BatchAxis`. It is then also called with no mapped operand, if the parameter
            `axis_name` is or holds the axis's name. Call `def_abstract_eval` first.

    Raises:
        TypeError: If the arguments are not a primitive and a function.

    Examples:
        >>> double_p = core.Primitive("double")
        >>> _ = double_p.def_impl(lambda x: 2 * x)
        >>> rules.def_batching(double_p, lambda args, dims: (double_p.bind(*args), dims[0]))
        >>> jax.vmap(double_p.bind)(jnp.arange(2)).tolist()
        [0, 2]
    """
    check_primitive(primitive, "def_batching")
    if not callable(rule):
        raise InvalidTypeError(f"A batching rule is a function of (args, dims), not {rule!r}.")
    if with_axis:
        register_with_axis(primitive, rule)
    else:
        _batchers[primitive] = rule


def register_lowering(
    prim: Primitive, rule: Rule, platform: str | None = None, *more: Any, **options: Any
) -> Rule:
    """Like `mlir.register_lowering`, which from 0.7.0 no longer returns the rule.

    Args:
        prim: The primitive.
        rule: `rule(context, *operands, **params)` gives MLIR values. `mlir.lower_fun` makes one
            from a JAX function.
        platform: Such as `"cpu"` or `"cuda"`. By default, all.
        *more: Further options of this release's function, by position.
        **options: The same, by name: from 0.7.0, `inline` and `cacheable`.

    Returns:
        `rule`, so that `partial(register_lowering, prim)` can be a decorator.

    Raises:
        NotImplementedError: If JAX knows no such platform.
    """
    _register_lowering(prim, rule, platform, *more, **options)
    return rule


# The method that gives the type of a tangent was renamed in 0.4.34.
_TANGENT_TYPE = next(
    (
        name
        for name in ["to_tangent_aval", "at_least_vspace"]
        if is_available(ShapedArray) and hasattr(ShapedArray, name)
    ),
    None,
)


def zero_tangent(x: object) -> Zero:
    """Make the symbolic zero tangent of a value, as `Zero.from_primal_value` did.

    Args:
        x: An array or a tracer.

    Returns:
        A `Zero`. That of an integer has dtype `float0`.

    Examples:
        >>> rules.zero_tangent(jnp.ones(3)).aval.shape
        (3,)
    """
    if _TANGENT_TYPE is None:
        raise unsupported("rules.zero_tangent")
    return Zero(getattr(typeof(x), _TANGENT_TYPE)())


_unmapped_aval = native("core.unmapped_aval")

if TYPE_CHECKING:
    from jax._src.core import unmapped_aval as unmapped_aval
elif accepts(_unmapped_aval, "axis_name"):  # through 0.5.0
    _no_axis_name = require("core.unmapped_aval", "jax._src.core.no_axis_name")

    def unmapped_aval(size: int, axis: int | None, aval: AbstractValue) -> AbstractValue:
        """Add a batch axis to a type. Unlike JAX's function of old, it takes no `axis_name`.

        Args:
            size: The length of the axis.
            axis: Its position, or None to add no axis.
            aval: The type of one lane.

        Returns:
            The type of the whole batch.
        """
        return _unmapped_aval(size, _no_axis_name, axis, aval)

else:
    unmapped_aval = _unmapped_aval
