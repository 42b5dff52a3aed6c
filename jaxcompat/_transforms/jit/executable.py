"""A jitted function's trace, compiled.

A warm call never computes a cache key in Python. Its guard fetches the States, and their values go
to `jax.jit`, whose own cache checks every tree, type and setting in C++. If that cache misses the
call raises `Miss`: only then is a program looked up.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from jax.tree_util import tree_flatten, tree_leaves, tree_structure

from jaxcompat._adapters.engine.quiet_effects import call_quietly, can_call_quietly
from jaxcompat._errors import InvalidValueError
from jaxcompat._graph.guard import Changed, Check
from jaxcompat._graph.kinds import Opaque
from jaxcompat._state.arrays import ValueType, type_of
from jaxcompat._state.cell import PACKAGE, Cell, assign
from jaxcompat._state.frames import thread
from jaxcompat._tracing.arguments import Arguments, Selection
from jaxcompat._tracing.failures import waiting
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
    """`run(*values, *args, **kwargs)` takes the values of the written States, and then the rest.

    It holds no State. Its methods take the cells that the guard has found.
    """

    def __init__(
        self,
        fun: Callable[..., Any],
        program: Program,
        call: Arguments,
        options: JitOptions,
        is_transformed: bool,
    ) -> None:
        cells, places = inputs_of(program), {cell: i for i, cell in enumerate(program.cells)}
        self._guard, self._tests = program.trace.guard, _tests(program, places)
        self._touched = [places[cell] for cell in program.before]
        self._written = [places[cell] for cell in program.written]
        donated = self.donated = len(program.written) if options.donate_states else 0
        signature = signature_for(fun, call, program, cells)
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
        self.run = donating(self.compilation.jitted, donated)
        self._inputs, self._waits = [places[cell] for cell in cells], program.trace.calls_python
        self._count = len(places)

    @functools.cached_property
    def check(self) -> Check:
        """The guard, and the tests of all else that `jax.jit` cannot see."""
        check, tests = self._guard.check, self._tests

        def check_all(fun: object, roots: Sequence[object]) -> list[Cell]:
            cells = check(fun, roots)
            for test in tests:
                if not test(cells):
                    raise Changed
            return cells

        return check_all if tests else check

    def is_current(self, fun: object, roots: Sequence[object]) -> bool:
        try:
            self.check(fun, roots)
        except Exception:
            return False
        return True

    @functools.cached_property
    def warm_call(self) -> Callable[[list[Cell], Any, Any], Any]:
        """Takes `(cells, args, kwargs)`. It reads the cells, runs, and writes them."""
        run, written = self.run, self._written
        call = _caller(run, self._count, tuple(self._inputs), len(written))
        if not self._waits:
            return call
        return lambda cells, args, kwargs: call(
            cells, args, kwargs, waiting(run, cells, [cells[i] for i in written])
        )

    def tracked_call(self, cells: list[Cell], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """`warm_call`, under `track_states`."""
        thread.root.notify([cells[i] for i in self._touched], written=False)
        out = self.warm_call(cells, args, kwargs)
        thread.root.notify([cells[i] for i in self._written], written=True)
        return out

    def call_with(
        self, program: Program, method: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        """Call `run` or `jitted.lower`, with a program to trace should JAX ask for one."""
        cells = inputs_of(program)

        def body(*args: Any, **kwargs: Any) -> Any:
            values = {**dict.fromkeys(program.before), **dict(zip(cells, args, strict=False))}
            arrays = tree_leaves((args[len(cells) :], kwargs))
            results, out = program.apply(values, arrays, self.how)
            return list(results.values()), out

        return self.compilation.call_with(body, method, *args, **kwargs)


def inputs_of(program: Program) -> list[Cell]:
    read = [cell for cell in program.before if cell not in program.written and not cell.is_static]
    return [*program.written, *read]


def _tests(program: Program, places: Mapping[Cell, int]) -> list[Callable[[list[Cell]], bool]]:
    """Tests of the StaticStates' values, and of the types of States that were only peeked at."""

    def test(place: int, is_static: bool, then: ValueType) -> Callable[[list[Cell]], bool]:
        if is_static:
            key = then[0].unflatten([]).key
            return lambda cells: cells[place].value.key == key
        return lambda cells: type_of(cells[place], cells[place].value) == then

    statics = {cell: then for cell, then in program.before.items() if cell.is_static}
    return [test(places[c], c.is_static, then) for c, then in {**statics, **program.peeked}.items()]


_MOST_WRITTEN_OUT = 2000  # For more States, compiling the caller would take too much memory.


def _caller(
    run: Callable[..., Any], count: int, inputs: tuple[int, ...], written: int
) -> Callable[..., Any]:
    """No interrupt can halve the write, since Python handles none within a statement like it."""

    def warm_call(cells: list[Cell], args: Any, kwargs: Any, run: Any = run) -> Any:
        chosen = [cells[i] for i in inputs]
        new, out = run(*[cell.value for cell in chosen], *args, **kwargs)
        assign(chosen[:written], new)
        return out

    if count > _MOST_WRITTEN_OUT:
        return warm_call
    return FunctionType(_caller_code(count, inputs, written), {"__name__": __name__}, None, (run,))


@functools.lru_cache(64)
def _caller_code(count: int, inputs: tuple[int, ...], written: int) -> CodeType:
    """The same, written out, which is faster than loops."""
    values = [f"c{i}.value, " for i in inputs]
    source = f"""def warm_call(cells, args, kwargs, run):
        [{", ".join(f"c{i}" for i in range(count))}] = cells
        if kwargs or len(args) != 1:
            new, out = run({"".join(values)}*args, **kwargs)
        else:  # A call with * is measurably slower.
            new, out = run({"".join(values)}args[0])
        [{"".join(values[:written])}] = new
        return out"""
    code: CodeType = compile(source, os.path.join(PACKAGE, "<warm call>"), "exec").co_consts[0]
    return code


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
