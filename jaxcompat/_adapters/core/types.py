"""JAX's own IR and type classes, wherever they live."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxcompat._adapters.probe import find, require


def from_core(name: str) -> Any:
    """A name that has wandered between JAX's three `core` modules, which all hold one object.

    `jax.extend` comes last because importing it would add up to 5% to `import jax`.
    """
    return require(name, f"jax.core.{name}", f"jax._src.core.{name}", f"jax.extend.core.{name}")


DropVar = from_core("DropVar")
Jaxpr = from_core("Jaxpr")
JaxprEqn = from_core("JaxprEqn")
Literal = from_core("Literal")
Primitive = from_core("Primitive")
ShapedArray = from_core("ShapedArray")
Tracer = from_core("Tracer")
Var = from_core("Var")
eval_jaxpr = from_core("eval_jaxpr")

_typeof = find("jax.typeof")
_get_aval = _typeof or from_core("get_aval")
# Through 0.4.35 the type of a concrete array carries its value, and so equals no other.
_raise_to_shaped = find("jax.core.ConcreteArray") and from_core("raise_to_shaped")


def _shaped_typeof(x: Any, /) -> Any:
    """The `ShapedArray` of an array value, with its weak type kept."""
    aval = getattr(x, "aval", None)
    return aval if type(aval) is ShapedArray else _raise_to_shaped(_get_aval(x))


typeof: Callable[[Any], Any] = _shaped_typeof if _raise_to_shaped else _get_aval
