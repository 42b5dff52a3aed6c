"""Trace a function that finds out, as it runs, which further inputs it needs.

Each new input starts as an equation with no operands. When tracing ends, those equations are
dropped and their variables join the inputs. JAX's own way to add an input is private, and has
changed more often than its way to add an equation.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jaxcompat._adapters.traces.debug_info import renamed
from jaxcompat._adapters.traces.running_traces import equation_writer
from jaxcompat._adapters.traces.trace_to_jaxpr import (
    AxisNames,
    describe,
    flat_results,
    trace_to_jaxpr,
)
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import AbstractValue, Primitive, ShapedArray, as_aval
from jaxcompat._errors import TraceContextError

NewInput = Callable[[Any], Any]
"""From a type to a tracer."""


@functools.cache
def _marker() -> Any:
    primitive = Primitive("read")
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda *, aval, count: [aval] * count)
    return primitive


def trace_with_new_inputs(
    fun: Callable[[NewInput, Sequence[Any]], Sequence[Any]],
    in_avals: Sequence[Any],
    debug_info: Any,
    abstracted_axes: AxisNames | None = None,
) -> Any:
    """Trace `fun(new_input, args)`. The jaxpr takes `args`, then the new inputs in order."""
    marker, count = _marker(), 0
    places: list[int] = []

    def traced(*args: Any) -> list[Any]:
        nonlocal count
        write, tracers = equation_writer(), []

        spares: dict[Any, list[Any]] = {}
        batches: dict[Any, int] = {}

        def new_input(aval: ShapedArray) -> Any:
            # An equation costs far more than a variable, so each makes twice as many as the last.
            if not (spare := spares.get(aval)):
                size = batches[aval] = 2 * batches.get(aval, 0) or 1
                spare = spares[aval] = list(write(marker, [], {"aval": aval, "count": size}))
            tracers.append(spare.pop())
            return tracers[-1]

        try:
            outputs = list(fun(new_input, args))
            count = len(outputs)
            # Each new input is found again among the outputs, where JAX cannot drop it.
            known = {id(output): place for place, output in enumerate(outputs)}
            for tracer in tracers:
                places.append(known.get(id(tracer), len(outputs)))
                if places[-1] == len(outputs):
                    outputs.append(tracer)
            return outputs
        finally:
            tracers.clear()
            spares.clear()

    closed = trace_to_jaxpr(
        traced, in_avals, debug_info=debug_info, abstracted_axes=abstracted_axes
    )
    if not places:
        return closed
    jaxpr: Any = closed.jaxpr
    # Abstracted axes put outputs of their own first.
    implicit = len(jaxpr.outvars) - max(count, max(places) + 1)
    rebuilt = jaxpr.replace(
        invars=[*jaxpr.invars, *(jaxpr.outvars[implicit + place] for place in places)],
        outvars=jaxpr.outvars[: implicit + count],
        eqns=[eqn for eqn in jaxpr.eqns if eqn.primitive is not marker],
        debug_info=renamed(jaxpr, ["state"] * len(places), implicit + count),
    )
    return ClosedJaxpr(rebuilt, closed.consts)


def trace_with_inputs(
    fun: Callable[..., Sequence[Any]],
    in_avals: Sequence[AbstractValue | jax.ShapeDtypeStruct],
    *,
    debug_info: object = None,
) -> ClosedJaxpr:
    """Like `trace_to_jaxpr`, for a function that adds inputs as it runs, such as for its state.

    It takes the place of JAX's private `trace.new_arg`.

    Args:
        fun: `fun(new_input, *args)` returns a list. `new_input(aval)` adds an input of that type
            and gives its tracer. It may be called from inside other transforms, and always adds to
            this trace.
        in_avals: The types of `args`.
        debug_info: What errors say of the function, from `ir.debug_info`.

    Returns:
        A closed jaxpr that takes `args`, and then the new inputs in the order of their making.

    Raises:
        TypeError: If a value is given in place of a type, or `fun` returns no flat list.
        TraceContextError: If `new_input` is called after `fun` has returned.

    Examples:
        >>> scalar = core.typeof(1.0)
        >>> closed = core.trace_with_inputs(lambda new_input, x: [x * new_input(scalar)], [scalar])
        >>> len(closed.in_avals)
        2
    """
    if debug_info is None:
        debug_info = describe("trace_with_inputs", functools.partial(fun, None), in_avals, {})
    running: list[NewInput] = []

    def new_input(aval: AbstractValue | jax.ShapeDtypeStruct) -> Any:
        if not running:
            raise TraceContextError("new_input was called after its trace had ended.")
        return running[0](as_aval(aval, "new_input"))

    def traced(add: NewInput, args: Sequence[Any]) -> Sequence[Any]:
        running.append(add)
        try:
            return flat_results(fun(new_input, *args))
        finally:
            running.clear()

    closed: ClosedJaxpr = trace_with_new_inputs(traced, in_avals, debug_info)
    return closed
