"""A function has changed something that it reads. Trace it again, to learn what later runs do."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import jax

from jaxcompat._adapters.ir.same_jaxpr import look_alike
from jaxcompat._errors import TraceContextError
from jaxcompat._tracing.arguments import name_of
from jaxcompat._tracing.lost_values import LostValueError
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.side_effects import Edit

Traced = tuple[Program, list[object]]
"""A program, and the objects without which its guard cannot pass."""

# With these a call of the function is a run of its body. A loop's may run often, or never.
_ONE_RUN = ("jit", "eval_shape", "make_jaxpr", "checkpoint")


def settled(run: Callable[..., Traced], fun: object, traced_for: str) -> Traced:
    """Trace the function. A body that may run any number of times must do the same each time."""
    first, referents = run()
    if first.trace.edit is not None and first.trace.edit.leaves_tracer:
        first, referents = _without_carried_tracer(first, run)
    if traced_for in _ONE_RUN or (edit := first.trace.edit or first.trace.bookkeeping) is None:
        return first, referents
    if edit.moves_states or edit.takes_item:
        refuse_repeats(fun, edit, traced_for, [first])
    second, referents = run()  # The first may only have filled a cache.
    again, second.trace.bookkeeping = second.trace.edit, None
    if (again and again.is_rebinding) or not do_the_same(first, second):
        refuse_repeats(fun, again or edit, traced_for, [second, first])
    return second, referents


def _without_carried_tracer(first: Program, run: Callable[..., Traced]) -> Traced:
    """It left a traced value in an attribute that it reads. The next run must not need that."""
    try:
        run()
    except LostValueError:
        _undo(first)
        # It may be a constant that is made at first use, such as a mask. Compute that for real.
        with contextlib.suppress(Exception):
            run(jax.ensure_compile_time_eval)
            if (filled := run())[0].trace.edit is None:
                return filled
        _undo(first)
        raise
    _undo(first)
    return run()


def _undo(*programs: Program) -> None:
    for program in programs:
        for undo in program.undo:
            undo()


def do_the_same(one: Program, other: Program) -> bool:
    is_same = one.tables == other.tables and [*one.before] == [*other.before]
    return is_same and one.out_tree == other.out_tree and look_alike(one.jaxpr, other.jaxpr)


def refuse_repeats(fun: object, edit: Edit, traced_for: str, runs: list[Program]) -> None:
    """The edits of these runs are taken back first."""
    if traced_for in _ONE_RUN:
        return
    _undo(*runs)
    raise TraceContextError(
        f"{name_of(fun)} {edit.text}. That would happen only while {traced_for} traces it, and not "
        f"each time that it runs. {edit.cure}, or make the change outside the function."
    )
