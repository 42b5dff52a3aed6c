"""Trace again, compile once: equal programs get one compilation.

A fresh closure, or a model whose plain values are new, has to be traced, because its Python may do
anything. Its jaxpr is then compared with those that were compiled lately. Any doubt counts as a
difference.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from jax.tree_util import PyTreeDef

from jaxcompat._adapters.ir.python_in_jaxprs import (
    every_equation,
    functions_of,
    rule_is_traced_once,
    rule_kind,
)
from jaxcompat._adapters.ir.same_jaxpr import constants
from jaxcompat._adapters.traces.trace_caches import cache_epoch
from jaxcompat._graph.children import is_namespace
from jaxcompat._graph.held import may_read_state
from jaxcompat._graph.hidden import static_parts
from jaxcompat._graph.kinds import Holder, is_leaf
from jaxcompat._graph.search import walk
from jaxcompat._state.cache_tag import untagged_settings
from jaxcompat._state.cell import Cell
from jaxcompat._state.frames import thread
from jaxcompat._tracing.custom_rules import ORDERS, run_rules, same_jaxprs
from jaxcompat._tracing.program import Program
from jaxcompat._tracing.program_cache import closes_over_tracer
from jaxcompat._tracing.trace import rule_tracer
from jaxcompat._tracing.weak_cache import WeakCache
from jaxcompat._transforms.compilation import Compilation

MOST_ENTRIES = 64
MOST_BYTES = 64 << 20  # Of the constants that the entries hold, all together.
_MOST_HELD = 10_000  # Objects, in the closures of callbacks and rules.
_MOST_COMPARED = 4  # A sweep over a number gives many programs with one key.


class _Entry(NamedTuple):
    jaxprs: list[Any]
    compilation: Compilation
    drop: list[Callable[[], None]]


_entries: WeakCache[_Entry] = WeakCache()
_sizes: dict[Callable[[], None], int] = {}  # By the function that drops an entry, oldest first.


def shared(
    programs: Sequence[Program],
    groups: Sequence[Sequence[Cell]],
    options: tuple[object, ...],
    make: Callable[[], Compilation],
    *,
    is_transformed: bool,
) -> Compilation:
    """The compilation of equal programs, or else a new one from `make`.

    `groups` list the cells as the compiled function takes them, and `options` are all else that
    shapes it. Custom derivatives matter only if it `is_transformed`.
    """
    outlines = tuple(program.trace.outline for program in programs)
    eqns = [eqn for program in programs for eqn in every_equation(program.jaxpr)]
    rules = [eqn for eqn in eqns if is_transformed and rule_kind(eqn)]
    if any(map(closes_over_tracer, programs)) or not all(map(rule_is_traced_once, rules)):
        return make()
    if any(cell.is_static for program in programs for cell in program.written):
        return make()  # JAX would keep its value, which may be a model.
    orders, jaxprs = ORDERS if rules else None, [program.jaxpr for program in programs]
    layout = (*_layout(programs, groups), *options)
    trees = [part for part in layout if isinstance(part, PyTreeDef)]
    # Trees are equal where `1 == True` is, and their text is not.
    key = outlines, layout, tuple(map(str, trees)), orders, untagged_settings()
    try:
        candidates = _entries.get(key)
    except (TypeError, ValueError):  # An option cannot be hashed, or compared.
        return make()
    same = lambda a, b: same_jaxprs(a, b, rule_tracer(thread.top.peek), orders)
    latest = itertools.islice(reversed(candidates), _MOST_COMPARED)
    entry = next((e for e in latest if all(map(same, e.jaxprs, jaxprs))), None)
    size = sum(math.prod(x.shape) * x.dtype.itemsize for j in jaxprs for x in constants(j))
    if entry is None:
        held = [f for eqn in eqns for f in functions_of(eqn)]
        held += [options, *(part for tree in trees for part in static_parts(tree))]
        if size > MOST_BYTES or _holds_much(held):
            return make()  # The entry would keep a model, or a data set, alive.
        # JAX traces a rule once. That must be now, and not for a comparison after some edit.
        if any(program.trace.has_own_rules for program in programs) and not may_read_state(held):
            run_rules(rules, rule_tracer(thread.top.peek))
        entry = _Entry(jaxprs, make(), [])
        entry.drop.append(_entries.add(key, entry, [cache_epoch()]))
    _mark_used(entry.drop[0], size)
    for program in programs:
        program.trace.on_clear.add(entry.drop[0])
    return entry.compilation


def _layout(programs: Sequence[Program], groups: Sequence[Sequence[Cell]]) -> Iterator[Hashable]:
    """How values get into and out of the jaxprs, with a number in the place of each cell."""
    numbers = {cell: i for i, cell in enumerate(itertools.chain(*groups))}
    yield tuple(map(len, groups))
    for program in programs:
        yield program.out_tree.treedef
        for cell, (tree, _) in program.before.items():
            if not cell.is_static:
                yield from (
                    numbers[cell],
                    tree.treedef,
                    program.written[cell].treedef if cell in program.written else None,
                )


def _holds_much(objects: list[object]) -> bool:
    count = 0
    for _, obj, held in walk(objects, lambda x: is_leaf(x) or is_namespace(x)):
        count += sum(map(len, held.values()))
        if count > _MOST_HELD or issubclass(type(obj), Holder):
            return True
    return False


def _mark_used(drop: Callable[[], None], size: int) -> None:
    _sizes.pop(drop, None)
    _sizes[drop] = size
    while len(sizes := _sizes.copy()) > MOST_ENTRIES or sum(sizes.values()) > MOST_BYTES:
        oldest = next(iter(sizes))
        _sizes.pop(oldest, None)
        oldest()
