"""Stage a call to a jaxpr as `jax.jit` would, without tracing it a second time."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxcompat._adapters.core.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.core.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.core.types import ShapedArray, Tracer
from jaxcompat._adapters.engine.trace_caches import trace_settings
from jaxcompat._adapters.ir.debug_info import renamed


@functools.lru_cache(64)
def _sample(settings: Hashable) -> Any:
    """The parameters of a jit equation differ in most releases, so they are taken from one.

    It has two inputs and three outputs, which tells what each tuple among them runs over.
    """
    scalar = ShapedArray((), jnp.dtype("float32"))
    jitted = jax.jit(lambda x, y: [x + y, x - y, x * y])
    (equation,) = trace_to_jaxpr(jitted, [scalar, scalar]).jaxpr.eqns
    return equation


_PRUNED: weakref.WeakKeyDictionary[Any, tuple[Any, list[int | None]]] = weakref.WeakKeyDictionary()


def _pruned(closed: Any) -> tuple[Any, list[int | None]]:
    """The jaxpr without the outputs that are inputs, and which input each output was, if any."""
    if closed not in _PRUNED:
        jaxpr = closed.jaxpr
        inputs = {id(var): place for place, var in enumerate(jaxpr.invars)}
        sources = [inputs.get(id(var)) for var in jaxpr.outvars]
        kept = [var for var in jaxpr.outvars if id(var) not in inputs]
        jaxpr = jaxpr.replace(outvars=kept, debug_info=renamed(jaxpr, (), len(kept)))
        _PRUNED[closed] = ClosedJaxpr(jaxpr, closed.consts), sources
    return _PRUNED[closed]


def stage_jit(closed: Any, name: str, args: Sequence[Any]) -> list[Any]:
    """Apply a closed jaxpr, none of whose constants is a tracer, as one jit equation."""
    closed, sources = _pruned(closed)
    sample = _sample(trace_settings())
    lengths = {2: len(args), 3: len(closed.jaxpr.outvars)}
    params = {**sample.params, "jaxpr": closed, "name": name}
    for key, value in sample.params.items():
        if type(value) is tuple and len(value) in lengths:
            params[key] = value[:1] * lengths[len(value)]
    results = iter(sample.primitive.bind(*args, **params))
    return [next(results) if source is None else _array(args[source]) for source in sources]


def _array(x: Any) -> Any:
    return x if isinstance(x, Tracer) else jnp.asarray(x)
