"""JAX's own IR and type classes, wherever they live."""

from __future__ import annotations

from typing import Any

from jaxcompat._adapters.probe import require


def from_core(name: str) -> Any:
    """A name that has wandered between JAX's three `core` modules."""
    return require(name, f"jax.extend.core.{name}", f"jax.core.{name}", f"jax._src.core.{name}")


ClosedJaxpr = from_core("ClosedJaxpr")
DropVar = from_core("DropVar")
Jaxpr = from_core("Jaxpr")
JaxprEqn = from_core("JaxprEqn")
Literal = from_core("Literal")
Primitive = from_core("Primitive")
ShapedArray = from_core("ShapedArray")
Tracer = from_core("Tracer")
Var = from_core("Var")
eval_jaxpr = from_core("eval_jaxpr")
