"""What a function did to plain Python objects while it was traced. No later call repeats that."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from jaxcompat._adapters.core.types import Tracer
from jaxcompat._errors import TraceContextError
from jaxcompat._graph.children import (
    ATTRIBUTE,
    ENTRY,
    ITEM,
    MISSING,
    Children,
    children,
    each_child,
    is_namespace,
)
from jaxcompat._graph.kinds import is_leaf
from jaxcompat._graph.nodes import Node, Via
from jaxcompat._graph.search import walk
from jaxcompat._graph.survey import Survey
from jaxcompat._state import access

_ITEMS = (ITEM, ENTRY)


class Edit(NamedTuple):
    """A place that a function both reads and changes."""

    path: str
    is_rebinding: bool  # Of an attribute or a variable, and not of a container's items.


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


def first_edit(survey: Survey, edited: dict[Node, Children]) -> Edit | None:
    """Of the places that the trace read, one that it changed. Any tracer left behind is named."""
    edits = []
    for node, now in edited.items():
        changes = list(node.changes(now))
        edits += [Edit(via.path, via.key is not None and via.way not in _ITEMS) for via in changes]
        for via in _new_tracers(survey, node, now):
            if via.way == ATTRIBUTE and via in changes and not is_namespace(node.obj):
                _restore(node, via.key)
                raise TraceContextError(
                    f"{via.path} was given a traced value, and is a plain attribute, which cannot "
                    "carry one from call to call. Hold the value in a State, or a local variable."
                )
            if _is_in_a_model(via):
                access.warn(
                    f"{via.path} was given a traced value, and is a plain attribute: it is set "
                    "once, while the function is traced, and never by a call. Hold the value in a "
                    "State, or in a local variable."
                )
                break
    return max(edits, key=lambda edit: edit.is_rebinding, default=None)


def _new_tracers(survey: Survey, node: Node, now: Children) -> Iterator[Via]:
    old = {id(child) for _, _, child in each_child(node.held)}

    def stop(obj: Any) -> bool:
        return id(obj) in survey.nodes or is_leaf(obj) or is_namespace(obj)

    for way, key, child in each_child(now):
        if id(child) not in old:
            below = (x for _, _, held in walk([child], stop) for _, _, x in each_child(held))
            if any(issubclass(type(x), Tracer) for x in (child, *below)):
                yield Via(node, way, key)


def _is_in_a_model(via: Via | None) -> bool:
    while via is not None:
        if via.way == ATTRIBUTE and not (via.key == "__wrapped__" or is_namespace(via.node.obj)):
            return True
        via = via.node.via
    return False


def _restore(node: Node, name: str) -> None:
    if (old := node.attributes.get(name, MISSING)) is MISSING:
        object.__delattr__(node.obj, name)
    else:
        object.__setattr__(node.obj, name, old)
