"""A jitted function's program, bound to its States.

A warm call never computes a cache key in Python. It gathers the values of the States that the
function touched last time and calls `jax.jit`, whose own cache checks every tree, type and
setting in C++. If that cache misses the call raises `Miss`: only then is a program looked up.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import Any, NamedTuple

from jax.tree_util import tree_flatten, tree_leaves, tree_structure

from jaxcompat._adapters.engine.quiet_effects import call_quietly, can_call_quietly
from jaxcompat._errors import InvalidValueError, JaxCompatError
from jaxcompat._state.arrays import ValueType, type_of
from jaxcompat._state.cell import PACKAGE, UNSET, Cell
from jaxcompat._state.frames import thread
from jaxcompat._state.walking import Opaque
from jaxcompat._tracing.arguments import Arguments, Selection
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.new_models import Template
from jaxcompat._tracing.program import Program
from jaxcompat._transforms.compilation import Compilation
from jaxcompat._transforms.jit.donation import donating
from jaxcompat._transforms.jit.parameter_names import signature_for
from jaxcompat._transforms.sharing import shared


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


class Executable(Opaque):
    """`run(*values, *args, **kwargs)` takes a value for each of `cells`, the written ones first."""

    __slots__ = (
        "call",
        "cells",
        "compilation",
        "donated",
        "guards",
        "how",
        "reach",
        "run",
        "touched",
        "written",
    )

    def __init__(
        self,
        fun: Callable[..., Any],
        program: Program,
        call: Arguments,
        options: JitOptions,
        is_transformed: bool,
    ) -> None:
        self.touched, self.written = list(program.before), list(program.written)
        read = [c for c in program.before if c not in program.written and not c.is_static]
        cells = self.cells = self.written + read
        self.reach = program.reach
        self.guards = _guards(program)
        donated = self.donated = len(self.written) if options.donate_states else 0
        signature = signature_for(fun, call, cells)
        theirs = _jax_options(call, options, len(cells), donated)
        leaves, tree = tree_flatten(theirs)
        arguments = tree_structure(call.for_jit())
        returned = tree_leaves(list(program.result_avals()[0].values()))
        returned += program.jaxpr.out_avals[: program.out_tree.num_leaves]
        quiet = not is_transformed and can_call_quietly(program.jaxpr, returned)
        self.how = call_quietly if quiet else None
        self.compilation = shared(
            [program],
            [cells],
            (options.name, tuple(signature.parameters), arguments, tree, *leaves, quiet),
            lambda: Compilation(options.name, signature, **theirs),
            is_transformed=is_transformed,
        )
        self.run = awaited(donating(self.compilation.jitted, donated), [program])
        self.call = _caller(self.run, cells, len(self.written), program.new_models)
        """Takes `(args, kwargs)`. It reads the cells, runs, and writes them."""

    def is_current(self) -> bool:
        """Whether all that `jax.jit` cannot check is as it was traced."""
        return bool(self.reach.check()) and all(guard() for guard in self.guards)

    def tracked_call(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """`call`, under `track_states`."""
        thread.root.notify(self.touched, written=False)
        out = self.call(args, kwargs)
        thread.root.notify(self.written, written=True)
        return out

    def call_with(
        self, program: Program, method: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Call `run` or `jitted.lower`, with a program to trace should JAX ask for one."""
        cells = self.cells

        def body(*args: Any, **kwargs: Any) -> Any:
            values = {**dict.fromkeys(program.before), **dict(zip(cells, args, strict=False))}
            arrays = tree_leaves((args[len(cells) :], kwargs))
            results, out = program.apply(values, arrays, self.how)
            return list(results.values()), out

        return self.compilation.call_with(body, method, *args, **kwargs)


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
    args, kwargs = call.for_jit()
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
        by_position = {i: x for i, x in zip(dynamic, each, strict=True) if args[i] is not None}
        positions = range(-state_arguments, len(args))
        shifted["in_shardings"] = tuple(map(by_position.get, positions))
    return shifted
