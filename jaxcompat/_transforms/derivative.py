"""What all the derivatives share: a stateful call as a pure function of what is differentiated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.tree_util import tree_leaves, tree_map

from jaxcompat._adapters.traces.callers import is_in_rule_of
from jaxcompat._adapters.traces.running_traces import current_trace
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._errors import InvalidTypeError
from jaxcompat._graph.search import holds_state, may_be_a_model
from jaxcompat._state import access
from jaxcompat._state.arrays import flatten_value, leaf_avals, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._state.collect import flatten_states, states
from jaxcompat._state.frames import Frame, late_use
from jaxcompat._state.order import Order, arrange, map_leaves, order_of
from jaxcompat._state.state import State, StateBase
from jaxcompat._tracing.arguments import as_tuple, check_function, name_of
from jaxcompat._tracing.custom_rules import no_gradient_in_rule
from jaxcompat._tracing.direct import Writes
from jaxcompat._tracing.listed import Listed
from jaxcompat._tracing.trace import peek_type

ArgNums = int | Sequence[int] | None


class Point(NamedTuple):
    """Where a derivative is taken. JAX's results hold these too."""

    states: list[Any]
    args: dict[int, Any]


class Derivative:
    """A function, and the States and arguments that it is to be differentiated by."""

    def __init__(
        self, name: str, fun: Callable[..., Any], argnums: ArgNums, has_aux: bool, wrt: object
    ) -> None:
        check_function(fun, name)
        self._fun, self._has_aux, self._has_wrt = fun, has_aux, wrt is not None
        self._argnums = 0 if argnums is None and wrt is None else argnums
        self._numbers = as_tuple(self._argnums, int, "argnums")
        self._remake = functools.partial(Derivative, name, fun, argnums, has_aux, wrt)
        self._has_models = any(map(_is_whole_model, tree_leaves(wrt)))
        wrt = map_leaves(_parameters, wrt) if self._has_models else wrt
        self.states, self.structure = flatten_states(wrt, "wrt", State)
        self.cells: list[Cell] = list(dict.fromkeys(state._cell for state in self.states))
        self.listed = Listed("wrt", self.cells, fun)

    def now(self) -> Derivative:
        """A model in `wrt` stands for the States that it has at each call."""
        if not self._has_models:
            return self
        if not (current := self._remake()).states:
            raise InvalidTypeError("wrt has no State that holds floats, so there is no gradient.")
        return current

    def point(self, args: Sequence[Any], allow_int: bool) -> Point:
        values = [_differentiable(cell, allow_int) for cell in self.cells]
        return Point(values, {i: args[i] for i in _positions(self._numbers, args)})

    @contextmanager
    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[_Run]:
        """Surrounds the use of one of JAX's derivatives, and then writes the States."""
        with ExitStack() as stack:
            run = _Run(self, args, kwargs, stack)
            yield run
        run.writes.commit(run.new_values)

    def by_state(self, point: Point) -> Any:
        """The part of a result that has the outline of `wrt`."""
        by_cell = dict(zip(self.cells, point.states, strict=True))
        return self.structure.unflatten([by_cell[state._cell] for state in self.states])

    def shaped(self, result: Any, at: Point, count: int) -> Any:
        """A result of JAX's, with each `Point` as `grad` shows it. `count` arguments were given."""

        def shown(point: Any) -> Any:
            if not isinstance(point, Point):
                return point
            point = Point(
                *(self.shaped(part, at, count) for part in point)
            )  # A Hessian nests them.
            point = arrange(point, order_of(at))
            by_arg = tuple(point.args[number % count] for number in self._numbers)
            args = by_arg if isinstance(self._argnums, Sequence) or not by_arg else by_arg[0]
            if not self._has_wrt:
                return args
            return self.by_state(point) if self._argnums is None else (self.by_state(point), args)

        return tree_map(shown, result, is_leaf=lambda x: isinstance(x, Point))


class _DerivativeFrame(Frame):
    def __init__(self, differentiated: Iterable[Cell]) -> None:
        super().__init__()
        self._differentiated = set(differentiated)

    def _load(self, cell: Cell) -> Any:
        value = super()._load(cell)
        if cell in self._differentiated and (
            self.is_in_rule() or current_trace() != self.began_under
        ):
            tracers = (leaf for leaf in tree_leaves(value) if isinstance(leaf, Tracer))
            if any(is_in_rule_of(tracer, self.rule_depth) for tracer in tracers):
                raise no_gradient_in_rule(cell)
        return value


class _Run:
    """One call. JAX must give back the auxiliary output of `pure`, for `keep`."""

    def __init__(
        self, of: Derivative, args: Sequence[Any], kwargs: Mapping[str, Any], stack: ExitStack
    ) -> None:
        self._of, self._args, self._kwargs, self._stack = of, args, kwargs, stack
        self.writes = Writes([of.listed])
        self.new_values: Sequence[Any] = ()
        self.order: Order | None = None  # Of the output that is differentiated.
        self._aux_order: Order | None = None

    def pure(self, point: Point) -> tuple[Any, Any]:
        fun, has_aux = self._of._fun, self._of._has_aux
        presets = dict(zip(self._of.cells, point.states, strict=True))
        args = [
            arrange(point.args[i], order_of(arg)) if i in point.args else arg
            for i, arg in enumerate(self._args)
        ]
        self.writes.watch(fun, *self._args, *self._kwargs.values())
        out, new = self.writes.collect(_DerivativeFrame(presets), presets, fun, args, self._kwargs)
        if has_aux and not (isinstance(out, (tuple, list)) and len(out) == 2):
            raise InvalidTypeError(
                f"With has_aux=True, {name_of(fun)} must return a pair (value, aux)."
            )
        value, aux = out if has_aux else (out, None)
        self.order, self._aux_order = order_of(value), order_of(aux)
        return value, (aux, new)

    def pure_then_backward(self, point: Point) -> tuple[Any, Any]:
        """`pure`, where a backward pass follows before the States are written."""
        result = self.pure(point)
        for cell in self.writes.read_backward.intersection(self.writes.cells):
            raise late_use(cell)
        self._stack.enter_context(access.writes_pending(set(self.writes.cells), lambda: None))
        return result

    def keep(self, auxiliary: tuple[Any, Sequence[Any]]) -> Any:
        """Take the new values of the States out, and give the user's own auxiliary output."""
        aux, self.new_values = auxiliary
        return arrange(aux, self._aux_order)


def _is_whole_model(leaf: object) -> bool:
    return not isinstance(leaf, StateBase) and may_be_a_model(leaf)


def _parameters(leaf: object) -> object:
    """A model's States that can have a gradient, which leaves out keys and counters."""

    def is_inexact(state: State[Any]) -> bool:
        avals = type_of(state._cell, peek_type(state._cell))[1]
        return bool(avals) and all(jnp.issubdtype(aval.dtype, jnp.inexact) for aval in avals)

    return states(leaf, is_inexact) if _is_whole_model(leaf) else leaf


def is_model(arg: object) -> bool:
    return any(map(holds_state, tree_leaves(arg)))


def _positions(numbers: Sequence[int], args: Sequence[Any]) -> list[int]:
    for number in numbers:
        if not -len(args) <= number < len(args):
            raise InvalidTypeError(
                f"argnums has {number}, which is out of range for a call with {len(args)} "
                "positional arguments. To differentiate with respect to States, pass wrt=."
            )
        if is_model(args[number]):
            raise InvalidTypeError(
                f"Argument {number} holds States, which go by reference and have no gradient as "
                "arguments. Pass them as wrt=, for instance wrt=model."
            )
    return [number % len(args) for number in numbers]


def _differentiable(cell: Cell, allow_int: bool) -> Any:
    value = access.read(cell)
    for aval in leaf_avals(cell, flatten_value(cell, value)[0]):
        if not allow_int and not jnp.issubdtype(aval.dtype, jnp.inexact):
            raise InvalidTypeError(
                f"{cell.label} holds {aval.str_short()}, which has no gradient. Leave it out of "
                "wrt (jaxcompat.states takes a kind), or pass allow_int=True."
            )
    return value
