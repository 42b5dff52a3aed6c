"""Run a loop whose body hands on a dict with its keys in another order, as `jax.tree.map` does.

The next step may then compute something else. So the body is traced once for each order, and each
such trace is a *turn*. Nearly always the turns compute the same, and one serves every step.
Otherwise the loop also carries the number of its turn, and branches on that.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcompat._adapters.traces.running_traces import is_tracing
from jaxcompat._errors import TraceContextError
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import thread
from jaxcompat._state.order import flatten, order_of
from jaxcompat._tracing.custom_rules import ORDERS, same_jaxprs
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.program_cache import MOST_TRACES
from jaxcompat._tracing.trace import rule_tracer
from jaxcompat._tracing.weak_cache import WeakCache
from jaxcompat._transforms.staged import Pure, Runner, run_staged

_ALIKE: WeakCache[bool] = WeakCache()


class Turn(NamedTuple):
    program: Program
    carry: Any  # The types of the carry that it was traced with.
    assumed: dict[Cell, Any]  # The values or types that it was traced with, for some States.


class Turns(NamedTuple):
    each: list[Turn]
    again: int  # The turn that follows the last.
    final: Program  # Its results have the order that the loop ends with.


def turns_from(
    first: Turn,
    trace: Callable[[Any, dict[Cell, Any]], Turn],
    carry_of: Callable[[Any], Any],
    carried: Sequence[Cell],
    steps: int | None,
    name: str,
) -> Turns:
    """Trace until an order comes back. `steps` is None if the number of steps is not known."""
    types = {cell: first.program.before[cell] for cell in carried}
    types = {cell: (tree, avals) for cell, (tree, avals) in types.items() if tree.order}
    leaves, structure = flatten(first.carry)
    if not (types or structure.order):
        return Turns([first], 0, first.program)
    each, orders = [first], [(structure.order, [tree.order for tree, _ in types.values()])]
    while steps is None or len(each) < steps:
        program = each[-1].program
        trees = [program.written[cell] for cell in types]
        order = order_of(carry_of(program.result_avals()[1]))
        if (now := (order, [tree.order for tree in trees])) in orders:
            again = orders.index(now)
            if steps is None and len(each) > 1 and (len(each), again) != (2, 1):
                raise _refusal(name, "the order after the loop depends on a traced value")
            final = again + ((steps or len(each)) - 1 - again) % (len(each) - again)
            return Turns(each, again, each[final].program)
        if len(each) == MOST_TRACES:
            raise _refusal(name, f"it goes through more than {MOST_TRACES} orders")
        assumed = {c: tree.unflatten(types[c][1]) for c, tree in zip(types, trees, strict=True)}
        turn = trace(structure._replace(order=order).unflatten(leaves), first.assumed | assumed)
        if _cells(turn.program) != _cells(program):
            raise _refusal(name, "the order decides which States it uses")
        each.append(turn)
        orders.append(now)
    return Turns(each, 0, each[-1].program)


def _cells(program: Program) -> tuple[set[Cell], set[Cell]]:
    return set(program.before), set(program.written)


def _refusal(name: str, why: str) -> TraceContextError:
    return TraceContextError(
        f"{name} changes the order of a dict that its loop carries, and {why}. Hand the dict on "
        "with its keys in the order in which they came."
    )


def run_turns(
    runner: Runner,
    turns: Turns,
    options: Hashable,
    *operands: Any,
    tests: Sequence[Program] = (),
    **how: Any,
) -> Any:
    """Like `run_staged`. A `while_loop` also has `tests`, one for each turn."""
    groups = [group for group in (tests, [turn.program for turn in turns.each]) if group]
    if all(_are_alike(group[0], other) for group in groups for other in group[1:]):
        programs = [group[0] for group in groups]
    else:
        programs = [program for group in groups for program in group]
        runner, options = _in_turn, (runner, options, len(turns.each), turns.again)
    return run_staged(runner, programs, options, *operands, final=turns.final, **how)


def _are_alike(one: Program, other: Program) -> bool:
    if [*one.before] != [*other.before] or one.written.keys() != other.written.keys():
        return False
    orders = ORDERS if is_tracing() else None  # Of the derivatives that may be taken.
    if not (found := _ALIKE.get(key := (id(one.trace), id(other.trace), orders))):
        found = [same_jaxprs(one.jaxpr, other.jaxpr, rule_tracer(thread.top.peek), orders)]
        _ALIKE.add(key, found[0], [one.trace, other.trace])
    return found[0]


class _Branching(Pure):
    """The first value that it carries says which turn to run."""

    def __init__(self, turns: list[Pure], again: int) -> None:
        self._turns, self._again = turns, again
        self.has_effects = any(turn.has_effects for turn in turns)

    @functools.cached_property
    def has_checks(self) -> bool:
        return any(turn.has_checks for turn in self._turns)

    def on_rows(
        self, carried: list[Any], rows: list[Any], *args: Any
    ) -> tuple[list[Any], list[Any], Any]:
        number, *carried = carried
        branches = [turn.on_rows for turn in self._turns]
        carried, rows, out = jax.lax.switch(number, branches, carried, rows, *args)
        return [jnp.where(number + 1 < len(branches), number + 1, self._again), *carried], rows, out


def _in_turn(
    pure: list[Pure], how: tuple[Runner, Hashable, int, int], written: list[Any], *operands: Any
) -> tuple[list[Any], Any]:
    runner, options, count, again = how
    functions = [_Branching(pure[i : i + count], again) for i in range(0, len(pure), count)]
    written, out = runner(functions, options, [jnp.int32(0), *written], *operands)
    return written[1:], out
