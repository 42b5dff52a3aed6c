"""Which JAX transforms are running in this thread.

A token stands for one run of one transform, and None for no transform. Tokens compare with `==`
and keep no trace alive, so they are safe under `jax.checking_leaks()`.
"""

from __future__ import annotations

import functools
import gc
import itertools
import math
import weakref
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcompat._adapters.probe import find, is_available, require, unavailable, unsupported
from jaxcompat._adapters.values.types import Tracer

Token = Hashable

# 0.4.36 replaced a stack of traces by one current trace, which links to its parent.
_context = find("jax._src.core.trace_ctx")
_no_trace = find("jax._src.core.eval_trace")
_thread = None if _context else find("jax._src.core.thread_local_state")
_Eval = _thread and find("jax._src.core.EvalTrace")
_Staging = require("Tracking State", "jax._src.interpreters.partial_eval.DynamicJaxprTrace")


class _Inspector(NamedTuple):
    is_tracing: Callable[[], bool]
    current: Callable[[], Token]
    staging: Callable[[], Token]
    equation_writer: Callable[[], Callable[..., Any]]


_PARENT = "parent_trace"


def _parent(trace: Any) -> Any:
    """The trace that was current when this one began, or None."""
    if trace is _no_trace:
        return None
    if hasattr(trace, _PARENT):
        return getattr(trace, _PARENT)
    # A library's own trace, or a later JAX, may keep its parent under another name.
    if not _links_can_be_followed():
        raise unsupported("Tracking State")
    return _held_trace(trace)


def _held_trace(trace: Any) -> Any:
    base = type(_no_trace).__mro__[1]
    held = [*gc.get_referents(trace), *getattr(trace, "__dict__", {}).values()]
    return next((x for x in held if isinstance(x, base) and x is not trace), None)


@functools.cache
def _links_can_be_followed() -> bool:
    """Whether a `jit` can be found from inside JAX's own `vmap` and `grad`."""
    found = []

    def look(x: Any) -> Any:
        trace = _context.trace
        while trace is not None and not isinstance(trace, _Staging):
            trace = _held_trace(trace)
        found.append(trace is not None)
        return x

    jax.eval_shape(jax.vmap(jax.grad(look)), np.ones(1, "float32"))
    return all(found)


def _linked_traces() -> _Inspector:
    def is_tracing() -> bool:
        trace = _context.trace
        return trace is not _no_trace and trace is not None  # None while a primitive runs

    def current() -> Token:
        trace = _context.trace
        return None if trace is _no_trace or trace is None else weakref.ref(trace)

    def staging() -> Token:
        trace = _context.trace
        while trace is not None and not isinstance(trace, _Staging):
            trace = _parent(trace)
        return None if trace is None else weakref.ref(trace)

    def equation_writer() -> Callable[..., Any]:
        writer: Callable[..., Any] = _context.trace.default_process_primitive
        return writer

    return _Inspector(is_tracing, current, staging, equation_writer)


def _stacked_traces(thread: Any) -> _Inspector:
    def token(main: Any) -> Token:
        # Main traces compare by depth, hence the id. A custom derivative is traced by the main
        # trace that was already running, into a jaxpr of its own.
        jaxprs = len(getattr(main, "jaxpr_stack", ()))
        return (id(main), weakref.ref(main), jaxprs) if main.trace_type is not _Eval else None

    def is_tracing() -> bool:
        # Not the depth of the stack: `pmap` traces in the place of its bottom.
        return thread.trace_state.trace_stack.stack[-1].trace_type is not _Eval

    def current() -> Token:
        stack = thread.trace_state.trace_stack.stack
        top, bottom = token(stack[-1]), token(stack[0])
        return top if bottom is None else (top, bottom)

    def staging() -> Token:
        # Not `trace_stack.dynamic`, which `ensure_compile_time_eval` swaps out.
        stack = thread.trace_state.trace_stack.stack
        return next((token(main) for main in stack[::-1] if main.trace_type is _Staging), None)

    def equation_writer() -> Callable[..., Any]:
        main = thread.trace_state.trace_stack.stack[-1]
        trace, own_jaxprs = main.with_cur_sublevel(), main.jaxpr_stack

        def write(*equation: Any) -> Any:
            jaxprs, main.jaxpr_stack = main.jaxpr_stack, own_jaxprs
            try:
                return trace.default_process_primitive(*equation)
            finally:
                main.jaxpr_stack = jaxprs

        return write

    return _Inspector(is_tracing, current, staging, equation_writer)


if _context and _no_trace and is_available(_Staging):
    _inspector = _linked_traces()
elif _Eval and hasattr(_thread, "trace_state") and is_available(_Staging):
    _inspector = _stacked_traces(_thread)
else:
    _inspector = _Inspector(*[unavailable("Tracking State")] * 4)

LINKED = _context is not None

is_tracing = _inspector.is_tracing
"""Whether any transform is running."""

current_trace = _inspector.current
"""The innermost transform."""

staging_trace = _inspector.staging
"""The innermost transform that builds a jaxpr, which JAX may cache: `jit`, a loop, a branch."""

equation_writer = _inspector.equation_writer
"""A function that adds equations to the jaxpr now being built, even from inside inner traces."""


def is_of_current_trace(x: object) -> bool:
    """Whether this is a tracer of the innermost transform."""
    if not issubclass(type(x), Tracer):
        return False
    trace = x._trace  # type: ignore[attr-defined]
    if LINKED:
        return trace is _context.trace
    thread: Any = _thread
    return trace.main is thread.trace_state.trace_stack.stack[-1]


def running_transforms() -> list[object]:
    """JAX's objects for the transforms that are running, innermost first."""
    if not LINKED:
        thread: Any = _thread
        return list(thread.trace_state.trace_stack.stack[::-1])
    found, trace = [], _context.trace
    while trace is not None:
        found.append(trace)
        trace = _parent(trace)
    return found


def watch_transform() -> Callable[[], object]:
    """A weak reference to the innermost one. Once it has ended, its tracers keep it alive."""
    thread: Any = _thread
    return weakref.ref(_context.trace if LINKED else thread.trace_state.trace_stack.stack[-1])


def transform_of(tracer: Any) -> object:
    return tracer._trace if LINKED else tracer._trace.main


_sunk = itertools.count(2)


class _SunkLevel(float):
    """From 0.4.27 JAX also cuts its stack at a level, and there the whole number is meant."""

    def __index__(self) -> int:
        return math.ceil(self)


def usable_in_rules(tracer: Any) -> Any:
    """Let the rule of a custom derivative, from a trace that has ended, close over this tracer.

    Through 0.4.35 such a rule runs on a copy of the stack of its own time, and takes only tracers
    of a lower level. So this tracer's trace sinks, to just above the traces that are around it.
    """
    if not LINKED:
        trace = tracer._trace
        if isinstance(trace.main.level, int):
            trace.main.level = _SunkLevel(trace.main.level - 1 + 1 / next(_sunk))
        trace.level = trace.main.level
    return tracer
