"""Ask a value what the running transforms are doing with it."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from jaxcompat._adapters.rules.registration import Zero
from jaxcompat._adapters.traces.running_traces import LINKED, running_transforms, transform_of
from jaxcompat._adapters.traces.tracer_layers import BatchTracer, has_tangent, layers
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._errors import InvalidTypeError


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


def _has_no_tangent(x: object) -> bool:
    return isinstance(x, int) or (hasattr(x, "dtype") and not jnp.issubdtype(x.dtype, jnp.inexact))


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

    Examples:
        >>> jax.vmap(lambda x: x + rules.batch_dim(x), in_axes=1)(jnp.zeros((1, 2))).tolist()
        [[1.0], [1.0]]
    """
    dims = (t.batch_dim for t in _layers_like(x, like) if isinstance(t, BatchTracer))
    return next((dim for dim in dims if dim is not None), None)


def is_perturbed(x: object, *, like: object = None) -> bool:
    """Say whether a value carries a tangent, in place of testing for `JVPTracer`.

    It looks through the tracers of `vmap`. It cannot look out of a `jit`, a loop or a branch, whose
    bodies are traced before differentiation reaches them.

    Args:
        x: Any value.
        like: A differentiated argument of one `grad`, `jvp` or `vjp`, to ask about that one only.
            An integer argument carries no tangent, and stands for the innermost transform.

    Returns:
        Whether `x` depends on what is being differentiated. False after `stop_gradient`.

    Raises:
        TypeError: If `like` is not a tracer.

    Examples:
        >>> float(jax.grad(lambda x: 2 * x if rules.is_perturbed(x) else x)(1.0))
        2.0
    """
    if like is not None and not isinstance(like, Tracer) and _has_no_tangent(like):
        # JAX hands an integer on as it is, so the transform that is meant is the innermost.
        innermost = running_transforms()[:1]
        candidates = [t for t in layers(x) if any(transform_of(t) is r for r in innermost)]
    else:
        candidates = _layers_like(x, like)
    return any(
        has_tangent(t) and not isinstance(t.tangent, Zero) and jnp.issubdtype(t.dtype, jnp.inexact)
        for t in candidates
    )
