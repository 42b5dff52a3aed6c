"""Abstract values as they were while they came in three grades: unshaped, shaped and concrete."""

from __future__ import annotations

from typing import Any

from jaxcompat._adapters.values.types import ShapedArray
from jaxcompat._legacy.stand_ins import for_isinstance

# JAX no longer makes these, so code that tests for them takes its path for traced values.
ConcreteArray = for_isinstance("jax.core.ConcreteArray", "0.4.35")
DShapedArray = for_isinstance("jax.core.DShapedArray", "0.8.1")
UnshapedArray = for_isinstance(
    "jax.core.UnshapedArray", "0.8.1", lambda aval: isinstance(aval, ShapedArray)
)

not_mapped = None

# Takes the rules that libraries register, as they are imported, for steps that JAX has dropped.
unread_rules: dict[Any, Any] = {}


def raise_to_shaped(aval: ShapedArray, weak_type: bool | None = None) -> Any:
    """`aval` without a value, which none carries now, and with this weak type if one is given."""
    if weak_type is None or not isinstance(aval, ShapedArray):
        return aval
    return aval.update(weak_type=weak_type)  # type: ignore[no-untyped-call]
