"""The objects that a function can get at, and the steps that lead from one to the next.

The search starts at the function and its arguments. It follows attributes, containers, closures,
and the globals, class members and module members that the code it has met names. It runs none of
the user's code. A data set must cost little, so the search has a budget, and looks into narrow
places before wide ones.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import enum
import functools
import heapq
import itertools
import keyword
import sys
import weakref
from collections.abc import Collection, Iterable, Iterator
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import jax
import numpy as np

from jaxcompat._adapters.core.types import Tracer
from jaxcompat._adapters.engine.python_in_jaxprs import wraps_a_function
from jaxcompat._state.cell import UNSET, Cell
from jaxcompat._state.walking import Holder, Opaque, Wrapper, attributes

# A step is a template, filled with the expression for an object and with a key.
ATTRIBUTE = "{0}.{1}"
ITEM = "{0}[{1!r}]"
ENTRY = "dict.get({0}, {1!r})"  # Indexing would make a defaultdict grow.
_NTH = "[*{0}][{1}]"
_NTH_VALUE = "[*{0}.values()][{1}]"
_MEMBER = "{0}.__dict__[{1!r}]"
_CLOSURE = "{0}.__closure__[{1}].cell_contents"
_GLOBAL = "{0}.__globals__[{1!r}]"
_CLASS = "type({0}).__mro__[{1}]"
_REFERENT = "{0}._cell.value.referents[{1}]"

Edge = tuple[str, Any, Any]
"""A step, its key, and the object that it leads to."""

_LIBRARIES = {*sys.stdlib_module_names, "jax", "jaxlib", "jaxcompat", "numpy", "scipy"}
_CALLED_UNNAMED = {"__call__", "__getattr__", "__getitem__", "__iter__"}
SCALARS = (bool, int, float, complex, str, bytes)
ARRAYS = (np.ndarray, np.generic, jax.Array)
CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque, MappingProxyType)
_ENDS = (*SCALARS, *ARRAYS, type(None), enum.Enum, BuiltinFunctionType, Opaque)

# The budget, in steps.
_FREE, _PER_STATE, _WHILE_MISSING = 1000, 50, 30_000
_FIRST_CHUNK = 64


class Node:
    __slots__ = ("edges", "obj", "parents", "via")

    def __init__(self, obj: Any, via: Edge | None) -> None:
        self.obj = obj
        self.via = via  # The edge that it was found by. A root has none.
        self.edges: list[Edge] = []
        self.parents: list[int] = []  # The first is the one that it was found from.


class ObjectGraph:
    """A snapshot. It holds its objects, so their ids stay theirs for as long as it lives."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.roots = list(roots)
        self.nodes: dict[int, Node] = {}
        self.states: dict[Cell, int] = {}  # The id of each cell's State.
        self.tracers: list[tuple[int, Edge]] = []  # With the id of what holds each.
        self.names = set(_CALLED_UNNAMED)
        self._namespaces: list[tuple[Node, float]] = []  # Modules and classes.
        # The width of a place is the product of the sizes of the objects that lead to it.
        self._queue: list[tuple[float, int, Node, int]] = []
        self._order = itertools.count()
        self._steps = 0
        for root in self.roots:
            if id(root) not in self.nodes and not _is_end(type(root)):
                self._add(root, 1)
        self.search()

    def search(self, wanted: Collection[Cell] = ()) -> ObjectGraph:
        """Go on until the budget is spent. It is larger while one of `wanted` is missing."""
        missing = [cell for cell in wanted if cell not in self.states]
        while self._queue:
            while missing and missing[-1] in self.states:
                missing.pop()
            budget = _FREE + _PER_STATE * max(len(self.states), len(wanted))
            if self._steps > budget + _WHILE_MISSING * bool(missing):
                break
            width, _, node, start = heapq.heappop(self._queue)
            self._expand(node, width, start)
        return self

    def search_all(self) -> ObjectGraph:
        while self._queue:
            width, _, node, start = heapq.heappop(self._queue)
            self._expand(node, width, start)
        return self

    @property
    def is_complete(self) -> bool:
        return not self._queue

    def matches(self, other: ObjectGraph) -> bool:
        """Whether both found the very same objects in the same places."""
        return self._layout() == other._layout()

    def _layout(self) -> list[int]:
        return [id(edge[2]) for node in self.nodes.values() for edge in node.edges]

    def leading_to(self, ids: Iterable[int]) -> set[int]:
        """These objects, and all from which one of them can be reached."""
        found = set(ids)
        stack = list(found)
        while stack:
            for parent in self.nodes[stack.pop()].parents:
                if parent not in found:
                    found.add(parent)
                    stack.append(parent)
        return found

    def route(self, at: int) -> list[tuple[Any, Edge]]:
        """The objects and edges by which this object was found, from a root on."""
        steps: list[tuple[Any, Edge]] = []
        node = self.nodes[at]
        while (edge := node.via) is not None:
            node = self.nodes[node.parents[0]]
            steps.append((node.obj, edge))
        return steps[::-1]

    def _add(self, obj: Any, width: float, via: Edge | None = None) -> Node:
        node = self.nodes[id(obj)] = Node(obj, via)
        if isinstance(obj, Holder) and hasattr(obj, "_cell"):
            self.states[obj._cell] = id(obj)
            if not (obj._cell.is_static or vars(obj) or type(obj).__module__ != "jaxcompat"):
                return node
        elif (container := _container_class(type(obj))) is not None:
            width *= container.__len__(obj) or 1
        heapq.heappush(self._queue, (width, next(self._order), node, 0))
        return node

    def _link(self, node: Node, edges: list[Edge], width: float) -> None:
        node.edges += edges
        self._steps += len(edges)
        for edge in edges:
            child = edge[2]
            if not _is_end(type(child)):
                found = self.nodes.get(id(child)) or self._add(child, width, edge)
                found.parents.append(id(node.obj))
            elif _is_tracer(type(child)):
                self.tracers.append((id(node.obj), edge))

    def _expand(self, node: Node, width: float, start: int) -> None:
        obj, kind = node.obj, type(node.obj)
        if (container := _container_class(kind)) is not None:
            stop = 2 * start or _FIRST_CHUNK
            self._link(node, _items(obj, container, start, stop), width)
            if container.__len__(obj) > stop:
                heapq.heappush(self._queue, (width, next(self._order), node, stop))
            if start or kind is container:
                return
        if issubclass(kind, (type, ModuleType)):
            if not _is_library(vars(obj).get("__module__") or vars(obj).get("__name__")):
                self._namespaces.append((node, width))
                self._link_members(node, self.names, width)
            return
        edges = self._function_edges(obj) if kind is FunctionType else _instance_edges(obj)
        edges += [(_CLASS, i, cls) for i, cls in _classes(kind) if id(cls) not in self.nodes]
        self._link(node, edges, width * (len(edges) or 1))

    def _link_members(self, node: Node, names: set[str], width: float) -> None:
        members = vars(node.obj)
        edges = [(_MEMBER, name, members[name]) for name in sorted(members.keys() & names)]
        self._link(node, edges, width)

    def _function_edges(self, function: FunctionType) -> list[Edge]:
        space = function.__globals__
        wrapped = vars(function).get("__wrapped__")
        edges: list[Edge] = [(ATTRIBUTE, "__wrapped__", wrapped)] if wrapped is not None else []
        if edges and str(space.get("__name__")).startswith(("jaxcompat.", "jax.")):
            return edges
        for i, cell in enumerate(function.__closure__ or ()):
            with contextlib.suppress(ValueError):  # It is not yet assigned.
                edges.append((_CLOSURE, i, cell.cell_contents))
        for name in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(function, name):
                edges.append((ATTRIBUTE, name, defaults))
        if not _is_library(space.get("__name__")):
            names = _names(function.__code__)
            edges += [(_GLOBAL, name, space[name]) for name in names if name in space]
            edges += [(ATTRIBUTE, k, v) for k, v in vars(function).items() if k in names]
            if fresh := set(names) - self.names:
                self.names |= fresh
                for node, width in self._namespaces:
                    self._link_members(node, fresh, width)
        return edges


def step_text(obj: Any, edge: Edge, expression: str) -> str:
    """Source that takes the step from `expression`, which gives `obj`, and runs no user's code."""
    step, key, _ = edge
    if step == ATTRIBUTE and not _is_plain_attribute(type(obj), key):
        step = _MEMBER if key in getattr(obj, "__dict__", ()) else "getattr({0}, {1!r})"
    return step.format(expression, key)


def path_text(route: Iterable[tuple[Any, Edge]]) -> str:
    """A route as a person would write it, such as `model.layers[0].w`."""
    text = ""
    for obj, (step, key, child) in route:
        if step == _CLOSURE:
            text = obj.__code__.co_freevars[key]
        elif step == _GLOBAL:
            text = key
        elif step == _CLASS:
            text = child.__name__
        elif step in (ATTRIBUTE, _MEMBER):
            if key not in ("__wrapped__", "__self__"):
                text = f"{text or type(obj).__name__}.{key}"
        else:
            text += f"[{key!r}]"
    return text


def is_instance(obj: object) -> bool:
    """Whether it is an object with attributes of its own, such as a model."""
    kind = type(obj)
    not_data = (type, ModuleType, FunctionType, MethodType, functools.partial, Holder)
    return not (_is_end(kind) or kind in CONTAINERS or issubclass(kind, not_data))


def is_jax_function(obj: object) -> bool:
    """Whether it is one of JAX's wrappers around a function, as `jnp.tanh` is."""
    return callable(obj) and type(obj).__module__.partition(".")[0] in ("jax", "jaxlib")


def is_record(obj: object) -> bool:
    """Whether it is a record or a container, as opposed to an object with behaviour."""
    if isinstance(obj, (*CONTAINERS, SimpleNamespace)) or dataclasses.is_dataclass(type(obj)):
        return True
    members = (item for cls in type(obj).__mro__ for item in vars(cls).items())
    has_methods = any(callable(member) and not name.startswith("__") for name, member in members)
    return is_instance(obj) and not (callable(obj) or has_methods)


def arrays_in_data(obj: object) -> list[Any]:
    """The arrays in a record or container that holds no State, and in those inside it."""
    if not is_record(obj) or (graph := ObjectGraph([obj])).states:
        return []
    records = (node for node in graph.nodes.values() if is_record(node.obj))
    return [x for node in records for _, _, x in node.edges if isinstance(x, ARRAYS)]


def _by_class(function: Any) -> Any:
    """Remember an answer for each class, without keeping the class, or its closures, alive."""
    answers: dict[int, tuple[Any, object]] = {}

    def remembered(kind: type) -> Any:
        key = id(kind)
        if (entry := answers.get(key)) is None:
            entry = answers[key] = function(kind), weakref.ref(kind, lambda _: answers.pop(key))
        return entry[0]

    return remembered


@_by_class
def _is_tracer(kind: type) -> bool:
    return issubclass(kind, Tracer)


@_by_class
def _is_end(kind: type) -> bool:
    """Whether nothing of the user's can be inside objects of this class."""
    if issubclass(kind, Tracer) or issubclass(kind, _ENDS):
        return True
    if issubclass(kind, (Holder, *CONTAINERS)):
        return False
    is_jaxs = str(kind.__module__).partition(".")[0] in ("jax", "jaxlib", "numpy", "logging")
    return is_jaxs and not wraps_a_function(kind)


@_by_class
def _container_class(kind: type) -> Any:
    return next((cls for cls in CONTAINERS if issubclass(kind, cls)), None)


def _is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


@_by_class
def _own_classes(kind: type) -> list[int]:
    return [i for i, cls in enumerate(kind.__mro__) if not _is_library(cls.__module__)]


def _classes(kind: type) -> Iterator[tuple[int, type]]:
    return ((i, kind.__mro__[i]) for i in _own_classes(kind))


def _is_plain_attribute(kind: type, name: object) -> bool:
    if type(name) is not str or not name.isascii() or not name.isidentifier():
        return False
    if keyword.iskeyword(name) or isinstance(kind.__getattribute__, FunctionType):
        return False
    member = next((vars(cls)[name] for cls in kind.__mro__ if name in vars(cls)), None)
    return type(member) is MemberDescriptorType or not hasattr(type(member), "__set__")


@functools.lru_cache(4096)
def _names(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that the code names, in its inner functions too."""
    inner = (name for x in code.co_consts if isinstance(x, CodeType) for name in _names(x))
    return tuple(dict.fromkeys([*code.co_names, *inner]))


def _items(obj: Any, container: Any, start: int, stop: int) -> list[Edge]:
    if container not in (dict, MappingProxyType):
        step = ITEM if type(obj) in (list, tuple) else _NTH
        items = [*itertools.islice(container.__iter__(obj), start, stop)]
        return [(step, i, item) for i, item in enumerate(items, start)]
    edges: list[Edge] = []
    pairs = [*itertools.islice(container.items(obj), start, stop)]
    for i, (key, value) in enumerate(pairs, start):
        if container is dict and type(key) in (str, int):
            edges.append((ITEM if type(obj) is dict else ENTRY, key, value))
        else:
            edges += (_NTH, i, key), (_NTH_VALUE, i, value)
    return edges


_BUILT_IN_PARTS: dict[type, tuple[str, ...]] = {
    MethodType: ("__self__", "__func__"),
    Wrapper: ("__wrapped__",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


@_by_class
def _parts(kind: type) -> tuple[str, ...]:
    return next((names for cls, names in _BUILT_IN_PARTS.items() if issubclass(kind, cls)), ())


def _instance_edges(obj: Any) -> list[Edge]:
    if parts := _parts(type(obj)):
        return [(ATTRIBUTE, name, getattr(obj, name)) for name in parts]
    edges: list[Edge] = [(ATTRIBUTE, k, v) for k, v in attributes(obj).items() if type(k) is str]
    cell = getattr(obj, "_cell", None) if isinstance(obj, Holder) else None
    if cell is not None and cell.is_static and cell.value is not UNSET:
        edges += [(_REFERENT, i, x) for i, x in enumerate(cell.value.referents)]
    return edges
