"""Keep JAX from reusing the jaxpr of a bare transform that read a State.

JAX caches the body of a bare `lax.scan` or `jax.jit` by function, with whatever it closed over.
Met again after a write it would give the old value, and in a later trace a dead tracer. So each
such read under our transforms puts a new number, the tag, into this thread's cache keys, which
leaves the entry out of reach. A process that makes no such read never has a tag.

JAX chose the key before the read. If that key had no tag, any eager call could still find the
entry, so JAX's traces are dropped when our transform ends. Later transforms are tagged from the
start, and so that happens about once for a model.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager

from jaxcompat._adapters.traces.running_traces import Token
from jaxcompat._adapters.traces.trace_caches import (
    forget_compiled,
    forget_traces,
    tag_caches,
    trace_settings,
)

_numbers = itertools.count(1)
_first_reader: int | None = None  # The thread that made the first such read in this process.


class _Thread(threading.local):
    context: ExitStack | None = None  # Set while the tag is in force.
    number = 0  # No cache entry under this number has read a State.
    reader: Token = None
    untagged: Token = None  # The reader that began with no tag.
    forget: Callable[[], None] | None = None  # What empties the caches that have no tag.


_thread = _Thread()


def is_needed() -> bool:
    return _first_reader is not None


def began_elsewhere() -> bool:
    return _first_reader not in (None, threading.get_ident())


def is_on() -> bool:
    return _thread.context is not None


def note_read() -> None:
    """JAX may now hold a trace with a State's value in it."""
    global _first_reader
    _first_reader = _first_reader or threading.get_ident()


@contextmanager
def scope() -> Iterator[None]:
    """A tag that is turned on in this context is turned off at its end."""
    was_on = is_on()
    try:
        yield
    finally:
        if not was_on and is_on():
            _turn_off()
            forget, _thread.forget, _thread.reader = _thread.forget, None, None
            if forget is not None:
                forget()


def turn_on() -> None:
    if not is_on():
        _thread.number = _thread.number or next(_numbers)
        context = ExitStack()
        context.enter_context(tag_caches(_thread.number))
        _thread.context = context


def _turn_off() -> None:
    context, _thread.context = _thread.context, None
    if context is not None:
        context.close()


def renew(reader: Token, *, is_compiled: bool) -> None:
    """Put the trace that `reader` is making out of reach.

    If what it read is no tracer, then JAX may also compile it, and find that code without tracing.
    """
    if reader != _thread.reader:
        note_read()
        if not is_on():
            _thread.forget, _thread.untagged = forget_traces, reader
        _turn_off()
        _thread.reader, _thread.number = reader, next(_numbers)
        turn_on()
    if is_compiled and reader == _thread.untagged:
        _thread.forget = forget_compiled


def untagged_settings() -> Hashable:
    """JAX's trace-time settings, for our own caches, which track States and need no tag."""
    if not is_on():
        return trace_settings()
    _turn_off()
    try:
        return trace_settings()
    finally:
        turn_on()
