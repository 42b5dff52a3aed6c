"""Find the States, or anything else, inside an object."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from jaxcompat._graph.children import (
    ENTRY,
    ITEM,
    KEY,
    TARGET,
    Children,
    children,
    each_child,
    is_namespace,
)
from jaxcompat._graph.kinds import PLAIN, POINTERS, Holder, Wrapper, is_leaf, kind_of

Path = tuple[Any, ...]
"""Empty, or a shorter path and one more key."""

_BUILT_IN: set[type] = {list, tuple, dict}
_DEEPEST = 4


def is_data(obj: Any) -> bool:
    """A quick test, whose loops run in C, for a container with only numbers and arrays below it."""
    level = [obj]
    for _ in range(_DEEPEST):
        classes = set(map(type, level))
        others = classes - PLAIN - _BUILT_IN
        if not all(cls is np.ndarray or kind_of(cls).is_leaf for cls in others):
            return False
        if np.ndarray in others and any(x.dtype.hasobject for x in _those(level, {np.ndarray})):
            return False
        if classes.isdisjoint(_BUILT_IN):
            return True
        values = map(dict.values, _those(level, {dict}))
        level = [*itertools.chain(*_those(level, _BUILT_IN), *values)]
    return False


def _those(objects: list[Any], classes: set[type]) -> Iterator[Any]:
    return itertools.compress(objects, map(classes.__contains__, map(type, objects)))


def is_outside_models(obj: Any) -> bool:
    """What a model only points to, as to a class or through a weak reference, is no part of it."""
    cls = type(obj)
    if cls in _BUILT_IN:
        return len(obj) > 8 and is_data(obj)
    return cls in PLAIN or is_leaf(obj) or is_namespace(obj) or issubclass(cls, POINTERS)


def walk(
    roots: Iterable[object], stop: Callable[[Any], bool] = is_outside_models, start: Path = ()
) -> Iterator[tuple[Path, Any, Children]]:
    """Each object once, depth first, with the first path that leads to it and its children."""
    seen: dict[int, object] = {}  # Holding the objects keeps their ids from being used again.
    stack: list[tuple[Path, Any]] = [(start, root) for root in roots][::-1]
    # These come last, so that a State keeps its direct path if it has one.
    indirect: collections.deque[tuple[Path, Any]] = collections.deque()
    while stack or indirect:
        path, obj = stack.pop() if stack else indirect.popleft()
        if id(obj) in seen or stop(obj):
            continue
        seen[id(obj)] = obj
        held = children(obj)
        yield path, obj, held
        direct: list[tuple[Path, Any]] = []
        for _, keys, child, is_direct in edges(obj, held):
            longer = path
            for key in keys:
                longer = longer, key
            (direct if is_direct else indirect).append((longer, child))
        stack += reversed(direct)


class Edge(NamedTuple):
    way: str
    keys: tuple[Any, ...]  # what it adds to a path
    child: Any
    is_direct: bool  # False through a function, a dict's keys or a StaticState


def edges(obj: Any, held: Children) -> Iterator[Edge]:
    """The children that may lead to a State, as a path names them."""
    is_function = issubclass(type(obj), (FunctionType, Wrapper))
    for way, key, child in each_child(_as_users_index_it(obj, held)):
        if type(child) in PLAIN or key == "_listed_states":
            continue
        if is_function:
            yield Edge(way, () if key == "__wrapped__" else (key,), child, False)
        elif way in (KEY, TARGET):
            yield Edge(way, ("value",) if way == TARGET else ("keys", key), child, False)
        else:
            yield Edge(way, (key,), child, True)


def _as_users_index_it(obj: Any, held: Children) -> Children:
    cls = type(obj)
    if ITEM in held and hasattr(cls, "_fields"):
        return {**held, ITEM: dict(zip(cls._fields, held[ITEM], strict=True))}
    if ITEM in held and issubclass(cls, np.ndarray):
        return {**held, ITEM: held[ITEM][1:]}  # The first is its shape.
    if ENTRY not in held and issubclass(cls, Mapping):
        return {ENTRY: dict(obj.items()), **held}
    return held


def keys_of(path: Path) -> list[Any]:
    keys = []
    while path:
        path, key = path
        keys.append(key)
    return keys[::-1]


def find_states(*roots: object) -> Iterator[tuple[Path, Any]]:
    return ((path, obj) for path, obj, _ in walk(roots) if issubclass(type(obj), Holder))


def holds_state(obj: object) -> bool:
    return not is_outside_models(obj) and next(find_states(obj), None) is not None


def may_be_a_model(obj: object) -> bool:
    """One that is being copied or unpickled has no States yet."""
    return kind_of(type(obj)).is_users or holds_state(obj)


def holders_of_states(root: object) -> dict[int, Any]:
    """The States inside `root`, and all there that leads to one, by id."""
    objects, parents = {}, collections.defaultdict(list)
    for _, obj, held in walk([root]):
        objects[id(obj)] = obj
        for _, _, child in each_child(held):
            parents[id(child)].append(id(obj))
    found = [key for key, obj in objects.items() if issubclass(type(obj), Holder)]
    holders = {id(root): root} | {key: objects[key] for key in found}
    for key in found:
        for parent in parents.pop(key, ()):
            holders[parent] = objects[parent]
            found.append(parent)
    return holders


Place = tuple[str, str | int | None]
"""A way and a key. A key that is neither a string nor an integer is left out."""


def place_of(way: str, key: object) -> Place:
    return way, key if type(key) is str or type(key) is int else None


def places_with_states(obj: object, known: Container[Place]) -> list[Place]:
    """Which of an object's children lead to a State. Those in `known` are taken to."""
    return [
        place
        for way, key, child in each_child(children(obj))
        if type(child) not in PLAIN
        and ((place := place_of(way, key)) in known or holds_state(child))
    ]


def attributes_with_states(obj: object, known: Container[str]) -> list[str]:
    """The same, and quicker, for an object that holds nothing but its `__dict__`."""
    return [
        name
        for name, child in obj.__dict__.items()
        if type(child) not in PLAIN and (name in known or holds_state(child))
    ]
