"""What the probes found, as one record."""

from __future__ import annotations

from typing import NamedTuple

import jax

from jaxcompat._adapters.probe import accepts, find
from jaxcompat._adapters.traces import debug_info, running_traces, trace_to_jaxpr
from jaxcompat._adapters.values import types
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr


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
    tracer=trace_to_jaxpr.TRACER,
    debug_info_on_function=debug_info.RIDES_ON_FUNCTION,
    linked_traces=running_traces.LINKED,
    closed_jaxpr_is_jaxpr=ClosedJaxpr is types.Jaxpr,
    abstracted_axes=trace_to_jaxpr.HAS_ABSTRACTED_AXES,
    compiler_options=accepts(jax.jit, "compiler_options"),
    explicit_sharding=find("jax.sharding.AxisType") is not None,
)
