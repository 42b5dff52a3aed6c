"""Unwrap a tracer: each running transform that acts on a value wraps it once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jaxcompat._adapters.probe import find, native, require, unsupported
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._adapters.versions import jax_version

BatchTracer = native("rules.batch_dim")
_JVPTracer = native("rules.is_perturbed")

# From 0.7.0 `grad` has a tracer of its own. Without its class we would answer wrongly.
_LINEARIZE = "jax._src.interpreters.ad.LinearizeTracer"
_LinearizeTracer = (
    require("Looking into tracers", _LINEARIZE)
    if jax_version.release >= (0, 7)
    else find(_LINEARIZE) or _JVPTracer
)


def has_tangent(x: object) -> bool:
    return isinstance(x, _JVPTracer) or isinstance(x, _LinearizeTracer)  # noqa: SIM101


def layers(x: Any) -> Iterator[Any]:
    """The tracer `x`, the tracer that it wraps, and so on: one for each transform that acts on it.

    The chain ends at a tracer that stands for a variable of a jaxpr, as under `jit`.
    """
    while isinstance(x, Tracer):
        yield x
        # Looked up on the instance alone: a tracer passes unknown names on to its type.
        field = "primal" if has_tangent(x) else "val"
        try:
            inner = object.__getattribute__(x, field)
        except AttributeError:
            if field == "primal" or isinstance(x, BatchTracer):
                raise unsupported("Looking into tracers") from None
            return
        if inner is x:
            return
        x = inner


def primal_of(tracer: Any) -> Any:
    """The value that a tracer of a derivative stands for. None for any other tracer."""
    is_derivative = type(tracer).__name__ in ("JVPTracer", "LinearizeTracer")
    return tracer.primal if is_derivative else None
