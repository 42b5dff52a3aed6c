"""An object as a trace found it, and which parts of it the trace may have read."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from jaxcompat._graph.children import (
    ATTRIBUTE,
    CELL,
    ENTRY,
    ITEM,
    KEY,
    MISSING,
    PART,
    TARGET,
    Children,
    children,
    is_namespace,
)
from jaxcompat._graph.kinds import Kind, is_installed
from jaxcompat._graph.search import Place
from jaxcompat._graph.values import SMALL, NumpyContents, is_plain, matches, same_items

# Further ways to get from one object to another, which lead to no child of it.
CLASS = "class"
GLOBALS = "globals"  # From a function to its module's dict.
GLOBAL = "global"  # From that dict to a value.
INHERITED = "inherited"  # A member of a base class, by its place in the MRO and its name.
VALUE = "value"  # A dict's value by position, where its key cannot be written as source.
NAME = "name"  # A State's name, or one of JAX's options.
FIELD = "field"  # One of the `fields` of its kind.
CONTENTS = "contents"  # What C code keeps, such as a cache's results. A matcher checks it.
SUBCLASSES = "subclasses"


_NO_ATTRIBUTES: dict[str, Any] = {}


class Node:
    """Most nodes keep these defaults, and are made in their thousands."""

    absent: frozenset[Any] = frozenset()  # Keys, or attributes that nothing provides.
    shadowed: frozenset[str] = frozenset()  # Attributes that it must not gain.
    observed: frozenset[Any] = frozenset()  # The steps that we were told of.
    searched: list[Place] | None = None  # Where it holds States, if that was asked.
    code: Any = None  # A function's, once it has run.
    has_arrays = False  # Whether NumPy arrays were read, which can change in place.
    has_length = False  # Whether `len` was read.
    is_listed = False  # Whether all its items were, and their order.
    is_registry = False  # Whether its values were, but only by identity.
    has_vars = False  # Whether all its attributes were.
    is_whole = False  # Whether it went where any code may get at it.
    is_pinned = False  # Whether no other object may stand for it.
    is_internal = False  # Whether it is part of an installed package's global state.
    applied = 0  # 1 once its being whole has been followed up, and 2 once by assumed code.

    def __init__(self, obj: Any, kind: Kind, held: Children | None = None) -> None:
        self.obj, self.kind = obj, kind
        self.held = held or children(obj)  # As it was before any code that can reach it ran.
        self.attributes: dict[str, Any] = self.held.get(ATTRIBUTE, _NO_ATTRIBUTES)
        self.container: Any = self.held.get(ITEM, self.held.get(ENTRY))  # None if it is none.
        self.is_state = kind.is_state
        self.via: Via | None = None  # The step by which a guard gets to it.
        # What was read: a node, or what to expect of a leaf.
        self.edges: dict[tuple[str, Any], Any] = {}

    def read_numbers(self) -> None:
        """For a NumPy array of a user's class, which has attributes and methods too."""
        if np.asarray(self.obj).nbytes <= SMALL:
            self.edges[CONTENTS, None], self.has_arrays = NumpyContents(self.obj), True

    def must_lack(self, names: Iterable[str]) -> None:
        """For a class: it matters that it defines none of these, beyond those that it does."""
        if new := [x for x in names if x not in self.absent and x not in self.attributes]:
            self.absent = self.absent.union(new)

    def forget(self, via: Via) -> None:
        """No longer count this place as read."""
        self.edges.pop((via.way, via.key), None)
        self.absent, self.shadowed = self.absent - {via.key}, self.shadowed - {via.key}
        self.has_vars &= via.key != "__dict__"
        if via.key is None and via.way == PART:
            self.has_length = self.is_listed = self.is_registry = False
            self.edges = {k: v for k, v in self.edges.items() if k[0] in (ATTRIBUTE, CLASS, GLOBAL)}

    def changes(self, now: Children) -> Iterator[Via]:
        """The places that were read, and that now hold something else."""
        for (way, key), old in self.edges.items():
            if (group := now.get(ENTRY if way == GLOBAL else way)) is not None:
                child = _child(group, key)
                if not (child is old.obj if type(old) is Node else matches(old, child)):
                    yield Via(self, way, key)
            elif type(old) is NumpyContents and way == CONTENTS and not old(self.obj):
                yield Via(self, way, key)
        then = self.container
        for way, keys in [
            (ATTRIBUTE if then is None else ENTRY, self.absent),
            (ATTRIBUTE, self.shadowed),
        ]:
            yield from (Via(self, way, key) for key in keys if key in now.get(way, ()))
        if self.has_vars and [*self.attributes] != [*now.get(ATTRIBUTE, ())]:
            yield Via(self, PART, "__dict__")
        if then is not None and (self.has_length or self.is_listed):
            items: Any = now.get(ITEM, now.get(ENTRY, ()))
            is_compared = self.is_listed or self.is_registry
            if len(items) != len(then) or (is_compared and not _same_contents(then, items)):
                yield Via(self, PART, None)


def is_internal(node: Node, way: str, is_parent_internal: bool) -> bool:
    obj, cls = node.obj, type(node.obj)
    if way == GLOBALS:
        return is_installed(obj.get("__name__"))
    if node.kind.may_be_leaf and is_namespace(obj):
        return is_installed(obj.__module__ if issubclass(cls, type) else vars(obj).get("__name__"))
    return is_parent_internal and (not node.kind.is_users or is_installed(cls.__module__))


def _child(group: Any, key: Any) -> Any:
    with contextlib.suppress(LookupError):
        return group[key]
    return MISSING


def _same_contents(one: Any, other: Any) -> bool:
    def marks(items: Iterable[Any]) -> list[Any]:
        """Objects are compared by identity, since their `==` is a user's code."""
        return [x if is_plain(x) else id(x) for x in items]

    groups = [(one, other), (one.values(), other.values())] if type(one) is dict else [(one, other)]
    return all(same_items(marks(a), marks(b)) for a, b in groups)


class Via(NamedTuple):
    """One step from an object."""

    node: Node
    way: str
    key: Any

    @property
    def path(self) -> str:
        steps: list[tuple[str, Any, str]] = []
        via: Via | None = self
        while via is not None:
            steps.append((via.way, via.key, name_of(via.node.obj)))
            via = via.node.via
        return path_text(reversed(steps))


def name_of(obj: Any) -> str:
    """What a path that begins at this object begins with."""
    is_named = type(obj) is FunctionType or is_namespace(obj)
    return str(getattr(obj, "__name__", "") if is_named else type(obj).__name__)


def path_text(steps: Iterable[tuple[str, Any, str]]) -> str:
    """Steps as a person would write them, such as `model.layers[0].w`.

    Each is a way, a key, and the name of the object that it is taken from.
    """
    text = ""
    for way, key, name in steps:
        text = text or name
        if way in (CELL, GLOBAL):
            text = key
        elif way in (CLASS, GLOBALS) or key in ("__self__", "__func__", "__wrapped__"):
            text = ""
        elif way in (ITEM, ENTRY):
            text += f"[{key!r}]"
        elif way in (KEY, VALUE):
            text += f".{way}s()[{key}]"
        elif way == SUBCLASSES:
            text += ".__subclasses__()"
        elif way == TARGET:
            text += {"ContextVar": ".get()", "ReferenceType": "()"}.get(name, ".value")
        elif key is not None:
            text += f".{key[1] if way == INHERITED else key}"
    return text


def is_ordinary(name: object) -> bool:
    """Whether it is a name, and none of Python's special ones."""
    return type(name) is str and not (name.startswith("__") and name.endswith("__"))
