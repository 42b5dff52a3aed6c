"""Go around the caches that JAX has put in the way of values which cannot be their keys."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

from jaxcompat._adapters.probe import find
from jaxcompat._legacy import callers

Function = Callable[..., Any]


def _can_be_a_key(value: object) -> bool:
    try:
        hash(value)
        return not callable(value) or weakref.ref(value) is not None
    except TypeError:
        return False


def with_any_bodies(*places: int | str) -> Callable[[Function], Function]:
    """Let a loop or a branch take, at these arguments, a function object that holds tracers.

    Such an object hashes by its contents, and tracers were hashable through 0.4.29.
    """

    def keyed(body: Any) -> Any:
        if not callable(body) or _can_be_a_key(body):
            return body
        callers.note("hash(Tracer)")
        return functools.partial(body)

    def wrap(native: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            return native(
                *(keyed(arg) if place in places else arg for place, arg in enumerate(args)),
                **{name: keyed(arg) if name in places else arg for name, arg in kwargs.items()},
            )

        return call

    return wrap


def restore() -> None:
    """Let a primitive take parameters that are unhashable (0.7.0) or have `__slots__` (0.7.2)."""
    tracing = find("jax._src.interpreters.partial_eval")
    cached = find("jax._src.interpreters.partial_eval._cached_abstract_eval")
    uncached_in_lowering = find("jax._src.interpreters.mlir._uncacheable_primitives")
    if cached is None or uncached_in_lowering is None:
        return

    def abstract_eval(primitive: Any, /, *avals: Any, **params: Any) -> Any:
        try:
            hash(tuple(params.values()))  # This cache looks into a dict, and lowering's does not.
            return cached(primitive, *avals, **params)
        except TypeError:
            if all(map(_can_be_a_key, params.values())):
                raise
        callers.note("Primitive.bind(parameters that cannot be cached)")
        uncached_in_lowering.add(primitive)
        return primitive.abstract_eval(*avals, **params)

    tracing._cached_abstract_eval = abstract_eval
