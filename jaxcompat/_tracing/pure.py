"""`pure`: stateful code as a function of values, for any transform that JAX or a library has."""

from __future__ import annotations

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from jaxcompat._adapters.traces.running_traces import current_trace, is_tracing
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._errors import InvalidValueError, TraceContextError
from jaxcompat._state.collect import boxed_values, flatten_states
from jaxcompat._state.frames import Frame, thread
from jaxcompat._tracing.arguments import check_function, name_of
from jaxcompat._tracing.direct import Writes
from jaxcompat._tracing.listed import Listed
from jaxcompat._tracing.lost_values import lost, replace_tracers, tracers_in_reach
from jaxcompat._tracing.wrappers import wrapping

P = ParamSpec("P")
R = TypeVar("R")


@wrapping
def pure(fun: Callable[P, R], states: object) -> Callable[Concatenate[Any, P], tuple[Any, R]]:
    """Turn stateful code into a pure function, which works under any bare transform.

    It runs `fun` directly, so Python control flow works wherever the transform around it allows.
    It caches nothing and changes no State.

    Args:
        fun: The function.
        states: Any pytree of States. It must hold each one that `fun` writes, RandomStates
            included. A State that is not listed is read as usual. A StaticState may be listed,
            and its value is then a Python value.

    Returns:
        A function `(values, *args, **kwargs) -> (new_values, out)`. `values` has the outline of
        `states`, as `get_values(states)` has, with values of any type.

    Raises:
        TraceContextError: If `fun` writes a State that is not listed.
        ValueError: If a State is listed twice, or `values` has another outline.

    Examples:
        >>> total = jc.State(0.0)
        >>> def add(x):
        ...     total.value += x
        >>> new, _ = jax.jit(jc.pure(add, total))(10.0, 1.0)
        >>> float(new), total.value
        (11.0, 0.0)
    """
    check_function(fun, "pure")
    leaves, structure = flatten_states(states, "The states of pure")
    cells = [state._cell for state in leaves]
    for cell, count in Counter(cells).items():
        if count > 1:
            raise InvalidValueError(
                f"{cell.label} is listed twice, and could be given two values. List it once, as "
                "jaxcompat.states(model) does."
            )
    listed = Listed("pure", cells, fun)

    @entry_point
    def pure_fun(values: object, /, *args: P.args, **kwargs: P.kwargs) -> tuple[Any, R]:
        given = dict(zip(cells, boxed_values(leaves, structure, values, "pure"), strict=True))
        writes, roots = Writes([listed]), [fun, *args, *kwargs.values()]
        # Under a bare transform nothing else would notice a tracer that is left in a model.
        is_bare = is_tracing() and current_trace() != thread.top.began_under
        before = tracers_in_reach(roots) if is_bare else []
        out, new = writes.collect(Frame(), given, fun, args, kwargs)
        if is_bare:
            old = set(map(id, before))
            replace_tracers(roots, lambda at, x: x if id(x) in old else lost(at, x))
        for cell, value in zip(writes.cells, new, strict=True):
            if cell in given:
                given[cell] = value
            elif not (cell.is_static and value == thread.top.peek(cell)):  # Set, and set back.
                raise TraceContextError(
                    f"{name_of(fun)} writes {cell.label}, which pure was not given, so the write "
                    "would be lost. List it in pure's states."
                )
        return structure.unflatten([s._unboxed(given[s._cell]) for s in leaves]), out

    functools.update_wrapper(pure_fun, fun, updated=())
    # JAX reads the signature to name arguments, and this function has one more than `fun`.
    vars(pure_fun)["__signature__"] = inspect.signature(lambda values, /, *args, **kwargs: None)
    return pure_fun
