"""A `jax.jit` that holds no function of its own, so that it keeps no State and can be shared."""

from __future__ import annotations

import threading
from collections.abc import Callable
from inspect import Signature
from typing import Any

import jax

from jaxcompat._adapters.transforms.jit_quirks import safe_outputs
from jaxcompat._graph.kinds import Opaque


class Miss(BaseException):
    """`jax.jit` has not seen this signature, and was handed nothing to trace.

    Older releases tie the frames of any `Exception` into a cycle, which would keep models alive.
    """


class _Handed(threading.local):
    """What one compilation may trace, during one call in this thread."""

    pair: tuple[object, Callable[..., Any]] | None = None


_handed = _Handed()


class Compilation(Opaque):
    """`jitted` runs what it has already traced, and raises `Miss` for anything else."""

    def __init__(self, name: str, signature: Signature | None = None, **options: Any) -> None:
        ticket = self._ticket = object()

        def pure(*args: Any, **kwargs: Any) -> Any:
            if _handed.pair is None or _handed.pair[0] is not ticket:
                raise Miss
            return safe_outputs(_handed.pair[1](*args, **kwargs), (args, kwargs))

        pure.__name__ = pure.__qualname__ = name
        vars(pure)["__signature__"] = signature
        self.jitted = jax.jit(pure, **options)

    def call_with(
        self, body: Callable[..., Any], method: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Call `jitted`, or one of its methods, with a body to trace should JAX ask for one."""
        previous = _handed.pair
        try:
            _handed.pair = self._ticket, body
            return method(*args, **kwargs)
        finally:
            _handed.pair = previous
