"""`StatefulFunction` and `make_jaxpr`: stateful Python as a pure jaxpr."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from jax.tree_util import tree_leaves, tree_map

from jaxcompat._adapters.core.extend_axis_env import extend_axis_env
from jaxcompat._adapters.core.trace_to_jaxpr import AxisNames, require_abstracted_axes
from jaxcompat._errors import InvalidTypeError, InvalidValueError, TraceContextError
from jaxcompat._state import access
from jaxcompat._state.arrays import as_arrays
from jaxcompat._state.cell import Cell
from jaxcompat._state.state import State
from jaxcompat._tracing.arguments import Arguments, Names, Numbers, check_function, name_of, select
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.program_cache import ProgramCache

AxisEnv = Iterable[tuple[Hashable, int]]


class Traced(NamedTuple):
    """What one trace found.

    The jaxpr takes the flat arguments and then the leaves of `states`. It returns the flat
    outputs and then the new leaves of `states`, written or not.
    """

    jaxpr: Any
    out_shape: Any
    states: tuple[State[Any], ...]
    """In order of first touch."""
    read_states: tuple[State[Any], ...]
    """Those that were never written."""
    write_states: tuple[State[Any], ...]


class StatefulFunction:
    """A function that uses States, traced once for each signature."""

    def __init__(
        self,
        fun: Callable[..., Any],
        static_argnums: Numbers = (),
        axis_env: AxisEnv | None = None,
        abstracted_axes: Any = None,
        *,
        static_argnames: Names = (),
    ) -> None:
        check_function(fun, "make_jaxpr or StatefulFunction")
        if abstracted_axes is not None:
            require_abstracted_axes()
        self._fun = fun
        self._static = select(fun, "static", static_argnums, static_argnames)
        self._axis_env = _checked_axis_env(axis_env)
        self._abstracted_axes = abstracted_axes
        self._programs = ProgramCache()

    @property
    def fun(self) -> Callable[..., Any]:
        return self._fun

    def make_jaxpr(self, /, *args: Any, **kwargs: Any) -> Traced:
        """Trace the function, or find its trace. No State changes."""
        call = Arguments(args, kwargs, self._static)
        program = self._program(call, abstracted_axes=self._axis_names(call))
        states = {cell: _owner(cell) for cell in _dynamic(program)}
        return Traced(
            program.jaxpr,
            program.out_shape(),
            tuple(states.values()),
            tuple(state for cell, state in states.items() if cell not in program.written),
            tuple(state for cell, state in states.items() if cell in program.written),
        )

    def jaxpr_call(
        self, state_values: Sequence[Any], /, *args: Any, **kwargs: Any
    ) -> tuple[tuple[Any, ...], Any]:
        """Run on these values for `.states`, and return `(new_state_values, out)`. It is pure."""
        call = Arguments(args, kwargs, self._static)
        program = self._program(call)
        cells = _dynamic(program)
        values = self._match(cells, state_values)
        values.update({cell: access.read(cell) for cell in program.before if cell.is_static})
        if (misfit := program.misfit(values.__getitem__)) is not None:
            program = self._program(call, assume=values)
            if program.before.keys() != values.keys():
                raise InvalidValueError(
                    f"The value given for {misfit.label} has another type than the State has, and "
                    f"with it {name_of(self.fun)} touches other States. Set the State to a value "
                    "of that type first."
                )
        for cell in program.written:
            if cell.is_static:
                raise TraceContextError(
                    f"{name_of(self.fun)} changes {cell.label}, which a pure call cannot return. "
                    "Set it outside the function, or call the StatefulFunction itself."
                )
        new, out = program.apply(values, call.arrays)
        new_values, out = as_arrays(([new.get(cell, values[cell]) for cell in cells], out))
        # The same kind of sequence comes back, so that it can be the carry of a `lax.scan`.
        return (new_values if isinstance(state_values, list) else tuple(new_values)), out

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the jaxpr on the States' values, and write the new ones back."""
        call = Arguments(args, kwargs, self._static)
        program = self._program(call)
        access.check_writable(list(program.written))
        values = {cell: access.read(cell) for cell in program.before}

        def run() -> tuple[list[Any], Any]:
            new, out = program.apply(values, call.arrays)
            return list(new.values()), out

        new_values, out = as_arrays(awaited(run, [program])())
        access.write(list(program.written), new_values, program.split)
        return out

    def clear_cache(self) -> None:
        self._programs.clear()

    def _program(
        self,
        call: Arguments,
        assume: Mapping[Cell, Any] | None = None,
        abstracted_axes: AxisNames | None = None,
    ) -> Program:
        with ExitStack() as stack:
            for name, size in self._axis_env:
                stack.enter_context(extend_axis_env(name, size))
            return self._programs.program(
                self.fun, call, "make_jaxpr", assume=assume, abstracted_axes=abstracted_axes
            )

    def _match(self, cells: Sequence[Cell], state_values: Sequence[Any]) -> dict[Cell, Any]:
        if not isinstance(state_values, Sequence) or isinstance(state_values, str):
            raise InvalidTypeError(
                "state_values must be a list or tuple with a value for each State, and got a "
                f"value of type {type(state_values).__name__}."
            )
        if len(state_values) != len(cells):
            raise InvalidValueError(
                f"{name_of(self.fun)} touches {len(cells)} States, and got {len(state_values)} "
                f"state values. Give one for each of: {[cell.label for cell in cells]}."
            )
        return dict(zip(cells, state_values, strict=True))

    def _axis_names(self, call: Arguments) -> AxisNames | None:
        """One `{axis: name}` for each array, from JAX's prefix of the positional arguments."""
        if self._abstracted_axes is None:
            return None
        args, kwargs = call.traced(call.arrays)
        dynamic = tuple(arg for i, arg in enumerate(args) if i not in call.statics)
        names: list[Any] = []

        def spread(spec: Any, subtree: Any) -> None:
            names.extend([spec or {}] * len(tree_leaves(subtree)))

        tree_map(spread, self._abstracted_axes, dynamic, is_leaf=_is_axis_spec)
        spread(None, kwargs)
        return names


def _is_axis_spec(spec: Any) -> bool:
    if isinstance(spec, dict):
        return all(isinstance(axis, int) for axis in spec)
    if isinstance(spec, tuple):
        return all(name is None or isinstance(name, str) for name in spec)
    return spec is None


def _checked_axis_env(axis_env: AxisEnv | None) -> list[tuple[Hashable, int]]:
    try:
        return [(name, range(size).stop) for name, size in axis_env or ()]
    except (TypeError, ValueError):
        raise InvalidTypeError(
            f"axis_env must be pairs of a name and a size, like [('i', 4)], and got {axis_env!r}."
        ) from None


def _dynamic(program: Program) -> list[Cell]:
    return [cell for cell in program.before if not cell.is_static]


def _owner(cell: Cell) -> State[Any]:
    state: State[Any] | None = cell.owner()
    if state is None:
        raise TraceContextError(
            f"The function dropped the last reference to {cell.label}, which its jaxpr needs. "
            "Remove States from a model outside the function."
        )
    return state


def make_jaxpr(
    fun: Callable[..., Any],
    static_argnums: Numbers = (),
    axis_env: AxisEnv | None = None,
    return_shape: bool = False,
    abstracted_axes: Any = None,
    *,
    static_argnames: Names = (),
) -> Callable[..., tuple[Any, ...]]:
    """Like `jax.make_jaxpr`, but calling the result gives `(jaxpr, states)`.

    With `return_shape` it gives `(jaxpr, states, out_shape)`. No State changes.
    """
    stateful = StatefulFunction(
        fun, static_argnums, axis_env, abstracted_axes, static_argnames=static_argnames
    )

    @functools.wraps(fun, updated=())
    def traced_fun(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
        traced = stateful.make_jaxpr(*args, **kwargs)
        shape = (traced.out_shape,) if return_shape else ()
        return traced.jaxpr, traced.states, *shape

    return traced_fun
