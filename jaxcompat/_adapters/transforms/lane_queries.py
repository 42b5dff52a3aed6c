"""Ask a running `vmap` about its lanes. Only a batching rule gets to see them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxcompat._adapters.probe import require
from jaxcompat._adapters.values.types import Primitive

_batchers = require("vmap over States", "jax.interpreters.batching.primitive_batchers")


@functools.cache
def _asking() -> Any:
    primitive = Primitive("ask_vmap")
    _batchers[primitive] = lambda args, dims, *, rule: rule(args, dims)
    return primitive


def _ask(rule: Callable[[Sequence[Any], Sequence[Any]], Any], *args: Any) -> Any:
    return _asking().bind(*args, rule=rule)


def lane_index(mapped: Any) -> Any:
    """0, 1, 2, … across the lanes of the innermost `vmap`, which must be mapping `mapped`."""

    def rule(args: Sequence[Any], dims: Sequence[Any]) -> tuple[Any, int]:
        size = args[0].shape[dims[0]]
        # NumPy's leaves no equation behind, in the usual case that the index is never used.
        arange = np.arange if isinstance(size, int) else jnp.arange
        return arange(size, dtype=np.uint32), 0

    return _ask(rule, mapped)


def are_batched(mapped: Any, values: Sequence[Any]) -> list[bool]:
    """Which values the innermost `vmap` maps, given one, `mapped`, that it is known to."""
    answer: list[bool] = []
    if not any(type(value) is type(mapped) for value in values):
        return [False] * len(values)

    def rule(args: Sequence[Any], dims: Sequence[Any]) -> tuple[Any, Any]:
        answer.extend(dim is not None for dim in dims[1:])
        return args[0], dims[0]

    _ask(rule, mapped, *values)
    return answer
