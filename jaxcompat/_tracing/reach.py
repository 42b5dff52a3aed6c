"""Check, at each call, that a function still reaches the States that it was traced with.

After a trace we take the part of the object graph that leads to the States it touched, and write
it down as straight-line Python. For `self.layers = [a]` the check reads:

    n0 = k0()                    # the model, held weakly
    n1 = n0.layers
    if type(n1) is not list or len(n1) != 1: return False
    if n1[0]._cell is not k2: return False

Then come hints: cheap signs that a State may have appeared where there was none, such as a list
that was empty or an attribute that was None. When one fails, the graph is searched again.
"""

from __future__ import annotations

import collections
import functools
import weakref
from collections.abc import Callable, Collection, Hashable, Sequence
from types import CodeType, FunctionType
from typing import Any

from jaxcompat._state.cell import Cell
from jaxcompat._state.walking import Holder, Opaque
from jaxcompat._tracing.object_graph import (
    ARRAYS,
    CONTAINERS,
    ENTRY,
    ITEM,
    SCALARS,
    Node,
    ObjectGraph,
    is_instance,
    is_jax_function,
    is_record,
    step_text,
)

Line = tuple[str, Any]
"""Source with `$` in the place of a constant, and that constant."""

_FREE_HINTS, _HINTS_PER_OBJECT = 24, 4
_SHORT = 8  # The items of a longer container get no hints.
_FALSE_ALARMS = 3  # After this many, a hint that has failed is dropped: it may watch a log.
_KINDS_BY_NAME: dict[type, str] = {list: "list", tuple: "tuple", dict: "dict"}


class _Identity:
    """Stands for an object, compares by its identity, and keeps it alive only if it must."""

    __slots__ = ("get", "id")

    def __init__(self, obj: object) -> None:
        self.id = id(obj)
        try:
            self.get: Callable[[], Any] = weakref.ref(obj)
        except TypeError:
            self.get = lambda: obj

    def __eq__(self, other: object) -> bool:
        return type(other) is _Identity and self.id == other.id and self.get() is other.get()

    def __hash__(self) -> int:
        return self.id


class Reach(Opaque):
    """How some roots led to some cells. It keeps no State or model alive."""

    def __init__(self, graph: ObjectGraph, cells: Collection[Cell], data: Sequence[object]) -> None:
        """`data` are the roots that may be batches of arrays, and not models."""
        self._roots, self._data = list(map(_Identity, graph.roots)), list(map(_Identity, data))
        self._cells = cells
        writer = _Writer(graph, cells, data)
        self._lines, self._hints = writer.lines, writer.hints
        self.signature: Hashable = _Signature((tuple(writer.lines), writer.outline))
        self._false_alarms = 0
        self.check: Callable[[], bool | None] = self._compile_later()
        """The quick test. None means that only `holds` can tell."""

    def holds(self) -> bool:
        if (verdict := self.check()) is not None:
            return verdict
        graph = ObjectGraph(root.get() for root in self._roots).search(self._cells)
        now = Reach(graph, self._cells, [root.get() for root in self._data])
        if now.signature != self.signature:
            return False
        self._false_alarms += 1
        steady = set(self._hints) if self._false_alarms >= _FALSE_ALARMS else set(now._hints)
        self._hints = [hint for hint in now._hints if hint in steady]
        self.check = self._compile_later()
        return True

    def _compile_later(self) -> Callable[[], bool | None]:
        """Many programs are never looked up again."""
        this = weakref.proxy(self)

        def first_check() -> bool | None:
            check = this.check = _compile(this._lines, this._hints)
            return check()

        return first_check


class _Signature:
    """A long tuple that is hashed once."""

    def __init__(self, parts: Hashable) -> None:
        self._parts, self._hash = parts, hash(parts)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Signature and self._parts == other._parts

    def __hash__(self) -> int:
        return self._hash


class _Writer:
    def __init__(self, graph: ObjectGraph, cells: Collection[Cell], data: Sequence[object]) -> None:
        self._graph = graph
        self._cells = cells
        self._needed = graph.leading_to(graph.states[c] for c in cells if c in graph.states)
        self._names: dict[int, str] = {}
        self._queue: list[Node] = []
        self.lines: list[Line] = []
        self.hints: list[Line] = []
        with_states = graph.leading_to(graph.states.values())
        for root in graph.roots:
            if id(root) in graph.nodes and id(root) not in self._names:
                self._name(root, "$", _Identity(root))
        for node in self._queue:
            self._follow(node)
        for root in data:
            if id(root) in graph.nodes and id(root) not in with_states and is_record(root):
                self._pin_data(root, self._names[id(root)], isinstance(root, CONTAINERS), set())
        self._write_hints()
        # Where all the States are, touched or not. It changes when one is added anywhere.
        places = (
            edge[:2]
            for at in with_states
            for edge in graph.nodes[at].edges
            if id(edge[2]) in with_states
        )
        self.outline = hash(frozenset(collections.Counter(places).items()))

    def _require(self, test: str, constant: Any = None) -> None:
        self.lines.append((f"if {test}: return False", constant))

    def _name(self, obj: Any, expression: str, constant: Any = None) -> None:
        name = self._names[id(obj)] = f"n{len(self._names)}"
        self.lines.append((f"{name} = {expression}", constant))
        self._queue.append(self._graph.nodes[id(obj)])
        if isinstance(obj, Holder) and obj._cell in self._cells:
            self._require(f"{name}._cell is not $", obj._cell)
        elif constant is None:  # A root is always the same object.
            self._require(*_other_type(name, obj))

    def _follow(self, node: Node) -> None:
        obj, name = node.obj, self._names[id(node.obj)]
        edges = [edge for edge in node.edges if id(edge[2]) in self._needed]
        if isinstance(obj, (list, tuple)) and edges:
            self._require(f"len({name}) != {len(obj)}")
        elif isinstance(obj, dict) and len(obj) == sum(e[0] in (ITEM, ENTRY) for e in edges) > 1:
            self._require(f"[*{name}][:{len(obj)}] != {[*obj]!r}")  # Layers run in this order.
        for edge in edges:
            child, text = edge[2], step_text(obj, edge, name)
            if isinstance(child, Holder) and not self._graph.nodes[id(child)].edges:
                self._require(f"{text}._cell is not $", child._cell)
            elif id(child) in self._names:
                self._require(f"{text} is not {self._names[id(child)]}")
            else:
                self._name(child, text)

    def _pin_data(self, obj: Any, expression: str, with_scalars: bool, seen: set[int]) -> None:
        """A function that is given a batch must not go on using the arrays that it first saw."""
        seen.add(id(obj))
        if isinstance(obj, CONTAINERS):
            self._require(f"len({expression}) != {len(obj)}")
        for edge in self._graph.nodes[id(obj)].edges:
            child, text = edge[2], step_text(obj, edge, expression)
            if isinstance(child, ARRAYS):
                self._require(f"{text} is not $", _Identity(child))
            elif with_scalars and type(child) in SCALARS:
                self._require(f"repr({text}) != $", repr(child))
            elif id(child) in self._graph.nodes and id(child) not in seen and is_record(child):
                self._pin_data(child, text, with_scalars, seen)

    def _write_hints(self) -> None:
        places = [(node, self._names[id(node.obj)]) for node in self._queue]
        seen = set(self._names) | self._needed
        most = _FREE_HINTS + _HINTS_PER_OBJECT * len(places)
        for node, expression in places:
            obj = node.obj
            if len(self.hints) > most:
                break
            if isinstance(obj, CONTAINERS):
                if not (
                    isinstance(obj, tuple) or (isinstance(obj, list) and id(obj) in self._needed)
                ):
                    self._hint(f"len({expression}) != {len(obj)}")
                if len(obj) > _SHORT:
                    continue
            elif is_instance(obj) and hasattr(obj, "__dict__"):
                self._hint(f"len({expression}.__dict__) != {len(vars(obj))}")
            is_data = is_instance(obj) or isinstance(obj, CONTAINERS)
            for edge in node.edges:
                child = edge[2]
                holds_things = is_instance(child) or type(child) in CONTAINERS
                is_stand_in = is_data and isinstance(child, (FunctionType, *ARRAYS))
                if id(child) not in seen and (child is None or holds_things or is_stand_in):
                    text = step_text(obj, edge, expression)
                    self._hint(*_other_type(text, child))
                    if holds_things and not is_jax_function(child):
                        seen.add(id(child))
                        places.append((self._graph.nodes[id(child)], text))

    def _hint(self, test: str, constant: Any = None) -> None:
        self.hints.append((f"if {test}: return None", constant))


def _other_type(expression: str, obj: object) -> Line:
    if obj is None:
        return f"{expression} is not None", None
    if name := _KINDS_BY_NAME.get(type(obj)):
        return f"type({expression}) is not {name}", None
    return f"type({expression}) is not $", _Identity(type(obj))


def _compile(lines: Sequence[Line], hints: Sequence[Line]) -> Callable[[], bool | None]:
    constants: dict[str, Any] = {}
    names: dict[_Identity | Cell | str, str] = {}
    head = ["def check():"]
    source: list[str] = []
    for block, on_error in ((lines, False), (hints, None)):
        source += " try:", "  pass"
        for text, constant in block:
            if constant is not None:
                if constant not in names:
                    name = names[constant] = f"k{len(constants)}"
                    constants[name] = constant
                    if type(constant) is _Identity:  # Each weak reference is followed once.
                        constants[name], names[constant] = constant.get, f"{name}_"
                        head.append(f" {name}_ = {name}()")
                before, _, after = text.rpartition("$")  # A key before it may hold that sign.
                text = before + names[constant] + after
            source.append(f"  {text}")
        source.append(f" except Exception: return {on_error}")
    exec(_code("\n".join([*head, *source, " return True"])), constants)
    check: Callable[[], bool | None] = constants.pop("check")
    return check


@functools.lru_cache(128)
def _code(source: str) -> CodeType:
    return compile(source, "<jaxcompat: which States are reached>", "exec")
