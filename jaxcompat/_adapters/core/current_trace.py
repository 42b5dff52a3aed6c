"""Which trace is running, if any, and how to run under another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.engine.running_traces import current_trace
from jaxcompat._adapters.probe import native

if TYPE_CHECKING:
    from jax._src.core import Trace as Trace
    from jax._src.core import TraceTag as TraceTag
    from jax._src.core import find_top_trace as find_top_trace
    from jax._src.core import set_current_trace as set_current_trace
    from jax._src.core import take_current_trace as take_current_trace
    from jax._src.core import trace_state_clean as trace_state_clean
else:
    Trace = native("core.Trace")
    TraceTag = native("core.TraceTag")
    find_top_trace = native("core.find_top_trace")
    set_current_trace = native("core.set_current_trace")
    take_current_trace = native("core.take_current_trace")
    trace_state_clean = native("core.trace_state_clean")


class _OpaqueTraceState:
    def __init__(self) -> None:
        self._trace = current_trace()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _OpaqueTraceState) and self._trace == other._trace


def get_opaque_trace_state() -> object:
    """Identify the innermost running transformation. Unlike JAX's, it takes no `convention`.

    Returns:
        A token that keeps no trace alive. Two tokens are equal only if they were taken in the same
        run of the same transformation, or both outside any.
    """
    return _OpaqueTraceState()
