"""Ask a value what the running transforms are doing with it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp

from jaxcompat._adapters.core.types import Tracer
from jaxcompat._adapters.engine.running_traces import LINKED
from jaxcompat._adapters.probe import find, native, require, unsupported
from jaxcompat._adapters.rules.registration import Zero
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidTypeError

_BatchTracer = native("rules.batch_dim")
_JVPTracer = native("rules.is_perturbed")

# From 0.7.0 `grad` has a tracer of its own. Without its class we would answer wrongly.
_LINEARIZE = "jax._src.interpreters.ad.LinearizeTracer"
_LinearizeTracer = (
    require("Looking into tracers", _LINEARIZE)
    if jax_version.release >= (0, 7)
    else find(_LINEARIZE) or _JVPTracer
)


def _has_tangent(x: object) -> bool:
    return isinstance(x, _JVPTracer) or isinstance(x, _LinearizeTracer)  # noqa: SIM101


def layers(x: Any) -> Iterator[Any]:
    """The tracer `x`, the tracer that it wraps, and so on: one for each transform that acts on it.

    The chain ends at a tracer that stands for a variable of a jaxpr, as under `jit`.
    """
    while isinstance(x, Tracer):
        yield x
        # Looked up on the instance alone: a tracer passes unknown names on to its type.
        field = "primal" if _has_tangent(x) else "val"
        try:
            inner = object.__getattribute__(x, field)
        except AttributeError:
            if field == "primal" or isinstance(x, _BatchTracer):
                raise unsupported("Looking into tracers") from None
            return
        if inner is x:
            return
        x = inner


def _transform(tracer: Any) -> object:
    """What all the tracers of one run of one transform share."""
    if not isinstance(tracer, Tracer):
        raise InvalidTypeError(
            "`like` must be a tracer of the transform that is meant, such as an argument that it "
            f"maps or differentiates, but is a {type(tracer).__name__}."
        )
    trace: Any = tracer._trace
    return trace.tag if hasattr(trace, "tag") else trace if LINKED else trace.main


def _layers_like(x: object, like: object) -> list[Any]:
    if like is None:
        return [*layers(x)]
    transform = _transform(like)
    return [layer for layer in layers(x) if _transform(layer) is transform]


def batch_dim(x: object, *, like: object = None) -> int | None:
    """Find the axis that `vmap` maps, in place of reading `BatchTracer.batch_dim`.

    It looks through the tracers of differentiation. It cannot look out of a `jit`, a loop or a
    branch, whose bodies are traced before `vmap` reaches them.

    Args:
        x: Any value.
        like: A mapped argument of one `vmap`, to ask about that one only. By default the answer
            is about the innermost `vmap` that maps `x`.

    Returns:
        The position of the axis in the value outside that `vmap`. None if `x` is not mapped.

    Raises:
        TypeError: If `like` is not a tracer.
    """
    dims = (t.batch_dim for t in _layers_like(x, like) if isinstance(t, _BatchTracer))
    return next((dim for dim in dims if dim is not None), None)


def is_perturbed(x: object, *, like: object = None) -> bool:
    """Say whether a value carries a tangent, in place of testing for `JVPTracer`.

    It looks through the tracers of `vmap`. It cannot look out of a `jit`, a loop or a branch, whose
    bodies are traced before differentiation reaches them.

    Args:
        x: Any value.
        like: A differentiated argument of one `grad`, `jvp` or `vjp`, to ask about that one only.

    Returns:
        Whether `x` depends on what is being differentiated. False after `stop_gradient`.

    Raises:
        TypeError: If `like` is not a tracer.
    """
    return any(
        _has_tangent(t) and not isinstance(t.tangent, Zero) and jnp.issubdtype(t.dtype, jnp.inexact)
        for t in _layers_like(x, like)
    )
