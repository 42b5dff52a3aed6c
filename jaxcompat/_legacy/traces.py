"""The stack of traces that JAX had through 0.4.35, as far as code only looked at it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any, NoReturn

import jax

from jaxcompat._adapters.probe import native, require
from jaxcompat._adapters.traces import extend_axis_env as axis_env
from jaxcompat._legacy.stand_ins import for_isinstance, refusal

MainTrace = native("core.Trace")
# `pmap` is built on `jit` now, and has no tracer or function type of its own.
MapTracer = for_isinstance("jax.interpreters.pxla.MapTracer", "0.9.2")
PmapFunction = for_isinstance("jaxlib.xla_extension.PmapFunction", "0.9.2")

_context = require("The stack of traces", "jax._src.core.trace_ctx")
_no_trace = require("The stack of traces", "jax._src.core.eval_trace")
_Staging = require("The stack of traces", "jax._src.interpreters.partial_eval.DynamicJaxprTrace")


def _parent(trace: Any) -> Any:
    if hasattr(trace, "parent_trace"):
        return trace.parent_trace
    # Before 0.6, a trace that builds a jaxpr leaves its parent with the `with` block that set it.
    frame: FrameType | None = sys._getframe()
    found = None
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == _Staging.__module__:
            running = frame.f_locals.get("trace")
            if found and running is not trace and isinstance(running, _Staging):
                return running
            found = found or running is trace
    return None


def _stack(trace: Any) -> list[Any]:
    """The traces from the one that evaluates up to this one."""
    return [_no_trace] if trace is None or trace is _no_trace else [*_stack(_parent(trace)), trace]


def level(trace: Any) -> int:
    """How many transforms are running up to and including this one."""
    return len(_stack(trace)) - 1


def cur_sublevel() -> int:
    """Only call primitives raised the sublevel. Each of them now starts a level of its own."""
    return 0


class _Part:
    """A part of `thread_local_state`, which refuses what it does not have."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise refusal(f"`{name}` in jax.core.thread_local_state", "0.4.35")


class _TraceStack(_Part):
    @property
    def stack(self) -> list[Any]:
        return _stack(_context.trace)

    @property
    def dynamic(self) -> Any:
        return next((t for t in reversed(self.stack) if isinstance(t, _Staging)), _no_trace)


class _TraceState(_Part):
    trace_stack = _TraceStack()


class _ThreadLocalState(_Part):
    trace_state = _TraceState()


thread_local_state = _ThreadLocalState()


def extend_axis_env(axis_name: Hashable, size: int, tag: Any) -> AbstractContextManager[None]:
    """Bind a named axis. The tag was the trace that owned it, which JAX now finds by itself."""
    return axis_env.extend_axis_env(axis_name, size)


def xla_computation(
    fun: Callable[..., Any],
    static_argnums: int | Sequence[int] = (),
    *more: Any,
    return_shape: bool = False,
    **options: Any,
) -> Callable[..., Any]:
    """A function that gives the `XlaComputation` of `fun` for its arguments."""
    if any(more) or any(options.values()):
        raise refusal(
            "jax.xla_computation with more than static_argnums and return_shape", "0.4.33"
        )
    jitted: Any = jax.jit(fun, static_argnums=static_argnums, keep_unused=True)

    def computation(*args: Any, **kwargs: Any) -> Any:
        hlo = jitted.lower(*args, **kwargs).compiler_ir("hlo")
        return (hlo, jitted.eval_shape(*args, **kwargs)) if return_shape else hlo

    return computation
