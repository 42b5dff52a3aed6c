"""What the probes found, as one record."""

from __future__ import annotations

from typing import NamedTuple

import jax

from jaxcompat._adapters import debug_info, trace_stack, tracing, types
from jaxcompat._adapters.probe import accepts, find


class Features(NamedTuple):
    """What the installed JAX has. Read it by name: later releases may add fields."""

    tracer: str
    """The JAX function under `trace_to_jaxpr`."""
    debug_info_on_function: bool
    """Whether debug info rides on the wrapped function."""
    linked_traces: bool
    """Whether there is one current trace that links to its parent, and not a stack of them."""
    closed_jaxpr_is_jaxpr: bool
    """Whether `ClosedJaxpr` and `Jaxpr` are one class."""
    abstracted_axes: bool
    """Whether `make_jaxpr` can take `abstracted_axes`."""
    compiler_options: bool
    """Whether `jit` can take `compiler_options`."""
    explicit_sharding: bool
    """Whether a mesh can have Explicit axes."""


features = Features(
    tracer=tracing.TRACER,
    debug_info_on_function=debug_info.RIDES_ON_FUNCTION,
    linked_traces=trace_stack.LINKED,
    closed_jaxpr_is_jaxpr=types.ClosedJaxpr is types.Jaxpr,
    abstracted_axes=tracing.HAS_ABSTRACTED_AXES,
    compiler_options=accepts(jax.jit, "compiler_options"),
    explicit_sharding=find("jax.sharding.AxisType") is not None,
)
