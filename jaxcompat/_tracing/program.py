"""A stateful function as a pure jaxpr. Every staged transform is built on this."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import CodeType
from typing import Any

from jax.tree_util import tree_flatten

from jaxcompat._adapters.ir.python_in_jaxprs import calls_python
from jaxcompat._adapters.ir.same_jaxpr import outline
from jaxcompat._adapters.traces.running_traces import is_tracing
from jaxcompat._adapters.transforms.leak_check import no_false_leaks
from jaxcompat._adapters.values.avals import shape_of
from jaxcompat._adapters.values.types import eval_jaxpr
from jaxcompat._graph.guard import Guard
from jaxcompat._graph.kinds import Opaque
from jaxcompat._state import access
from jaxcompat._state.arrays import ValueType, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._state.in_place import Edits
from jaxcompat._state.order import Order, Structure, joined, unsorted
from jaxcompat._state.write_back import WriteBack
from jaxcompat._tracing.new_models import NewModels
from jaxcompat._tracing.side_effects import Edit

Apply = Callable[[Any, Sequence[Any]], Sequence[Any]]
"""Runs a closed jaxpr on flat inputs."""


class Trace(Opaque):
    """What one run of a function gave. It holds no State, so it can serve any model that fits."""

    jaxpr: Any
    out_tree: Structure
    guard: Guard
    layout: tuple[Any, ...]  # A program's tables, with a number in the place of each cell.
    started: list[tuple[CodeType, int]]  # The code that ran, for the guards of traces around it.

    def __init__(self) -> None:
        self.is_reusable = True
        self.doubt: str | None = None  # Why it must be traced at each call, if it must.
        self.edit: Edit | None = None  # Of something that its guard checks.
        # Of an installed package's own state, which it does not. A second trace must bear it out.
        self.bookkeeping: Edit | None = None
        self.rules: list[object] = []  # The Python in its jaxpr, as the function wrote it.
        self.callbacks: list[object] = []
        self.has_own_rules = False  # Whether any of those rules is a user's.
        self.nested: list[weakref.ref[Trace]] = []  # The traces that it used.
        self.on_expiry: list[Callable[[], None]] = []
        self.on_clear: set[Callable[[], None]] = set()  # These drop what equal programs share.
        self.executables: dict[Hashable, Any] = {}  # For `jit`, by how it was called.

    def distrust(self, why: str) -> None:
        self.doubt, self.is_reusable = why, False

    def expire(self) -> None:
        """Drop it from every cache."""
        self.is_reusable = False
        while self.on_expiry:
            self.on_expiry.pop()()

    def expire_with_nested(self) -> None:
        nested, self.nested = self.nested, []
        self.expire()
        while self.on_clear:
            self.on_clear.pop()()
        for reference in nested:
            if (trace := reference()) is not None:
                trace.expire_with_nested()

    @functools.cached_property
    def calls_python(self) -> bool:
        return calls_python(self.jaxpr)

    @functools.cached_property
    def outline(self) -> Hashable:
        """First asked for when it is compiled, and so says which constants were built in."""
        return outline(self.jaxpr)

    def program(self, cells: list[Cell]) -> Program:
        """The trace, for the cells that its guard has found."""
        program = Program(self)
        program.cells = cells
        program.tables = _renamed(self.layout, cells)
        return program


def _renamed(tables: tuple[Any, ...], names: Any) -> tuple[Any, ...]:
    return tuple(
        {names[key]: value for key, value in table.items()}
        if isinstance(table, dict)
        else frozenset(names[key] for key in table)
        for table in tables
    )


class Program(Opaque):
    """A jaxpr from (arguments, every state) to (outputs, every state), and whose those are."""

    cells: list[Cell]  # All of them, in the guard's order.
    before: dict[Cell, ValueType]  # Each cell that was touched, in order of first touch.
    peeked: dict[Cell, ValueType]  # Other cells whose types shaped it, as through `eval_shape`.
    written: dict[Cell, Any]  # The structure of each new value.
    split: frozenset[Cell]  # The keys that were only advanced.
    edited: dict[Cell, Edits]  # How it edited their containers in place.
    read_backward: frozenset[Cell]  # What the backward rules of its custom derivatives read.
    new_models: NewModels | None = None  # What it returns of the States that it made.
    undo: Sequence[Callable[[], None]] = ()  # These take back what tracing did to plain objects.

    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    @property
    def jaxpr(self) -> Any:
        return self.trace.jaxpr

    @property
    def out_tree(self) -> Structure:
        return self.trace.out_tree

    @property
    def tables(self) -> tuple[Any, ...]:
        return self.before, self.peeked, self.written, self.split, self.edited, self.read_backward

    @tables.setter
    def tables(self, tables: tuple[Any, ...]) -> None:
        self.before, self.peeked, self.written, self.split, self.edited, self.read_backward = tables

    @property
    def write_back(self) -> WriteBack:
        return WriteBack(list(self.written), self.split, self.edited, self.before)

    @property
    def result_order(self) -> Order | None:
        """What JAX loses of the order of dicts, in a pair of the new values and the output."""
        new = joined(enumerate(tree.order for tree in self.written.values()))
        return unsorted(joined(enumerate([new, self.out_tree.order])))

    def number_cells(self, cells: list[Cell]) -> None:
        self.cells = cells
        self.trace.layout = _renamed(self.tables, {cell: i for i, cell in enumerate(cells)})

    def misfit(self, peek: Callable[[Cell], Any]) -> Cell | None:
        """A state whose type, or a StaticState whose value, is not the one that was traced."""
        types = itertools.chain(self.before.items(), self.peeked.items())
        return next((cell for cell, then in types if type_of(cell, peek(cell)) != then), None)

    def apply(
        self, values: Mapping[Cell, Any], arrays: Sequence[Any], how: Apply | None = None
    ) -> tuple[dict[Cell, Any], Any]:
        """Run the program. Returns the new values of the written states, and the output.

        By default it runs equation by equation.
        """
        inputs = list(arrays)
        for cell in self.before:
            inputs += tree_flatten(values[cell])[0]
        with no_false_leaks(self.jaxpr.effects):
            if how is not None:
                return self._unflatten(how(self.jaxpr, inputs))
            return self._unflatten(eval_jaxpr(self.jaxpr.jaxpr, self.jaxpr.consts, *inputs))

    def result_avals(self) -> tuple[dict[Cell, Any], Any]:
        """The types of what `apply` returns."""
        return self._unflatten(self.jaxpr.out_avals)

    def with_models(self, out: Any) -> Any:
        """The output, with the models that the function made and returned."""
        return out if self.new_models is None else self.new_models.fill(out)

    def out_shape(self) -> Any:
        count = self.out_tree.num_leaves
        return self.out_tree.unflatten(map(shape_of, self._own(self.jaxpr.out_avals)[:count]))

    def _own(self, results: Sequence[Any]) -> Sequence[Any]:
        """The results without the sizes that abstracted axes put before them."""
        trees: list[Any] = [self.written.get(cell, tree) for cell, (tree, _) in self.before.items()]
        return results[len(results) - sum(t.num_leaves for t in [self.out_tree, *trees]) :]

    def _unflatten(self, results: Sequence[Any]) -> tuple[dict[Cell, Any], Any]:
        start = self.out_tree.num_leaves
        out, new = self.out_tree.unflatten(results[:start]), {}
        for cell, (tree, _) in self.before.items():
            if cell in self.written:
                tree = self.written[cell]
                new[cell] = tree.unflatten(results[start : start + tree.num_leaves])
            start += tree.num_leaves
        return new, out


def rules_may_run(programs: Sequence[Program]) -> AbstractContextManager[None]:
    """Surrounds the use of programs. JAX may now call a derivative rule that we could not trace.

    JAX remembers what such a rule read, so a read puts the programs out of use.
    """
    if not is_tracing():
        return nullcontext()

    def expire() -> None:
        for program in programs:
            program.trace.expire_with_nested()

    return access.writes_pending({cell for p in programs for cell in p.written}, expire)
