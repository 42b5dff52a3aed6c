"""Carry States through a transform that JAX stages: a loop, a branch or a checkpoint.

The user's functions are traced to programs first. A *runner* then sees only pure functions, each
from `(written, *args)` to `(written, out)`, where `written` lists the values of the states that
any of the programs writes. The states that are only read are closed over, so no loop carries them.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
from jax.tree_util import tree_leaves

from jaxcompat._adapters.ir.python_in_jaxprs import has_effects
from jaxcompat._adapters.traces.running_traces import is_tracing, staging_trace
from jaxcompat._adapters.traces.trace_caches import jit_is_disabled
from jaxcompat._adapters.transforms.active_lanes import uses_first_lane
from jaxcompat._adapters.transforms.leak_check import no_false_leaks
from jaxcompat._state.cell import Cell
from jaxcompat._state.in_place import in_either
from jaxcompat._state.order import arrange, order_of
from jaxcompat._state.write_back import WriteBack
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.program import Program, rules_may_run
from jaxcompat._tracing.program_cache import ProgramCache
from jaxcompat._tracing.weak_cache import WeakCache
from jaxcompat._transforms.compilation import Compilation
from jaxcompat._transforms.sharing import shared


class Pure:
    """A program as a function from `(written, *args)` to `(written, out)`."""

    def __init__(
        self, program: Program, written: list[Cell], read: dict[Cell, Any], sliced: Sequence[Cell]
    ) -> None:
        self._program, self._written, self._read, self._sliced = program, written, read, sliced
        self.has_effects = has_effects(program.jaxpr)

    @functools.cached_property
    def has_checks(self) -> bool:
        """Whether it holds a `jit_error_if` or a progress bar, which look at every lane."""
        return self.has_effects and uses_first_lane(self._program.jaxpr)

    def __call__(self, carried: list[Any], *args: Any) -> tuple[list[Any], Any]:
        carried, _, out = self.on_rows(carried, [], *args)
        return carried, out

    def on_rows(
        self, carried: list[Any], rows: list[Any], *args: Any
    ) -> tuple[list[Any], list[Any], Any]:
        """Also takes a row of each sliced state, and gives a row of each of them that it writes."""
        values = {**self._read, **dict(zip(self._written, carried, strict=True))}
        values.update(zip(self._sliced, rows, strict=True))
        new, out = self._program.apply(values, tree_leaves(args))
        new_rows = [new[cell] for cell in self._sliced if cell in new]
        return [new.get(cell, values[cell]) for cell in self._written], new_rows, out


Runner = Callable[..., tuple[list[Any], Any]]
"""Takes the pure functions, the options, the written values and the operands."""

PROGRAMS = ProgramCache()
"""By function, and gone with it, like JAX's own cache of loop bodies."""

_COMPILED: WeakCache[dict[Hashable, Compilation]] = WeakCache()
_OPTION_SETS = 32  # How many lengths, policies and so on stay compiled for one body.


def written_cells(programs: Sequence[Program]) -> list[Cell]:
    return list(dict.fromkeys(cell for program in programs for cell in program.written))


def _roles(programs: Sequence[Program], sliced: Sequence[Cell]) -> tuple[list[Cell], list[Cell]]:
    """The cells that are carried, and those that are only read."""
    written = dict.fromkeys(written_cells(programs))
    touched = dict.fromkeys(cell for program in programs for cell in program.before)
    apart = set(sliced)
    carried = [cell for cell in written if cell not in apart]
    return carried, [cell for cell in touched if cell not in written and cell not in apart]


def run_staged(
    runner: Runner,
    programs: Sequence[Program],
    options: Hashable,
    *operands: Any,
    promoted: Mapping[Cell, Any] | None = None,
    sliced: tuple[Cell, ...] = (),
    has_bar: bool = False,
    final: Program | None = None,
) -> Any:
    """Read the states, call the runner, write the states.

    `promoted` overrides first values. The values of `sliced` cells are among the operands, and the
    runner returns those that are written after the carried ones. `final` is the program that runs
    last, if that is known. The results' dicts get the order that it gives them.
    """
    carried, read = _roles(programs, sliced)
    written = carried + [cell for cell in sliced if cell in programs[0].written]
    writers = programs if final is None else [final]
    orders = {cell: tree.order for program in writers for cell, tree in program.written.items()}
    calls_back = has_bar or any(has_effects(program.jaxpr) for program in programs)

    def on_values(values: dict[Cell, Any]) -> tuple[list[Any], Any]:
        values.update(promoted or {})
        run: Callable[..., Any] = functools.partial(_run, programs, runner, options, sliced)
        if staging_trace() is None:  # Here `jit` keeps a second call from compiling again.
            compiled = _compilation(programs, runner, options, sliced)
            run = awaited(functools.partial(compiled.call_with, run, compiled.jitted), programs)
        # `jit` keeps what it is given of a StaticState, which may hold a model. A read needs none.
        first = [values[cell].strong() if cell.is_static else values[cell] for cell in carried]
        constants = [None if cell.is_static else values[cell] for cell in read]
        with no_false_leaks(calls_back), rules_may_run(programs):
            new, out = _with_jit_enabled(run, first, constants, *operands)
        for cell, value in zip(written, new, strict=True):
            arrange(value, orders[cell] if cell in orders else order_of(values[cell]))
        return new, arrange(out, writers[-1].out_tree.order)

    return _write_back(programs, written).around(on_values)


def _write_back(programs: Sequence[Program], written: list[Cell]) -> WriteBack:
    """What holds of a write whichever of the programs runs."""
    split, edited = set(), {}
    for cell in written:
        writers = [program for program in programs if cell in program.written]
        if all(cell in program.split for program in writers):
            split.add(cell)
        if all(cell in program.edited for program in writers):
            edited[cell] = functools.reduce(in_either, (p.edited[cell] for p in writers))
    touched = dict.fromkeys(cell for program in programs for cell in program.before)
    return WriteBack(written, split, edited, touched)


def _with_jit_enabled(run: Callable[..., Any], *args: Any) -> Any:
    """Without jit, JAX's loops refuse zero steps. The body is already traced in any case."""
    if not jit_is_disabled():
        return run(*args)
    with jax.disable_jit(False):
        return run(*args)


def _run(
    programs: Sequence[Program],
    runner: Runner,
    options: Hashable,
    sliced: tuple[Cell, ...],
    first: list[Any],
    constants: list[Any],
    *operands: Any,
) -> tuple[list[Any], Any]:
    carried, read = _roles(programs, sliced)
    values = dict(zip(read, constants, strict=True))
    pure = [Pure(program, carried, values, sliced) for program in programs]
    try:
        return runner(pure, options, first, *operands)
    finally:
        for function in pure:  # `lax.cond` can keep its branches for good, and so their cells.
            vars(function).clear()


def _compilation(
    programs: Sequence[Program], runner: Runner, options: Hashable, sliced: tuple[Cell, ...]
) -> Compilation:
    traces = [program.trace for program in programs]
    if not (found := _COMPILED.get(ids := tuple(map(id, traces)))):
        _COMPILED.add(ids, (found := [{}])[0], traces)
    # Which States the programs have in common depends on the models that they serve.
    numbers: dict[Cell, int] = {}
    cells = itertools.chain(*(program.before for program in programs), sliced)
    layout = tuple(numbers.setdefault(cell, len(numbers)) for cell in cells)
    known, key = found[0], (runner, options, layout, is_tracing())
    compilation = known.pop(key, None) or shared(
        programs,
        (*_roles(programs, sliced), sliced),
        (runner, options),
        functools.partial(Compilation, runner.__name__.lstrip("_")),
        is_transformed=is_tracing(),
    )
    known[key] = compilation
    for oldest in list(known)[:-_OPTION_SETS]:
        known.pop(oldest, None)
    return compilation
