"""`StatefulFunction` and `make_jaxpr`: stateful Python as a pure jaxpr."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Literal, NamedTuple, overload

from jax.tree_util import tree_leaves, tree_map

from jaxcompat._adapters.traces.extend_axis_env import extend_axis_env
from jaxcompat._adapters.traces.trace_to_jaxpr import AxisNames, require_abstracted_axes
from jaxcompat._adapters.util.own_frames import entry_point
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._errors import InvalidTypeError, InvalidValueError, TraceContextError
from jaxcompat._state import access
from jaxcompat._state.arrays import as_arrays
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import in_own_order, thread
from jaxcompat._state.state import State
from jaxcompat._state.static_values import identity_key
from jaxcompat._tracing.arguments import Arguments, Names, Numbers, check_function, name_of, select
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.program import Program, rules_may_run
from jaxcompat._tracing.program_cache import ProgramCache
from jaxcompat._tracing.weak_cache import WeakCache

AxisEnv = Iterable[tuple[Hashable, int]]


class Traced(NamedTuple):
    """What one trace found.

    The jaxpr takes the flat arguments and then the leaves of `states`. It returns the flat
    outputs and then the new leaves of `states`, written or not.
    """

    jaxpr: ClosedJaxpr
    out_shape: Any
    states: tuple[State[Any], ...]
    """In order of first touch."""
    read_states: tuple[State[Any], ...]
    """Those that were never written."""
    write_states: tuple[State[Any], ...]


class StatefulFunction:
    """A function that uses States, traced once for each signature.

    Where `make_jaxpr` gives only the jaxpr, this also keeps its traces and can run them.

    Args:
        fun: The function.
        static_argnums: Arguments that are Python values, by position.
        axis_env: Named axes to trace under, as pairs of a name and a size.
        abstracted_axes: As in `jax.make_jaxpr`, through JAX 0.8.0.
        static_argnames: Arguments that are Python values, by name.
    """

    def __init__(
        self,
        fun: Callable[..., Any],
        static_argnums: Numbers = (),
        axis_env: AxisEnv | None = None,
        abstracted_axes: object = None,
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
        # The orders of States that `make_jaxpr` has reported, by the models and static values.
        self._reported: WeakCache[tuple[Cell, ...]] = WeakCache()

    @property
    def fun(self) -> Callable[..., Any]:
        """The function that it traces."""
        return self._fun

    @entry_point
    def make_jaxpr(self, /, *args: object, **kwargs: object) -> Traced:
        """Trace the function for these arguments, or find its trace. No State changes.

        Args:
            *args: The function's arguments, or their shapes.
            **kwargs: Its keyword arguments.

        Returns:
            The jaxpr, the shapes of the outputs, and the States that it reads and writes.
        """
        call = Arguments(args, kwargs, self._static)
        program = self._program(call, abstracted_axes=self._axis_names(call))
        states = {cell: _owner(cell) for cell in _dynamic(program)}
        owners: list[object] = []
        key = call.fixed, *[identity_key(root, owners) for root in call.roots]
        if tuple(states) not in self._reported.get(key):
            self._reported.add(key, tuple(states), [*owners, *states.values()])
        return Traced(
            program.jaxpr,
            program.out_shape(),
            tuple(states.values()),
            tuple(state for cell, state in states.items() if cell not in program.written),
            tuple(state for cell, state in states.items() if cell in program.written),
        )

    @entry_point
    def jaxpr_call(
        self, state_values: Sequence[object], /, *args: object, **kwargs: object
    ) -> tuple[tuple[Any, ...], Any]:
        """Run the jaxpr as a pure function, which works under any of JAX's own transforms.

        Args:
            state_values: A value for each of the `.states` that `make_jaxpr` reported.
            *args: The function's arguments.
            **kwargs: Its keyword arguments.

        Returns:
            `(new_state_values, out)`. No State changes.

        Raises:
            ValueError: If the values cannot be matched to the States.
            TraceContextError: If the function changes a StaticState.
        """
        call = Arguments(args, kwargs, self._static)
        program = self._program(call)
        cells = self._order_of(_dynamic(program), call)
        values = self._match(cells, state_values)
        values.update({cell: access.read(cell) for cell in program.before if cell.is_static})
        peek = lambda cell: values[cell] if cell in values else thread.top.peek(cell)
        if (misfit := program.misfit(peek)) is not None:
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
        with rules_may_run([program]):
            new, out = program.apply(values, call.arrays)
        new_values, out = as_arrays(([new.get(cell, values[cell]) for cell in cells], out))
        # The same kind of sequence comes back, so that it can be the carry of a `lax.scan`.
        return (new_values if isinstance(state_values, list) else tuple(new_values)), out

    @entry_point
    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        """Run the jaxpr on the States' values, and write the new ones back."""
        call = Arguments(args, kwargs, self._static)
        program = self._program(call)

        def run(values: list[Any], arrays: list[Any]) -> Any:
            with rules_may_run([program]):
                new, out = program.apply(dict(zip(program.before, values, strict=True)), arrays)
            return as_arrays((list(new.values()), out))

        wait = awaited(run, [program])
        return program.write_back.around(lambda values: wait([*values.values()], call.arrays))

    def clear_cache(self) -> None:
        """Drop its traces, and those of the transforms that it calls."""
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

    def _order_of(self, cells: list[Cell], call: Arguments) -> Sequence[Cell]:
        """The order that the caller knows. Other arguments may touch the States in another."""
        reported = self._reported.get((call.fixed, *[identity_key(x, []) for x in call.roots]))
        if not reported or tuple(cells) in reported:
            return cells
        alike = [order for order in reported if set(order) == set(cells)]
        if len(alike) > 1:
            raise InvalidValueError(
                f"{name_of(self.fun)} touches {[cell.label for cell in cells]} in an order that "
                "depends on its arguments. Take .states from make_jaxpr of these arguments."
            )
        if not alike and any(len(order) == len(cells) for order in reported):
            raise InvalidValueError(
                f"With these arguments {name_of(self.fun)} touches {[c.label for c in cells]}, "
                "which are not the States that make_jaxpr reported. Take .states from make_jaxpr "
                "of these arguments."
            )
        return alike[0] if alike else cells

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
        ordered = map(in_own_order, cells, state_values)  # JAX may have sorted their dicts.
        return {c: tree.unflatten(leaves) for c, (leaves, tree) in zip(cells, ordered, strict=True)}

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


_States = tuple[State[Any], ...]


@overload
def make_jaxpr(
    fun: Callable[..., object],
    static_argnums: Numbers = ...,
    axis_env: AxisEnv | None = ...,
    return_shape: Literal[False] = ...,
    abstracted_axes: object = ...,
    *,
    static_argnames: Names = ...,
) -> Callable[..., tuple[ClosedJaxpr, _States]]: ...
@overload
def make_jaxpr(
    fun: Callable[..., object],
    static_argnums: Numbers = ...,
    axis_env: AxisEnv | None = ...,
    return_shape: bool = ...,
    abstracted_axes: object = ...,
    *,
    static_argnames: Names = ...,
) -> Callable[..., tuple[Any, ...]]: ...
def make_jaxpr(
    fun: Callable[..., object],
    static_argnums: Numbers = (),
    axis_env: AxisEnv | None = None,
    return_shape: bool = False,
    abstracted_axes: object = None,
    *,
    static_argnames: Names = (),
) -> Callable[..., tuple[Any, ...]]:
    """Like `jax.make_jaxpr`, for a function that reads and writes States. No State changes.

    Args:
        fun: The function.
        static_argnums: Arguments that are Python values, by position.
        axis_env: Named axes to trace under, as pairs of a name and a size.
        return_shape: Whether to give the shapes of the outputs too.
        abstracted_axes: As in `jax.make_jaxpr`, through JAX 0.8.0.
        static_argnames: Arguments that are Python values, by name.

    Returns:
        A function of `fun`'s arguments that gives `(jaxpr, states)` or `(jaxpr, states,
        out_shape)`. The jaxpr takes the flat arguments and then the leaves of `states`. It returns
        the flat outputs and then the new leaves of `states`.

    Examples:
        >>> gain = jc.State(2.0)
        >>> jaxpr, states = jc.make_jaxpr(lambda x: gain.value * x)(1.0)
        >>> len(jaxpr.in_avals), states == (gain,)
        (2, True)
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
