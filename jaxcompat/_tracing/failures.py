"""Let a computation that can fail at run time do so before its results are written back."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import Any

import jax

from jaxcompat._adapters.traces.running_traces import staging_trace
from jaxcompat._adapters.transforms.jit_quirks import failure_would_hang, forget_failed_effects
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._errors import UnsupportedFeatureError
from jaxcompat._state.access import Flight, in_flight
from jaxcompat._state.cell import Cell
from jaxcompat._tracing.program import Program

_MARK = "_jaxcompat_raised_in_callback"


def report_from_callback(error: Exception) -> None:
    """XLA hands a callback's exception on as text. The original is raised in its place."""
    for flight in in_flight.copy():  # A callback cannot tell which of them it belongs to.
        flight.errors.append(error)


def defer_failure(error: Exception) -> bool:
    """Leave the error to be raised when the program has ended, where raising it now would hang."""
    flights = in_flight.copy()
    if len(flights) != 1 or not failure_would_hang(*flights[0].inputs):
        return False
    flights[0].errors.append(error)
    flights[0].must_fail = True
    return True


def came_from_callback(error: BaseException) -> bool:
    return hasattr(error, _MARK)


def awaited(run: Callable[..., Any], programs: Sequence[Program]) -> Callable[..., Any]:
    """`run`, made to wait for its results if one of these programs calls back into Python."""
    if not any(program.trace.calls_python for program in programs):
        return run
    touched = {cell for program in programs for cell in program.before}
    written = {cell for program in programs for cell in program.written}
    return waiting(run, touched, written, [program.jaxpr for program in programs])


def waiting(
    run: Callable[..., Any],
    touched: Container[Cell],
    written: Container[Cell],
    jaxprs: Sequence[ClosedJaxpr],
) -> Callable[..., Any]:
    """`run`, made to wait for its results, and to raise what a callback raised."""

    def run_and_wait(*args: Any, **kwargs: Any) -> Any:
        if staging_trace() is not None:  # Nothing runs yet.
            return run(*args, **kwargs)
        flight = Flight(touched, written, (jaxprs, (args, kwargs)))
        try:
            in_flight.append(flight)
            results = run(*args, **kwargs)
            jax.block_until_ready(results)  # type: ignore[no-untyped-call]
            jax.effects_barrier()  # type: ignore[no-untyped-call]
        except (RuntimeError, ValueError) as error:
            forget_failed_effects()
            if (original := _original(error, flight.errors)) is None:
                _blame_missing_cpu(error)
                raise
            setattr(original, _MARK, True)
            raise original from None
        finally:
            in_flight.remove(flight)
        if flight.must_fail:
            setattr(flight.errors[0], _MARK, True)
            raise flight.errors[0]
        return results

    return run_and_wait


def _blame_missing_cpu(error: Exception) -> None:
    """JAX puts the arguments of a callback on a CPU device, and a GPU's process may have none."""
    try:
        jax.local_devices(backend="cpu")
    except RuntimeError:
        if "cpu" in str(error).lower():
            raise UnsupportedFeatureError(
                "A check that fails, a progress bar and any other callback need JAX's CPU backend, "
                "which is turned off. Add it after the others, as in JAX_PLATFORMS=cuda,cpu."
            ) from error


def _original(error: Exception, raised: Sequence[Exception]) -> Exception | None:
    """Of the errors that callbacks raised during a run, the one that made it fail.

    The text only chooses among several: some releases garble it, and any may reword it.
    """
    quoted = (x for x in raised if f"{type(x).__name__}: {x}".rstrip(": ") in str(error))
    return next(quoted, raised[0] if raised else None)
