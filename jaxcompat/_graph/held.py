"""What a function can get at without being traced, and what a jaxpr's own Python holds on to."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType, MethodType
from typing import Any

from jaxcompat._graph import uses
from jaxcompat._graph.bytecode import names_in
from jaxcompat._graph.children import (
    ATTRIBUTE,
    Children,
    attributes,
    is_namespace,
    is_users_function,
)
from jaxcompat._graph.kinds import Wrapper, is_installed, is_leaf, kind_of
from jaxcompat._graph.nodes import CLASS, Node
from jaxcompat._graph.search import Path, find_states, is_data, is_outside_models, walk
from jaxcompat._graph.survey import Survey, TooMuchCode

_MOST_CODE = 40  # Functions that may be assumed to run.
_MOST_ITEMS = 1000


def states_in_reach(roots: Sequence[object]) -> list[Any]:
    """The States inside these objects, and inside the globals that their code names."""
    found = [state for _, state in find_states(*roots)]
    with Survey(5 * _MOST_CODE) as survey:
        with contextlib.suppress(TooMuchCode):
            survey.include(roots, assumed=True)
            survey.read_everything()
        return found + [node.obj for node in survey.nodes.values() if node.is_state]


def walk_in_reach(roots: Iterable[object]) -> Iterator[tuple[Path, Any, Children]]:
    """`walk`, and then the same for the globals that a user's functions and methods name."""
    seen: dict[int, object] = {}
    named: dict[str, Any] = {}

    def stop(obj: Any) -> bool:
        return id(obj) in seen or (is_outside_models(obj) and not _is_short_data(obj))

    todo: list[tuple[Path, object]] = [((), root) for root in roots]
    for start, root in todo:
        for path, obj, held in walk([root], stop, start):
            seen[id(obj)] = obj
            yield path, obj, held
            functions = [obj]
            if kind_of(cls := type(obj)).is_users and id(cls) not in seen:
                seen[id(cls)] = cls
                functions += attributes(cls).values()
            for function in filter(is_users_function, functions):
                space = function.__globals__
                if not is_installed(space.get("__name__")):
                    for name in names_in(function.__code__):
                        if name in space and named.get(name) is not space:
                            named[name] = space
                            todo.append((((), name), space[name]))


def _is_short_data(obj: Any) -> bool:
    """A list of arrays holds no State, but may hold a tracer. A data set is passed over."""
    return type(obj) in (list, tuple, dict) and len(obj) <= _MOST_ITEMS


def may_read_state(functions: Sequence[object]) -> bool:
    with Survey(_MOST_CODE) as survey:
        try:
            survey.include(functions, assumed=True)
        except TooMuchCode:
            return any(find_states(*functions)) or any(n.is_state for n in survey.nodes.values())
        names = {name for code, _ in survey.started.values() for name in code.co_names}
        is_read = not names.isdisjoint({"get_values", "split_key", "value"})
        return is_read and any(node.is_state for node in survey.nodes.values())


def holds_users_code(functions: Sequence[object]) -> bool:
    found = walk(functions, lambda obj: is_leaf(obj) or is_namespace(obj))
    return any(is_users_function(obj) or kind_of(type(obj)).is_users for _, obj, _ in found)


def reach_little_code(functions: Sequence[object]) -> bool:
    with Survey(_MOST_CODE) as survey:
        try:
            survey.include(functions, assumed=True)
        except TooMuchCode:
            return False
    return True


def pin_what_is_held(survey: Survey, functions: Iterable[object]) -> list[Any]:
    """A callback or a rule goes on using the objects that it holds, so no others can stand in.

    Returns the users' functions and objects that are held.
    """
    held: dict[int, Any] = {}

    def stop(obj: Any) -> bool:
        if (node := survey.nodes.get(id(obj))) is not None:
            node.is_pinned, held[id(obj)] = True, obj
            return True
        return is_leaf(obj) or is_namespace(obj) or (type(obj) in (list, dict) and is_data(obj))

    cells: set[int] = set()
    for _, obj, _ in walk(functions, stop):
        if is_users_function(obj):
            cells.update(map(id, obj.__closure__ or ()))
        if is_users_function(obj) or kind_of(type(obj)).is_users:
            held[id(obj)] = obj
    for node in survey.nodes.values() if cells else ():
        if type(node.obj) is FunctionType:
            node.is_pinned |= not cells.isdisjoint(map(id, node.obj.__closure__ or ()))
    return list(held.values())


def pin_what_is_known_by_identity(survey: Survey) -> None:
    """Where code tells objects apart in a way that we do not see, no others can stand in."""
    nodes = [node for node in survey.nodes.values() if not node.is_internal]
    by_address = uses.ADDRESSES in survey.facts and any(map(_holds_addresses, nodes))
    if by_address or any(_may_be_cached(node, survey) for node in nodes if node.is_whole):
        for node in nodes:
            if node.is_whole and type(node.obj) is MethodType:
                node = survey.nodes.get(id(node.obj.__self__), node)
            elif not node.is_whole:
                continue
            node.is_pinned |= node.kind.is_users or not (node.kind.container or node.kind.parts)


def _holds_addresses(node: Node) -> bool:
    values = [*node.edges.values(), *(node.container if node.is_listed else ())]
    values += node.container.values() if node.is_listed and type(node.container) is dict else ()
    return any(type(value) is int and value > 1 << 20 for value in values)


def _may_be_cached(node: Node, survey: Survey) -> bool:
    """Whether it was to be called and did not run, so that a cache may have answered for it."""
    is_wrapper = not node.kind.is_users and type(node.obj) not in (FunctionType, Wrapper)
    if is_wrapper and (wrapped := node.edges.get((ATTRIBUTE, "__wrapped__"))):
        return type(wrapped) is Node and _did_not_run(wrapped.obj, survey)
    if uses.CACHES not in survey.facts or issubclass(type(node.obj), type):
        return False
    owner = node.edges.get((CLASS, None))
    return _did_not_run(owner.attributes.get("__call__") if owner else node.obj, survey)


def _did_not_run(function: Any, survey: Survey) -> bool:
    function = function.__func__ if type(function) is MethodType else function
    return is_users_function(function) and id(function.__code__) not in survey.started
