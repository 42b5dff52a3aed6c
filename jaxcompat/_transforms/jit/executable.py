"""The `jax.jit` under a jitted function, for one set of States.

A warm call never computes a cache key in Python. It gathers the values of the States that the
function touched last time and calls `jax.jit`, whose own cache checks every tree, type and
setting in C++. If that cache misses, JAX calls our function to trace it, and the function raises
`Miss`: only then is the program looked up or traced.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple

import jax
from jax.tree_util import tree_leaves

from jaxcompat._adapters.engine.jit_quirks import safe_outputs
from jaxcompat._errors import InvalidValueError, JaxCompatError
from jaxcompat._state.arrays import ValueType, type_of
from jaxcompat._state.cell import PACKAGE, UNSET, Cell
from jaxcompat._state.walking import Opaque
from jaxcompat._tracing.arguments import Arguments, Selection
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.new_models import Template
from jaxcompat._tracing.program import Program
from jaxcompat._transforms.jit.donation import donating
from jaxcompat._transforms.jit.parameter_names import signature_for


class Miss(Exception):
    """`jax.jit` has not seen this signature."""


class JitOptions(NamedTuple):
    name: str
    static: Selection
    donated: Selection
    donate_states: bool
    others: Mapping[str, Any]

    @property
    def are_plain(self) -> bool:
        """Whether a call inside a jaxpr needs nothing but its name."""
        return not (self.others or self.donated.numbers or self.donated.names)


class _Handed(threading.local):
    """The program that one executable may trace, during one call in this thread."""

    pair: tuple[object, Program] | None = None


_handed = _Handed()


def layout_of(program: Program) -> Hashable:
    """Programs with one layout can share an executable."""
    statics = tuple(tree for cell, (tree, _) in program.before.items() if cell.is_static)
    peeked = frozenset((cell, tree, *avals) for cell, (tree, avals) in program.peeked.items())
    cells = tuple(program.before), tuple(program.written), statics, peeked
    return cells, program.reach.signature, program.calls_python, program.new_models


class Executable(Opaque):
    """`run(*values, *args, **kwargs)` takes a value for each of `cells`, the written ones first."""

    __slots__ = (
        "call",
        "cells",
        "donated",
        "drop",
        "guards",
        "jitted",
        "reach",
        "run",
        "ticket",
        "written",
    )
    drop: Callable[[], None]  # Takes it out of its cache.

    def __init__(
        self, fun: Callable[..., Any], program: Program, call: Arguments, options: JitOptions
    ) -> None:
        self.written = list(program.written)
        read = [c for c in program.before if c not in program.written and not c.is_static]
        cells = self.cells = self.written + read
        self.reach = program.reach
        self.guards = _guards(program)
        ticket = self.ticket = object()

        def pure(*args: Any, **kwargs: Any) -> Any:
            if _handed.pair is None or _handed.pair[0] is not ticket:
                raise Miss
            program = _handed.pair[1]
            values = {**dict.fromkeys(program.before), **dict(zip(cells, args, strict=False))}
            results, out = program.apply(values, tree_leaves((args[len(cells) :], kwargs)))
            return safe_outputs((list(results.values()), out), (args, kwargs))

        pure.__name__ = pure.__qualname__ = options.name
        vars(pure)["__signature__"] = signature_for(fun, call, cells)
        donated = self.donated = len(self.written) if options.donate_states else 0
        self.jitted = jax.jit(pure, **_jax_options(call, options, len(cells), donated))
        self.run = awaited(donating(self.jitted, donated), [program])
        self.call = _caller(self.run, cells, len(self.written), program.new_models)
        """Takes `(args, kwargs)`. It reads the cells, runs, and writes them."""

    def is_current(self) -> bool:
        """Whether all that `jax.jit` cannot check is as it was traced."""
        return bool(self.reach.check()) and all(guard() for guard in self.guards)

    def call_with(
        self, program: Program, method: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Call `run` or `jitted.lower`, with a program to trace should JAX ask for one."""
        previous = _handed.pair
        try:
            _handed.pair = self.ticket, program
            return method(*args, **kwargs)
        finally:
            _handed.pair = previous


def _guards(program: Program) -> list[Callable[[], bool]]:
    """Tests of the StaticStates' values, and of the types of States that were only peeked at."""

    def guard(cell: Cell, then: ValueType) -> Callable[[], bool]:
        if cell.is_static:
            key = then[0].unflatten([]).key
            return lambda: cell.value is not UNSET and cell.value.key == key
        return lambda: _has_type(cell, then)

    statics = {cell: then for cell, then in program.before.items() if cell.is_static}
    return [guard(*pair) for pair in {**statics, **program.peeked}.items()]


def _has_type(cell: Cell, then: ValueType) -> bool:
    try:
        return type_of(cell, cell.value) == then
    except JaxCompatError:
        return False


def _caller(
    run: Callable[..., Any], cells: Sequence[Cell], written: int, new_models: Template | None
) -> Callable[[Any, Any], Any]:
    """Written out for these cells: faster than loops, and no interrupt can halve the write."""
    names = {f"c{i}": cell for i, cell in enumerate(cells)} | {"run": run}
    exec(_caller_code(len(cells), written), names)
    call: Callable[[Any, Any], Any] = names.pop("warm_call")  # type: ignore[assignment]
    if new_models is None:
        return call
    return lambda args, kwargs: new_models.fill(call(args, kwargs))


@functools.lru_cache(64)
def _caller_code(count: int, written: int) -> CodeType:
    values = [f"c{i}.value, " for i in range(count)]
    source = f"""def warm_call(args, kwargs):
        if kwargs or len(args) != 1:
            new, out = run({"".join(values)}*args, **kwargs)
        else:  # A call with * is measurably slower.
            new, out = run({"".join(values)}args[0])
        [{"".join(values[:written])}] = new
        return out"""
    return compile(source, os.path.join(PACKAGE, "<warm call>"), "exec")


def _jax_options(
    call: Arguments, options: JitOptions, state_arguments: int, donated_states: int
) -> dict[str, Any]:
    """The user's options, moved past the state arguments."""
    args, kwargs = call.traced(call.arrays)
    shifted = dict(options.others)
    donated = [i + state_arguments for i in options.donated.positions(len(args))]
    shifted["donate_argnums"] = [*range(donated_states), *donated]
    shifted["donate_argnames"] = sorted(options.donated.names & kwargs.keys())
    if "out_shardings" in shifted:
        shifted["out_shardings"] = None, shifted["out_shardings"]
    if "in_shardings" in shifted:
        given = shifted["in_shardings"]
        dynamic = [i for i in range(len(args)) if i not in call.statics]
        each = given if isinstance(given, (tuple, list)) else [given] * len(dynamic)
        if len(each) != len(dynamic):
            raise InvalidValueError(
                f"in_shardings has {len(each)} entries for {len(dynamic)} positional arguments "
                "that are not static. Give one for each, and None for a model."
            )
        by_position = dict(zip(dynamic, each, strict=True))
        positions = range(-state_arguments, len(args))
        shifted["in_shardings"] = tuple(map(by_position.get, positions))
    return shifted
