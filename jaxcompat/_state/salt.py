"""Keep JAX from reusing the jaxpr of a bare transform that read a State during our tracing.

JAX caches the body of a bare `lax.scan` or `jax.jit` by function, with whatever it closed over.
Met again after a write it would give the old value, and in a later trace a dead tracer. So each
such read changes a number that is part of JAX's cache keys, for as long as we are tracing.
Programs that make no such read never change it.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager

from jaxcompat._adapters.engine.running_traces import Token
from jaxcompat._adapters.engine.trace_caches import salt_caches, trace_settings

_numbers = itertools.count(1)
_latest = 0


class _Thread(threading.local):
    scope: ExitStack | None = None
    salted = False
    reader: Token = None


_thread = _Thread()


@contextmanager
def scope() -> Iterator[None]:
    """Surrounds our outermost trace."""
    try:
        with ExitStack() as _thread.scope:
            if _latest:
                _apply(_latest)
            yield
    finally:
        _thread.scope, _thread.salted, _thread.reader = None, False, None


def renew(reader: Token) -> None:
    """JAX chose the cache key before `reader` began, so a new number puts it out of reach."""
    global _latest
    if reader != _thread.reader:
        _thread.reader = reader
        _latest = number = next(_numbers)
        _apply(number)


def _apply(number: int) -> None:
    assert _thread.scope is not None
    _thread.scope.enter_context(salt_caches(number))
    _thread.salted = True


def unsalted_settings() -> Hashable:
    """JAX's trace-time settings, for our own caches, which track States and need no salt."""
    if not _thread.salted:
        return trace_settings()
    with salt_caches(0):
        return trace_settings()
