"""JAX's own IR and type classes, and its functions on them, wherever they live.

Type checkers read JAX's definitions. At run time each name comes through the table of spellings.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

import jax

from jaxcompat._adapters.probe import find, native, optional
from jaxcompat._errors import InvalidTypeError

if TYPE_CHECKING:
    from jax._src.core import AbstractValue as AbstractValue
    from jax._src.core import Atom as Atom
    from jax._src.core import DropVar as DropVar
    from jax._src.core import Jaxpr as Jaxpr
    from jax._src.core import JaxprEqn as JaxprEqn
    from jax._src.core import JaxprEqnContext as JaxprEqnContext
    from jax._src.core import JaxprTypeError as JaxprTypeError
    from jax._src.core import Literal as Literal
    from jax._src.core import ShapedArray as ShapedArray
    from jax._src.core import Tracer as Tracer
    from jax._src.core import Var as Var
    from jax._src.core import eval_jaxpr as eval_jaxpr
    from jax._src.core import mapped_aval as mapped_aval
    from jax._src.core import new_jaxpr_eqn as new_jaxpr_eqn
    from jax._src.dtypes import TypePromotionError as TypePromotionError
    from jax._src.effects import Effect as Effect
    from jax._src.effects import Effects as Effects
    from jax._src.effects import no_effects as no_effects
    from jax._src.interpreters.partial_eval import DynamicJaxprTracer as DynamicJaxprTracer
    from jax._src.linear_util import DebugInfo as DebugInfo
    from jax.typing import ArrayLike

    from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr

    def jaxpr_as_fun(closed_jaxpr: ClosedJaxpr) -> Callable[..., list[Any]]:
        """JAX's own function: make a closed jaxpr callable, with flat inputs and a list result."""

else:
    AbstractValue = native("core.AbstractValue")
    Atom = native("core.Atom")
    DebugInfo = native("core.DebugInfo")
    DropVar = native("core.DropVar")
    DynamicJaxprTracer = native("core.DynamicJaxprTracer")
    Effect = native("core.Effect")
    Effects = native("core.Effects")
    Jaxpr = native("core.Jaxpr")
    JaxprEqn = native("core.JaxprEqn")
    JaxprEqnContext = native("core.JaxprEqnContext")
    Literal = native("core.Literal")
    ShapedArray = native("core.ShapedArray")
    Tracer = native("core.Tracer")
    Var = native("core.Var")
    eval_jaxpr = native("core.eval_jaxpr")
    jaxpr_as_fun = native("core.jaxpr_as_fun")
    mapped_aval = native("core.mapped_aval")
    new_jaxpr_eqn = native("core.new_jaxpr_eqn")
    no_effects = native("core.no_effects")
    # An `except` clause cannot take a stand-in, so these fall back on their bases.
    JaxprTypeError = optional("core.JaxprTypeError") or TypeError
    TypePromotionError = optional("core.TypePromotionError") or ValueError

# Untyped, for strictly checked code that defines primitives: JAX leaves their methods unannotated.
Primitive = native("core.Primitive")


def from_core(name: str) -> Any:
    """One of the names of `jaxcompat.core`, untyped."""
    return native(f"core.{name}")


get_aval = optional("core.typeof") or native("core.typeof", "get_aval")
# Through 0.4.35 the type of a concrete array carries its value, and so equals no other.
ConcreteArray = find("jax.core.ConcreteArray")

if TYPE_CHECKING:

    @overload
    def typeof(x: ArrayLike | jax.ShapeDtypeStruct, /) -> ShapedArray: ...
    @overload
    def typeof(x: object, /) -> AbstractValue: ...
    def typeof(x: object, /) -> AbstractValue:
        """The type of a value, as `jax.typeof` gives it: never a `ConcreteArray`.

        Args:
            x: An array, a tracer, a Python scalar or a `jax.ShapeDtypeStruct`.

        Returns:
            Its `ShapedArray`, with a weak type kept.

        Raises:
            TypeError: If `x` is no value of JAX.
        """

elif ConcreteArray:
    _raise_to_shaped = native("core.typeof", "raise_to_shaped")

    def typeof(x, /):
        """The type of a value, as `jax.typeof` gives it: never a `ConcreteArray`."""
        aval = getattr(x, "aval", None)
        return aval if type(aval) is ShapedArray else _raise_to_shaped(get_aval(x))

else:
    typeof = get_aval


_check_jaxpr = native("core.check_jaxpr")


def check_jaxpr(jaxpr: Jaxpr | ClosedJaxpr) -> None:
    """Like JAX's function, which before 0.7.2 takes only an open jaxpr.

    Args:
        jaxpr: An open or closed jaxpr.

    Raises:
        JaxprTypeError: If a variable is undefined, or an equation's types or effects are wrong.

    Examples:
        >>> core.check_jaxpr(jax.make_jaxpr(jnp.sin)(1.0))
    """
    _check_jaxpr(getattr(jaxpr, "jaxpr", jaxpr))


def is_aval(x: object) -> bool:
    return hasattr(type(x), "str_short")  # not `isinstance`: tracing outlives `AbstractValue`


def as_aval(x: object, caller: str) -> Any:
    """`x` if it is an abstract value, or the one that a `ShapeDtypeStruct` describes."""
    if isinstance(x, jax.ShapeDtypeStruct):
        return typeof(x)
    if not is_aval(x):
        raise InvalidTypeError(
            f"{caller} takes abstract values, such as typeof(x), not a {type(x).__name__}."
        )
    return x
