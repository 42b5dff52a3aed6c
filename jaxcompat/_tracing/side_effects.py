"""What a function did to plain Python objects while it was traced. No later call repeats that."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from types import GeneratorType, ModuleType
from typing import Any, NamedTuple

from jaxcompat._adapters.traces.running_traces import running_transforms, transform_of
from jaxcompat._adapters.values.types import Tracer
from jaxcompat._graph import sources, uses
from jaxcompat._graph.children import (
    ATTRIBUTE,
    ENTRY,
    ITEM,
    Children,
    children,
    each_child,
    is_namespace,
    pairs,
)
from jaxcompat._graph.editing import put, replaced
from jaxcompat._graph.kinds import Holder, is_leaf
from jaxcompat._graph.nodes import GLOBAL, GLOBALS, Node, Via
from jaxcompat._graph.search import find_states, walk
from jaxcompat._graph.survey import Survey
from jaxcompat._graph.values import AnyPlaceholder
from jaxcompat._tracing.lost_values import Lost, lost

_ITEMS = (ITEM, ENTRY)


class Edit(NamedTuple):
    """A place that a function both reads and changes, or where it moves a State."""

    path: str
    is_rebinding: bool  # Of an attribute or a variable, and not of a container's items.
    moves_states: bool = False
    leaves_tracer: bool = False
    takes_item: bool = False  # From a queue or an iterator, which may have no second one.
    draws: bool = False  # From a random generator.

    @property
    def text(self) -> str:
        if self.moves_states:
            return f"changes which States are at {self.path}"
        if self.takes_item:
            return f"takes an item from {self.path}"
        if self.draws:
            return f"draws random numbers from {self.path}"
        return f"changes {self.path}, which it also reads"

    @property
    def cure(self) -> str:
        if self.moves_states:
            return "Exchange the States' values"
        if self.takes_item:
            return "Pass the items in as an array"
        return "Draw them with jax.random" if self.draws else "Hold the value in a State"


def edited_nodes(survey: Survey) -> dict[Node, Children]:
    """The objects that may have changed, with what each holds now."""
    edited = {}
    for node in survey.nodes.values():
        if node.is_state and not (node.kind.is_users or node.attributes or node.obj.__dict__):
            continue
        now = children(node.obj)
        if node.has_arrays or not _is_same(node.held, now):
            edited[node] = now
    return edited


def _is_same(then: Children, now: Children) -> bool:
    for way, old in then.items():
        if not ((new := now.get(way, ())) or old):
            continue
        if len(old) != len(new) or not all(map(operator.is_, old, new)):
            return False
        if old and type(old) is dict and not all(map(operator.is_, old.values(), new.values())):
            return False
    return len(then) == len(now)


def has_new_attributes(node: Node, now: Children) -> bool:
    is_instance = ATTRIBUTE in now and not is_namespace(node.obj)
    return is_instance and not _is_same({ATTRIBUTE: node.attributes}, {ATTRIBUTE: now[ATTRIBUTE]})


def forget_bookkeeping(edited: dict[Node, Children]) -> Edit | None:
    """Installed packages keep counters and caches of their own. They may make no difference."""
    changes = [via for node, now in edited.items() if node.is_internal for via in node.changes(now)]
    for via in changes:
        via.node.forget(via)
    return Edit(changes[0].path, is_rebinding=False) if changes else None


def guard_what_is_set(survey: Survey, edited: dict[Node, Children]) -> None:
    """A cached call sets no attribute. One that it would give a tracer or a State must have it."""
    stored = survey.stored
    for node in list(survey.nodes.values()) if stored else ():
        if node.is_internal or not (node.attributes or node in edited) or is_namespace(node.obj):
            continue
        now = edited[node].get(ATTRIBUTE, {}) if node in edited else node.attributes
        for name in now if None in stored else now.keys() & stored:
            child, is_new = now[name], now[name] is not node.attributes.get(name)
            if type(child) is Lost or (is_new and _is_dead(child)):
                node.edges.setdefault((ATTRIBUTE, name), AnyPlaceholder())
            elif not is_new and issubclass(type(child), Holder) and id(child) in survey.nodes:
                survey.edge(node, ATTRIBUTE, name, child)


def first_edit(survey: Survey, edited: dict[Node, Children], reached: list[Node]) -> Edit | None:
    """A place where the trace moved a State, or else one that it both read and changed."""
    edits = list(_uses_of_sources(survey, reached))
    for node, now in edited.items():
        if left := list(_leave_lost(survey, node, now)):
            now = children(node.obj)
        for via in node.changes(now):
            is_rebinding = via.key is not None and via.way not in _ITEMS
            edits.append(Edit(via.path, is_rebinding, leaves_tracer=via in left))
        if not node.is_internal:
            edits += [Edit(via.path, True, moves_states=True) for via in _moved_states(node, now)]
    rank = operator.attrgetter("moves_states", "leaves_tracer", "takes_item", "is_rebinding")
    return max(edits, key=rank, default=None)


def _uses_of_sources(survey: Survey, reached: list[Node]) -> Iterator[Edit]:
    """The queues, iterators and random generators that were there before, and have moved on."""
    if uses.WAITS in survey.facts:
        yield Edit("a queue", True, takes_item=True)
    known = set(reached) if survey.sources else set()
    for key, (source, before) in survey.sources.items():
        node, cls = survey.nodes.get(key), type(source)
        if node is not None and node.is_internal:
            continue
        path = node.via.path if node and node.via else f"a {cls.__module__}.{cls.__name__}"
        if before is not sources.UNKNOWN:
            if sources.position(source) != before:
                draws = issubclass(cls, sources.RANDOM)
                is_endless = draws or cls is itertools.count
                yield Edit(path, True, takes_item=not is_endless, draws=draws)
        elif node is None or not (node.is_whole and node in known):
            continue
        elif type(source) is not GeneratorType or survey.is_blind:  # It may have moved on.
            is_likely = _is_taken_from_by_name(survey, node.via)
            yield Edit(path, is_likely, takes_item=is_likely)
        elif id(source.gi_code) in survey.started:
            yield Edit(path, True, takes_item=True)


def _is_taken_from_by_name(survey: Survey, via: Via | None) -> bool:
    """An iterator that `vars` or `copy` merely came across is no reason to refuse a loop."""
    names = {name for code, _ in survey.started.values() for name in code.co_names}
    return "next" in names and (via is None or via.way != ATTRIBUTE or via.key in names)


def _moved_states(node: Node, now: Children) -> Iterator[Via]:
    """A place that was empty may be a cache, unless it gets a State itself or is in a list."""
    for way in node.held.keys() & now.keys():
        olds, news = dict(pairs(node.held[way])), dict(pairs(now[way]))
        for key in olds | news:
            old, new = olds.get(key), news.get(key)
            is_filled = old is None and way != ITEM and not issubclass(type(new), Holder)
            if old is not new and not is_filled and _states_in(old) != _states_in(new):
                is_global = node.via is not None and node.via.way == GLOBALS
                yield Via(node, GLOBAL if is_global else way, key)


def _states_in(obj: object) -> list[int]:
    return [id(state) for _, state in find_states(obj)]


def _leave_lost(survey: Survey, node: Node, now: Children) -> Iterator[Via]:
    """Put a `Lost` in the place of each tracer that the trace has left in this part of a model."""
    old = {id(child) for _, _, child in each_child(node.held)}
    for way, key, child in each_child(now):
        via = Via(node, way, key)
        if id(child) not in old and _is_in_a_model(via):
            new = _without_tracers(survey, via, child)
            if new is not child and put(node.obj, way, key, new):
                yield via


def _is_dead(x: object) -> bool:
    return issubclass(type(x), Tracer) and transform_of(x) not in running_transforms()


def _without_tracers(survey: Survey, via: Via, child: Any) -> Any:
    """The child with no dead tracer in it. New objects below it are edited in place."""

    def change(x: Any) -> Any:
        return lost(via.path, x) if _is_dead(x) else x

    def stop(obj: Any) -> bool:
        return id(obj) in survey.nodes or is_leaf(obj) or is_namespace(obj) or callable(obj)

    for _, holder, held in walk([child], stop):
        for way, key, below in each_child(held):
            if (new := replaced(below, change)) is not below:
                put(holder, way, key, new)
    return replaced(child, change)


def _is_in_a_model(via: Via | None) -> bool:
    while via is not None:
        if via.way == ATTRIBUTE and not (
            via.key == "__wrapped__" or type(via.node.obj) is ModuleType
        ):
            return True
        via = via.node.via
    return False
