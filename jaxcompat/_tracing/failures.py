"""Let a computation that can fail at run time do so before its results are written back."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable
from typing import Any

import jax

from jaxcompat._adapters.engine.jit_quirks import forget_failed_effects
from jaxcompat._adapters.engine.running_traces import staging_trace
from jaxcompat._tracing.program import Program

# XLA hands a callback's exception on as text. The originals wait here to be raised in its place.
raised_in_callbacks: collections.deque[Exception] = collections.deque(maxlen=8)


def awaited(run: Callable[..., Any], programs: Iterable[Program]) -> Callable[..., Any]:
    """`run`, made to wait for its results if one of these programs calls back into Python."""
    if not any(program.jaxpr.effects for program in programs):
        return run

    def run_and_wait(*args: Any, **kwargs: Any) -> Any:
        if staging_trace() is not None:  # Nothing runs yet.
            return run(*args, **kwargs)
        try:
            results = run(*args, **kwargs)
            jax.block_until_ready(results)  # type: ignore[no-untyped-call]
            jax.effects_barrier()  # type: ignore[no-untyped-call]
        except (RuntimeError, ValueError) as error:
            forget_failed_effects()
            for original in reversed(raised_in_callbacks.copy()):
                if f"{type(original).__name__}: {original}".rstrip(": ") in str(error):
                    raised_in_callbacks.remove(original)
                    raise original from None
            raise
        return results

    return run_and_wait
