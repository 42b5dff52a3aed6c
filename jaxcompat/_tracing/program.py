"""A stateful function as a pure jaxpr. Every staged transform is built on this."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from jax.tree_util import tree_flatten

from jaxcompat._adapters.core.types import eval_jaxpr
from jaxcompat._adapters.engine.avals import shape_of
from jaxcompat._adapters.engine.leak_check import no_false_leaks
from jaxcompat._adapters.engine.python_in_jaxprs import calls_python
from jaxcompat._adapters.engine.running_traces import is_tracing
from jaxcompat._adapters.engine.same_jaxpr import outline
from jaxcompat._state import access
from jaxcompat._state.arrays import ValueType, type_of
from jaxcompat._state.cell import Cell
from jaxcompat._tracing.new_models import Template
from jaxcompat._tracing.reach import Reach

Apply = Callable[[Any, Sequence[Any]], Sequence[Any]]
"""Runs a closed jaxpr on flat inputs."""


class Program:
    """A jaxpr from (arguments, every state) to (outputs, every state), and how to call it."""

    jaxpr: Any
    out_tree: Any
    before: dict[Cell, ValueType]  # Each cell that was touched, in order of first touch.
    peeked: dict[Cell, ValueType]  # Other cells whose types shaped it, as through `eval_shape`.
    written: dict[Cell, Any]  # The structure of each new value.
    split: frozenset[Cell]  # The keys that were only advanced.
    read_backward: frozenset[Cell]  # What the backward rules of its custom derivatives read.
    reach: Reach
    new_models: Template | None = None  # What it returns of the States that it made.
    method: Callable[[], object]  # A weak reference to the bound method that it was traced from.
    is_reusable = True  # Not if the function rearranges its own States.

    def __init__(self) -> None:
        self.nested: list[weakref.ref[Program]] = []  # The programs that its trace used.
        self.on_expiry: list[Callable[[], None]] = []
        self.on_clear: set[Callable[[], None]] = set()  # These drop what equal programs share.
        self.executables: dict[Hashable, Any] = {}  # For `jit`, by how it was called.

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
            if (program := reference()) is not None:
                program.expire_with_nested()

    @functools.cached_property
    def calls_python(self) -> bool:
        return calls_python(self.jaxpr)

    @functools.cached_property
    def outline(self) -> Hashable:
        """First asked for when it is compiled, and so says which constants were built in."""
        return outline(self.jaxpr)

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
            program.expire_with_nested()

    return access.writes_pending({cell for p in programs for cell in p.written}, expire)
