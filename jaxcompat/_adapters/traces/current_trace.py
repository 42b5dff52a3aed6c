"""Which trace is running, if any, and how to run under another."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jaxcompat._adapters.probe import is_available, native, require, unavailable
from jaxcompat._adapters.traces.running_traces import (
    LINKED,
    current_trace,
    is_tracing,
    running_transforms,
    transform_of,
)
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._adapters.versions import jax_version

if TYPE_CHECKING:
    from jax._src.core import Trace as Trace
    from jax._src.core import TraceTag as TraceTag
    from jax._src.core import find_top_trace as find_top_trace
    from jax._src.core import set_current_trace as set_current_trace
    from jax._src.core import trace_state_clean as trace_state_clean
else:
    Trace = native("core.Trace")
    TraceTag = native("core.TraceTag")
    find_top_trace = native("core.find_top_trace")
    set_current_trace = native("core.set_current_trace")
    trace_state_clean = native("core.trace_state_clean")

if not (TYPE_CHECKING or LINKED) and is_available(find_top_trace):

    def find_top_trace(xs):
        """The innermost running trace. JAX's own ignores one that owns none of `xs`."""
        return running_transforms()[0].with_cur_sublevel()


def has_ended(x: object) -> bool:
    """Say whether a value is a tracer that has outlived its transform, and so cannot be used.

    Args:
        x: Any value.

    Returns:
        False for an array, and for a tracer of a transform that is running in this thread.

    Examples:
        >>> leaked = []
        >>> _ = jax.vmap(leaked.append)(jnp.ones(2))
        >>> core.has_ended(leaked[0])
        True
    """
    if not isinstance(x, Tracer):
        return False
    if not is_tracing():
        return True
    own, running = transform_of(x), running_transforms()
    if not getattr(own, "is_valid", lambda: True)():
        return True
    if LINKED and type(running[-1]).__name__ != "EvalTrace":
        return False  # Some releases keep no link to what is around a `jit`.
    tag = getattr(own, "tag", None) or own  # In each rule a transform has a new trace, of one tag.
    return all((getattr(trace, "tag", None) or trace) is not tag for trace in running)


_take, _set = native("core.take_current_trace"), native("core.set_current_trace")


class take_current_trace:
    """Like JAX's context manager, but on every release operations inside it run eagerly.

    Entering it gives the trace that was current, and leaving it makes that current again.

    Raises:
        UnsupportedFeatureError: Before JAX 0.4.36, which has no one current trace.
    """

    def __enter__(self) -> Trace:
        self._taken, self._eager = _take(), _set(_eval_trace)
        trace: Trace = self._taken.__enter__()
        self._eager.__enter__()
        return trace

    def __exit__(self, *exc_info: Any) -> None:
        self._eager.__exit__(*exc_info)
        self._taken.__exit__(*exc_info)


# From 0.11.0 JAX's own leaves no trace current, and an operation inside it fails on None.
if TYPE_CHECKING or jax_version.release >= (0, 11):
    _eval_trace = require("core.take_current_trace", "jax._src.core.eval_trace")
    if not (TYPE_CHECKING or all(map(is_available, [_take, _set, _eval_trace]))):
        take_current_trace = unavailable("core.take_current_trace")
else:
    take_current_trace = _take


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

    Examples:
        >>> outside = core.get_opaque_trace_state()
        >>> bool(jax.jit(lambda: core.get_opaque_trace_state() == outside)())
        False
    """
    return _OpaqueTraceState()
