"""Carry States through a transform that JAX stages: a loop, a branch or a checkpoint.

The user's functions are traced to programs first. A *runner* then sees only pure functions, each
from `(written, *args)` to `(written, out)`, where `written` lists the values of the states that
any of the programs writes. The states that are only read are closed over, so no loop carries them.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import jax
from jax.tree_util import tree_leaves

from jaxcompat._adapters.engine.active_lanes import uses_first_lane
from jaxcompat._adapters.engine.jit_quirks import safe_outputs
from jaxcompat._adapters.engine.leak_check import no_false_leaks
from jaxcompat._adapters.engine.running_traces import staging_trace
from jaxcompat._adapters.engine.trace_caches import jit_is_disabled
from jaxcompat._state import access
from jaxcompat._state.cell import Cell
from jaxcompat._tracing.failures import awaited
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.program_cache import ProgramCache
from jaxcompat._tracing.weak_cache import WeakCache


class Pure:
    """A program as a function from `(written, *args)` to `(written, out)`."""

    def __init__(self, program: Program, written: list[Cell], read: dict[Cell, Any]) -> None:
        self._program, self._written, self._read = program, written, read
        self.has_effects = bool(program.jaxpr.effects)

    @functools.cached_property
    def has_checks(self) -> bool:
        """Whether it holds a `jit_error_if` or a progress bar, which look at every lane."""
        return self.has_effects and uses_first_lane(self._program.jaxpr)

    def __call__(self, carried: list[Any], *args: Any) -> tuple[list[Any], Any]:
        values = {**self._read, **dict(zip(self._written, carried, strict=True))}
        new, out = self._program.apply(values, tree_leaves(args))
        return [new.get(cell, values[cell]) for cell in self._written], out


Runner = Callable[..., tuple[list[Any], Any]]
"""Takes the pure functions, the options, the written values and the operands."""

PROGRAMS = ProgramCache()
"""By function, and gone with it, like JAX's own cache of loop bodies."""

_COMPILED: WeakCache[Callable[..., Callable[..., Any]]] = WeakCache()
_OPTION_SETS = 32  # How many lengths, policies and so on stay compiled for one body.


def written_cells(programs: Sequence[Program]) -> list[Cell]:
    return list(dict.fromkeys(cell for program in programs for cell in program.written))


def _read_cells(programs: Sequence[Program]) -> list[Cell]:
    written = set(written_cells(programs))
    touched = dict.fromkeys(cell for program in programs for cell in program.before)
    return [cell for cell in touched if cell not in written]


def run_staged(
    runner: Runner,
    programs: Sequence[Program],
    options: Hashable,
    *operands: Any,
    promoted: Mapping[Cell, Any] | None = None,
    has_bar: bool = False,
) -> Any:
    """Read the states, call the runner, write the states. `promoted` overrides first values."""
    written = written_cells(programs)
    access.check_writable(written)
    values = {cell: access.read(cell) for program in programs for cell in program.before}
    values.update(promoted or {})
    # Outside a jaxpr, `jit` is what keeps a second call from compiling again.
    if staging_trace() is None:
        run = awaited(_compiler(programs)(runner, options), programs)
    else:
        run = functools.partial(_run, programs, runner, options)
    first, constants = [values[c] for c in written], [values[c] for c in _read_cells(programs)]
    with no_false_leaks(has_bar or any(program.jaxpr.effects for program in programs)):
        new, out = _with_jit_enabled(run, first, constants, *operands)
    split = {c for c in written if all(c in p.split for p in programs if c in p.written)}
    access.write(written, new, split)
    return out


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
    first: list[Any],
    constants: list[Any],
    *operands: Any,
) -> tuple[list[Any], Any]:
    written = written_cells(programs)
    read = dict(zip(_read_cells(programs), constants, strict=True))
    pure = [Pure(program, written, read) for program in programs]
    try:
        return runner(pure, options, first, *operands)
    finally:
        for function in pure:  # `lax.cond` can keep its branches for good, and so their cells.
            vars(function).clear()


def _compiler(programs: Sequence[Program]) -> Callable[..., Callable[..., Any]]:
    key = tuple(map(id, programs))
    for compiler in _COMPILED.get(key):
        return compiler
    proxies = list(map(weakref.proxy, programs))

    @functools.lru_cache(_OPTION_SETS)
    def compile_runner(runner: Runner, options: Hashable) -> Callable[..., Any]:
        def run(*args: Any) -> Any:
            return safe_outputs(_run(proxies, runner, options, *args), args)

        run.__name__ = runner.__name__.lstrip("_")
        return jax.jit(run)

    _COMPILED.add(key, compile_runner, programs)
    return compile_runner
