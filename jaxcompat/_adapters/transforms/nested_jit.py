"""Stage a call to a jaxpr as `jax.jit` would, without tracing it a second time."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxcompat._adapters.traces.debug_info import renamed
from jaxcompat._adapters.traces.trace_caches import trace_settings
from jaxcompat._adapters.traces.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import ShapedArray, Tracer


def _equation(inputs: int, outputs: int) -> Any:
    """The equation that `jax.jit` makes of a function with this many inputs and outputs."""

    def sample(*args: Any) -> list[Any]:
        return [args[0] + args[i % inputs] for i in range(outputs)]

    scalar = ShapedArray((), jnp.dtype("float32"))
    (equation,) = trace_to_jaxpr(jax.jit(sample), [scalar] * inputs).jaxpr.eqns
    return equation


@functools.lru_cache(64)
def _sample(settings: Hashable) -> Any:
    """The parameters of a jit equation differ in most releases, so they are taken from one."""
    return _equation(2, 3)


def _params(sample: Any, closed: ClosedJaxpr, name: str) -> dict[str, Any]:
    """In the sample, a tuple of two runs over the inputs and a tuple of three over the outputs."""
    lengths = {2: len(closed.jaxpr.invars), 3: len(closed.jaxpr.outvars)}
    params = {**sample.params, "jaxpr": closed, "name": name}
    for key, value in sample.params.items():
        if type(value) is tuple and len(value) in lengths:
            params[key] = value[:1] * lengths[len(value)]
    return params


@functools.cache
def can_stage_jit() -> bool:
    """Whether `_params` gives JAX's own parameters for another size. If not, call `jax.jit`."""
    try:
        real = _equation(5, 4).params
        return bool(_params(_equation(2, 3), real["jaxpr"], real["name"]) == real)
    except (KeyError, ValueError):
        return False


_PRUNED: weakref.WeakKeyDictionary[Any, tuple[Any, list[int | None]]] = weakref.WeakKeyDictionary()


def _pruned(closed: ClosedJaxpr) -> tuple[Any, list[int | None]]:
    """The jaxpr without the outputs that are inputs, and which input each output was, if any."""
    if closed not in _PRUNED:
        jaxpr = closed.jaxpr
        inputs = {id(var): place for place, var in enumerate(jaxpr.invars)}
        sources = [inputs.get(id(var)) for var in jaxpr.outvars]
        kept = [var for var in jaxpr.outvars if id(var) not in inputs]
        jaxpr = jaxpr.replace(outvars=kept, debug_info=renamed(jaxpr, (), len(kept)))  # type: ignore[no-untyped-call]
        _PRUNED[closed] = ClosedJaxpr(jaxpr, closed.consts), sources
    return _PRUNED[closed]


def stage_jit(name: str, closed: ClosedJaxpr, args: Sequence[Any]) -> list[Any]:
    """Apply a closed jaxpr, none of whose constants is a tracer, as one jit equation."""
    closed, sources = _pruned(closed)
    sample = _sample(trace_settings())
    results = iter(sample.primitive.bind(*args, **_params(sample, closed, name)))
    return [next(results) if source is None else _array(args[source]) for source in sources]


def _array(x: Any) -> Any:
    return x if isinstance(x, Tracer) else jnp.asarray(x)
