"""Work out which parts of which objects a trace reads.

A survey starts at the function and its arguments. For each function that runs, it takes the uses
in its code (`bytecode.py`) and applies them to the objects that are known: its `self`, its closure
and its globals. An object that is used *whole*, say by being passed to a call, may turn up anywhere.
So each attribute that any code takes from an unknown value is taken from all such objects.

Code is *assumed* to run where we cannot see whether it does: before Python 3.12, in the rules of
custom derivatives, and behind the caches of `jax.jit` and its like.

An object is copied when it is first met, which is before any code that can reach it has run. So
the survey also knows what the trace has changed.
"""

from __future__ import annotations

import builtins
import collections
import functools
import importlib
import math
import os
import sys
from collections.abc import Iterable, Sequence
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from jax.tree_util import all_leaves

from jaxcompat._graph import nodes, reflection, uses
from jaxcompat._graph.bytecode import uses_in
from jaxcompat._graph.children import (
    ATTRIBUTE,
    CELL,
    ENTRY,
    ITEM,
    KEY,
    MISSING,
    PART,
    TARGET,
    each_child,
    is_namespace,
    pairs,
)
from jaxcompat._graph.kinds import (
    PLAIN,
    Wrapper,
    is_leaf,
    is_library_class,
    is_library_function,
    kind_of,
    package_of,
)
from jaxcompat._graph.nodes import Node, is_internal
from jaxcompat._graph.search import holders_of_states, place_of
from jaxcompat._graph.uses import SEEN, WHOLE, Step, Use
from jaxcompat._graph.values import NumpyContents, expectation, is_plain

_ONLY_WRITE = {"add", "append", "appendleft", "extend", "insert", "update"}
_LOGS = {list, set, dict, collections.deque, collections.defaultdict, collections.Counter}
_KEYED = {dict, collections.OrderedDict, collections.defaultdict, collections.Counter}
_BY_NAME = (uses.GET, uses.PROBE, uses.SET, uses.INHERIT)
# Python calls the other special methods of an object with no code naming them.
_CALLED_BY_NAME = {"__eq__", "__ne__", "__format__", "__repr__", "__str__"}
_CALLED_TO_MAKE = {"__init__", "__new__", "__post_init__", "__setstate__", "tree_unflatten"}
_NEVER_CALLED = {"__annotate__", "__annotate_func__", "__del__", "__init_subclass__", "__replace__"}

_MOST_USES = 8  # Of one attribute, that are told apart.

_TOLD = 0  # In place of a code's id: the steps that wait for us not to be told their objects.

Bound = tuple[Node | None, ...]
"""The first arguments of a call, where they are known."""


class TooMuchCode(Exception):
    """All the code that can be reached may be a whole framework, most of which never runs."""


class Survey:
    """It holds the objects that it meets, so it must go when the trace has ended."""

    def __init__(self, most_code: float = math.inf) -> None:
        self._most_code = most_code
        self._is_blind, self.is_told = False, True
        self.nodes: dict[int, Node] = {}
        self.constants: dict[int, Node] = {}  # Roots that the function has without being given.
        self.started: dict[int, tuple[CodeType, int]] = {}  # With the id of each one's globals.
        self.facts: set[str] = set()
        self.sought: set[str] = set()  # The attributes that are taken from unknown values.
        self.probed: set[str] = set()  # Those of them that `hasattr` or `getattr` asks for.
        self._named: dict[str, list[tuple[str, Use, bool]]] = {}  # What is done with each.
        self._general: list[tuple[Step, Use, bool]] = []  # Other steps from unknown values.
        self._whole: list[Node] = []
        self._having: dict[str, list[Node]] = {}  # The whole objects, by their attributes.
        self._instances: dict[Node, list[Node]] = {}  # The same, by class.
        self._providing: dict[str, list[Node]] = {}  # Those classes, by their members.
        self._stored: set[str | None] = set()
        self._below: dict[str | None, list[tuple[Use, bool]]] = {}
        self._waiting: dict[int, list[tuple[Any, ...]]] = {}  # For code to start.
        self._expected: set[int] = set()  # The code of the functions that were met.
        self._imports: list[tuple[str, Use, bool]] = []
        self._done: set[tuple[Any, ...]] = set()
        self._work: list[tuple[Any, ...]] = []  # A model may be deeper than Python's stack.

    # What a trace tells its survey.

    def begin(self, fun: object, args: Sequence[object], others: Iterable[object]) -> None:
        """`args` are the first positional arguments, and `others` all else that is passed."""
        assumed, bound = False, tuple(map(self.node, args))
        if (node := self.node(fun)) is not None:
            self._call(node, bound, assumed)
        else:
            others = [*others, *args]
        for other in others:
            self._apply(self.node(other), WHOLE, assumed)
        self._drain()

    def add_constants(self, objects: Iterable[object]) -> None:
        """They come with a pytree's structure, which the cache compares."""
        for obj in objects:
            self._apply(self._constant(obj), WHOLE, False)
        self._drain()

    def code_starts(self, code: CodeType, namespace: int) -> None:
        if id(code) not in self.started:
            self.started[id(code)] = code, namespace
            self._work += self._waiting.pop(id(code), ())
            self._drain()

    def assume_all(self) -> None:
        """From now on, all code that can be reached counts as having run."""
        self._is_blind, self.is_told = True, False
        while self._waiting:
            self._work += self._waiting.popitem()[1]
        self._drain()

    def observe(self, obj: object, step: Step) -> None:
        """The trace has taken this step from this object."""
        if step[0] == uses.SEARCH:
            self._search(obj)
        elif step[0] == uses.UNSEEN:
            self.is_told = False
            self._work += self._waiting.pop(_TOLD, ())
        # An object that the trace made matters only by its class, and any class may.
        elif node := self.nodes.get(id(obj)) or self._class_in_use(obj):
            if step not in node.observed:
                node.observed |= {step}
                if node.obj is obj or step[0] != uses.CLASS:
                    self._take(node, step, WHOLE, False)
        self._drain()

    def _class_in_use(self, obj: object) -> Node | None:
        cls = obj if issubclass(type(obj), type) else type(obj)
        return self.nodes.get(id(cls)) or (self._constant(cls) if cls is obj else None)

    def _search(self, obj: object) -> None:
        """The trace depends on which States are inside this object."""
        if self.node(obj) is None or not self._is_new(uses.SEARCH, id(obj)):
            return
        holders = holders_of_states(obj)
        for holder in holders.values():
            if (node := self.node(holder)) is not None:
                places = [(w, k, x) for w, k, x in each_child(node.held) if id(x) in holders]
                node.searched = [place_of(way, key) for way, key, _ in places]
                for way, key, child in places:
                    if way == KEY or (way == ENTRY and place_of(way, key)[1] is None):
                        self._list(node, False)
                    else:
                        self._follow(node, way, key, child, SEEN, False)
                if node.is_state:
                    self._use_whole(node, False)

    def include(self, objects: Iterable[object], *, assumed: bool) -> None:
        """These may be called, or used in any other way."""
        for obj in objects:
            self._apply(self.node(obj), WHOLE, assumed)
        self._drain()

    def read_everything(self) -> None:
        """Follow all that is inside the objects that were met, read or not."""
        self._anywhere(reflection.ATTRIBUTES, True)
        count = 0
        while count < len(self.nodes):
            count, spaces = len(self.nodes), set(map(id, self._namespaces()))
            for key, node in list(self.nodes.items()):
                if key not in spaces and not is_namespace(node.obj):
                    self._use_whole(node, True)
            self._drain()

    def end(self) -> None:
        # Such code was called through a table of JAX's, as a pytree's `flatten` is.
        for key, (code, namespace) in list(self.started.items()):
            if key not in self._expected and (node := self.nodes.get(namespace)) is not None:
                found = uses_in(code, node.obj)
                self._apply(node, found.module, False)
                for use in (found.unknown, *found.variables.values()):
                    self._anywhere(use, False)
                self._drain()
        while late := [task for task in self._imports if sys.modules.get(task[0]) is not None]:
            self._imports = [task for task in self._imports if task not in late]
            self._work += [(self._import, *task) for task in late]  # The trace imported these.
            self._drain()

    def __enter__(self) -> Survey:
        return self

    def __exit__(self, *error: object) -> None:
        """Let go of the objects now. The nodes make cycles, which would hold them for a while."""
        for node in self.nodes.values():
            node.obj = node.via = node.held = node.edges = None  # type: ignore[assignment]
        vars(self).clear()

    # The mechanism.

    def node(self, obj: Any) -> Node | None:
        """None for a leaf."""
        node = self.nodes.get(id(obj))
        if node is None and not (type(obj) in PLAIN or is_leaf(obj) or is_plain(obj)):
            node = self.nodes[id(obj)] = Node(obj)
        return node

    def _constant(self, obj: object) -> Node | None:
        if (node := self.node(obj)) is not None:
            self.constants[id(obj)] = node
        return node

    def _drain(self) -> None:
        work = self._work
        while work:
            method, *args = work.pop()
            method(*args)

    def _is_new(self, *task: Any) -> bool:
        count = len(self._done)
        self._done.add(task)
        return len(self._done) > count

    def _once_it_runs(self, code: CodeType, assumed: bool, *task: Any) -> None:
        self._expected.add(id(code))
        if assumed or self._is_blind:
            self.started.setdefault(id(code), (code, 0))
            if len(self.started) > self._most_code:
                raise TooMuchCode
            self._work += self._waiting.pop(id(code), ())
        if id(code) in self.started:
            self._work.append((*task, assumed))
        else:
            self._waiting.setdefault(id(code), []).append((*task, assumed))

    def _edge(self, node: Node, way: str, key: Any, child: Any) -> Node | None:
        count, found = len(self.nodes), self.node(child)
        if found is not None and len(self.nodes) > count:
            found.is_internal = is_internal(child, way, node.is_internal)
        if (way, key) not in node.edges:
            kept = node.edges[way, key] = expectation(child) if found is None else found
            node.has_arrays |= type(kept) is NumpyContents
        return found

    def _follow(self, node: Node, way: str, key: Any, child: Any, use: Use, assumed: bool) -> None:
        """The code reads this child of the object, and uses it so."""
        if not use.is_read and (type(child) in PLAIN or type(child) in _LOGS or not use.is_counted):
            for code, inner in use.inner:
                self._once_it_runs(code, assumed, self._follow, node, way, key, child, inner)
            return
        if child is MISSING:
            node.absent |= {key}
        elif (found := self._edge(node, way, key, child)) is None:
            if type(child) not in PLAIN:
                self._use_library(child, use, assumed)
        elif use is not SEEN:
            self._work.append((self._apply, found, use if use.is_read else WHOLE, assumed))
        if use.steps or use.aliases or use.inner:
            # Code that puts another object here can then use that one in the same ways.
            if way in (ITEM, ENTRY) or key in self._stored or None in self._stored:
                self._anywhere(use, assumed)
            else:
                self._below.setdefault(key, []).append((use, assumed))

    def _apply(self, node: Node | None, use: Use, assumed: bool) -> None:
        if node is None:
            self._anywhere(use, assumed)
            return
        if use.is_whole:
            self._use_whole(node, assumed)
        if (use.steps or use.aliases or use.inner) and self._is_new(node, use, assumed):
            for step, then in use.steps.items():
                self._take(node, step, then, assumed)
            self._work += [(self._apply, node, alias, assumed) for alias in use.aliases]
            for code, inner in use.inner:
                self._once_it_runs(code, assumed, self._apply, node, inner)

    def _anywhere(self, use: Use, assumed: bool) -> None:
        """An unknown value is used so. It may be any of the objects that are used whole."""
        if not ((use.steps or use.aliases or use.inner) and self._is_new(use, assumed)):
            return
        for step, then in use.steps.items():
            action, key = step
            if action == uses.VARS and (entries := _entries_taken(then)) is not None:
                for name in entries:
                    self._name(uses.PROBE, name, WHOLE, assumed)
            elif action in _BY_NAME and key is not None:
                self._name(action, key, then, assumed)
            elif action == uses.LOOK_UP:
                self._name(uses.GET, "get", WHOLE, assumed)
            elif action == uses.IMPORTS:
                self._import(key, then, assumed)
            elif key is uses.WATCHED and self.is_told and not assumed:
                self._waiting.setdefault(_TOLD, []).append((self._note, action, None, assumed))
            elif self._is_new(action, key if action == uses.STORES else None, assumed):
                self._note(action, key, assumed)
            self._anywhere(then, assumed)
        for alias in use.aliases:
            self._anywhere(alias, assumed)
        for code, inner in use.inner:
            self._once_it_runs(code, assumed, self._anywhere, inner)

    def _name(self, action: str, name: str, use: Use, assumed: bool) -> None:
        if action != uses.SET:
            self.sought.add(name)
        if action == uses.PROBE:
            self.probed.add(name)
        action = uses.GET if action == uses.PROBE else action
        known = self._named.setdefault(name, [])
        # To use a value whole covers every other use, and keeps the work linear.
        if use.is_whole or len(known) > _MOST_USES or action != uses.GET:
            use = WHOLE
        if (action, WHOLE, assumed) not in known and (action, WHOLE, True) not in known:
            known.append((action, use, assumed))
            having = [*self._having.get(name, ())]
            having += [x for cls in self._providing.get(name, ()) for x in self._instances[cls]]
            self._work += [(self._take, node, (action, name), use, assumed) for node in having]

    def _note(self, action: str, key: Any, assumed: bool) -> None:
        self.facts.add(action)
        if action == uses.STORES:
            self._stored.add(key)
            for name in list(self._below) if key is None else [key]:
                self._work += [(self._anywhere, *pair) for pair in self._below.pop(name, ())]
        elif action == uses.COMPARES:
            self._anywhere(reflection.EQUALITY, assumed)
        elif action in (uses.VARS, uses.ANY, uses.CLASS) and self._is_new(_TOLD, action, assumed):
            self._general.append(task := ((action, None), WHOLE, assumed))
            self._work += [(self._take, node, *task) for node in self._whole]

    def _import(self, name: str, use: Use, assumed: bool) -> None:
        if (module := sys.modules.get(name)) is None:
            self._imports.append((name, use, assumed))
        elif (node := self._constant(module)) is None:
            self._use_library(module, use, assumed)
        else:
            self._work.append((self._apply, node, use, assumed))

    def _namespaces(self) -> list[dict[str, Any]]:
        return [node.obj.__globals__ for node in list(self.nodes.values()) if node.code]

    def _use_library(self, obj: Any, use: Use, assumed: bool) -> None:
        """A library's code is not followed, but some of it looks into users' objects."""
        if reflection.runs_elsewhere(obj):
            self._work.append((self.assume_all,))
        elif type(obj) is ModuleType and self._is_new(id(obj), use, assumed):
            for (action, name), then in use.steps.items():
                if action == uses.GET:
                    self._use_library(vars(obj).get(name), then, assumed)
            for alias in use.aliases:
                self._use_library(obj, alias, assumed)
        elif obj is os.environ or obj is os.getenv:
            self._apply(self._constant(os.environ), reflection.ENVIRONMENT, assumed)
        elif obj is sys.modules or obj is importlib.import_module:
            names = [key for _, key in use.steps if type(key) is str]
            for name in names + [space.get("__name__", "") for space in self._namespaces()]:
                self._apply(self._constant(sys.modules.get(name)), WHOLE, assumed)
            self._anywhere(use, assumed)
        elif use.is_whole and (implied := reflection.implied_by(obj)) is not None:
            self._anywhere(implied, assumed)

    # Steps from a known object.

    def _take(self, node: Node, step: Step, use: Use, assumed: bool) -> None:
        action, key = step
        if key is uses.WATCHED and self.is_told and not assumed:
            self._waiting.setdefault(_TOLD, []).append((self._take, node, step, use, assumed))
            self._anywhere(use, assumed)
        elif action == uses.GLOBAL:
            self._global(node, key, use, assumed)
        elif action in (uses.GET, uses.PROBE):
            self._attribute(node, key, use, assumed, is_probe=action == uses.PROBE)
        elif action == uses.SET:
            self._set(node, key, assumed)
        elif action == uses.INHERIT:
            self._inherit(node, key, assumed)
        elif action == uses.CLASS:
            self._apply(self._class(node), use, assumed)
            self._apply(self._class(node), WHOLE, assumed)
        elif action in (uses.VARS, uses.ANY):
            self._vars(node, assumed, with_members=action == uses.ANY)
            self._anywhere(use, assumed)
        else:
            self._index(node, action, key, use, assumed)

    def _global(self, node: Node, name: str, use: Use, assumed: bool) -> None:
        space = node.held[ENTRY]
        if not name.isidentifier():  # A tool put it there, as pytest does to explain an `assert`.
            return
        if name in space:
            self._follow(node, nodes.GLOBAL, name, space[name], use, assumed)
            return
        if not (node.is_internal and hasattr(builtins, name)):  # Nobody adds a `len` to a package.
            node.absent |= {name}
        self._anywhere(use, assumed)
        if name in ("eval", "exec", "globals"):
            node.has_length = True
            for other in _members(space):
                self._follow(node, nodes.GLOBAL, other, space[other], WHOLE, assumed)
        self._use_library(getattr(builtins, name, None), use, assumed)

    def _class(self, node: Node) -> Node | None:
        cls = type(node.obj)
        return self._edge(node, nodes.CLASS, None, cls) if kind_of(cls).is_users else None

    def _attribute(self, node: Node, name: str, use: Use, assumed: bool, is_probe: bool) -> None:
        obj, own, cls = node.obj, node.attributes, self._class(node)
        member = MISSING if cls is None else cls.attributes.get(name, MISSING)
        if type(member) is MemberDescriptorType:  # A slot.
            member = MISSING
        if name in own:
            if issubclass(type(obj), type):
                self._bind(None, node, ATTRIBUTE, name, own[name], use, assumed)
            else:
                self._follow(node, ATTRIBUTE, name, own[name], use, assumed)
            if not hasattr(type(member), "__set__"):
                return
        elif member is not MISSING and not hasattr(type(member), "__set__"):
            node.shadowed |= {name}
        if cls is not None and member is not MISSING:
            self._bind(node, cls, ATTRIBUTE, name, member, use, assumed)
            if (is_probe or name in self.probed) and hasattr(type(member), "__set__"):
                self.facts.add(uses.CATCHES)  # A property may raise it for any attribute.
        elif node.is_state and name in ("name", "value"):
            self._state_part(node, name, use, assumed)
        elif not (name in _ONLY_WRITE and type(obj) in _LOGS):
            self._anywhere(use, assumed)
            is_inherited = any(name in vars(base) for base in type(obj).__mro__)
            if name in _slots(obj) or not (is_inherited or node.container is not None):
                node.absent |= {name}
            if is_inherited or hasattr(type(obj), "__getattr__") or TARGET in node.held:
                self._use_whole(node, assumed)
            if type(obj) is FunctionType or "__getattr__" in own:
                self._use_whole(node, assumed)

    def _state_part(self, node: Node, name: str, use: Use, assumed: bool) -> None:
        if name == "name":
            self._edge(node, nodes.NAME, name, node.obj.name)
        elif TARGET in node.held:
            self._follow(node, TARGET, None, node.held[TARGET][None], WHOLE, assumed)
        self._anywhere(use, assumed)

    def _bind(
        self, node: Node | None, cls: Node, way: str, key: Any, member: Any, use: Use, assumed: bool
    ) -> None:
        """Take a member from a class, for an instance of it or else for the class itself."""
        kind = type(member)
        if not hasattr(kind, "__get__") or (node is None and kind is FunctionType):
            self._follow(cls, way, key, member, use, assumed)
            return
        self._anywhere(use, assumed)
        found = self._edge(cls, way, key, member)
        if found is not None and kind in (property, classmethod):
            part = "__func__" if kind is classmethod else "fget"
            found = self._edge(found, PART, part, found.held[PART][part])
            node = cls if kind is classmethod else node
        elif found is not None and kind is functools.cached_property:
            found = self._edge(found, ATTRIBUTE, "func", member.func)
        elif kind is not FunctionType:
            self._apply(found, WHOLE, assumed)
            found, node = None, None if kind is staticmethod else node
        if found is not None:
            self._work.append((self._call, found, (node,), assumed))
        elif node is not None:
            self._use_whole(node, assumed)

    def _set(self, node: Node, name: str | None, assumed: bool) -> None:
        if (cls := self._class(node)) is not None:
            for each in (name, "__setattr__"):
                member = cls.attributes.get(each or "")
                is_hook = each == "__setattr__" or hasattr(type(member), "__set__")
                if member is not None and is_hook and type(member) is not MemberDescriptorType:
                    self._follow(cls, ATTRIBUTE, each, member, WHOLE, assumed)
                    self._use_whole(node, assumed)

    def _inherit(self, node: Node, name: str, assumed: bool) -> None:
        is_class = issubclass(type(node.obj), type)
        if (cls := node if is_class else self._class(node)) is not None:
            for place, base in enumerate(cls.obj.__mro__):
                if name in vars(base) and not is_library_class(base):
                    receiver, key = None if is_class else node, (place, name)
                    self._bind(
                        receiver, cls, nodes.INHERITED, key, vars(base)[name], WHOLE, assumed
                    )

    def _index(self, node: Node, action: str, key: Any, use: Use, assumed: bool) -> None:
        cls, items = type(node.obj), node.container
        if action == uses.LOOK_UP and cls not in _KEYED:
            self._attribute(node, "get", WHOLE, assumed, is_probe=False)
        elif cls not in _KEYED and cls not in (list, tuple):
            self._use_whole(node, assumed)
            self._anywhere(use, assumed)
        elif action == uses.LENGTH:
            node.has_length = True
        elif action == uses.SET_ITEM or (_is_log(use) and _holds_only_logs(node.obj)):
            pass
        elif key is uses.COMPUTED or (cls not in _KEYED and not _is_in_range(key, items)):
            self._use_whole(node, assumed)
            self._anywhere(use, assumed)
        elif cls in _KEYED:
            self._follow(node, ENTRY, key, items.get(key, MISSING), use, assumed)
        else:
            self._follow(node, ITEM, key, items[key], use, assumed)

    def _vars(self, node: Node, assumed: bool, *, with_members: bool) -> None:
        obj = node.obj
        if ATTRIBUTE in node.held and self._is_new(node, uses.VARS, with_members, assumed):
            node.has_vars = kind_of(type(obj)).is_users or not callable(obj)  # It may cache.
            cls = self._class(node) if with_members else None
            own = _members(node.attributes) if is_namespace(obj) else list(node.attributes)
            for name in [*own, *filter(_is_ordinary, cls.attributes if cls else ())]:
                if type(name) is str:
                    self._attribute(node, name, WHOLE, assumed, is_probe=False)
            if with_members and hasattr(type(obj), "__getattr__"):
                self._use_whole(node, assumed)

    def _list(self, node: Node, assumed: bool) -> None:
        """The code may go through all of a container."""
        items = node.container
        if node.is_internal and type(items) is dict and not PLAIN.issuperset(map(type, items)):
            node.is_registry = node.has_length = True  # What it holds for each class is unending.
            return
        node.is_listed = True
        values, way = items, ITEM
        if type(items) is dict:
            values, way = list(items.values()), nodes.VALUE
            if not PLAIN.issuperset(map(type, items)):
                for place, key in enumerate(items):
                    self._follow(node, KEY, place, key, WHOLE, assumed)
            if {str, int}.issuperset(map(type, items)):
                way = ENTRY
        if not PLAIN.issuperset(map(type, values)):  # Plain values are compared all at once.
            for key, child in pairs(items if way == ENTRY else values):
                self._follow(node, way, key, child, WHOLE, assumed)

    def _use_whole(self, node: Node, assumed: bool) -> None:
        if node.applied > assumed:
            return
        node.applied, obj, cls = 1 + assumed, node.obj, self._class(node)
        kind = kind_of(type(obj))
        if not node.is_whole:
            self._make_whole(node, cls)
        if type(obj) in (FunctionType, MethodType):
            self._call(node, (), assumed)
            return
        if node.container is not None:
            self._list(node, assumed)
        for way in (PART, TARGET):
            for key, child in node.held.get(way, {}).items():
                if child is MISSING:  # A context variable with no value.
                    node.edges[way, key] = MISSING
                else:
                    self._follow(node, way, key, child, WHOLE, assumed)
        if node.is_state:
            pass
        elif issubclass(type(obj), type):
            for name in _special_methods(node, making=True):
                self._bind(None, node, ATTRIBUTE, name, node.attributes[name], WHOLE, assumed)
        elif type(obj) is ModuleType:
            if "__getattr__" in node.attributes:
                self._attribute(node, "__getattr__", WHOLE, assumed, is_probe=False)
        elif not kind.is_users and callable(obj):  # It may have a cache, as `jax.jit` has.
            self._vars(node, assumed, with_members=False)
        elif kind.reads_itself or (kind.is_users and not all_leaves([obj])):
            self._vars(node, assumed, with_members=False)
            self._apply(cls, WHOLE, assumed)
        for name in _special_methods(cls, making=False) if cls else ():
            assert cls is not None
            self._bind(node, cls, ATTRIBUTE, name, cls.attributes[name], WHOLE, assumed)

    def _make_whole(self, node: Node, cls: Node | None) -> None:
        node.is_whole = True
        if ATTRIBUTE not in node.held:
            return
        self._whole.append(node)
        names = [*node.attributes, "name"] if node.is_state else node.attributes
        for name in names:
            self._having.setdefault(name, []).append(node)
        if cls is not None:
            for name in () if cls in self._instances else cls.attributes:
                self._providing.setdefault(name, []).append(cls)
            self._instances.setdefault(cls, []).append(node)
        named = self._named
        for name in filter(named.__contains__, {*names, *(cls.attributes if cls else ())}):
            for action, use, assumed in named[name]:
                self._work.append((self._take, node, (action, name), use, assumed))
        self._work += [(self._take, node, *task) for task in self._general]

    # Calls.

    def _call(self, node: Node, bound: Bound, assumed: bool) -> None:
        obj, cls = node.obj, type(node.obj)
        if not self._is_new(node, bound, assumed):
            return
        if cls is MethodType:
            parts = node.held[PART]
            receiver = self._edge(node, PART, "__self__", parts["__self__"])
            function = self._edge(node, PART, "__func__", parts["__func__"])
            self._pass_on(function, (receiver, *bound), assumed)
        elif cls is FunctionType and not is_library_function(obj):
            self._once_it_runs(obj.__code__, assumed, self._run, node, bound)
        elif cls is FunctionType or issubclass(cls, Wrapper):
            is_ours = cls is not FunctionType or _is_jaxcompats(obj)
            for way, key, child in each_child(node.held):
                if is_ours and key == "__wrapped__" and "__signature__" not in node.attributes:
                    self._pass_on(self._edge(node, way, key, child), bound[:1], assumed)
                    bound = bound[1:]
                else:
                    self._follow(node, way, key, child, WHOLE, assumed)
            self._pass_on(None, bound, assumed)
        elif (owner := self._class(node)) and type(
            owner.attributes.get("__call__")
        ) is FunctionType:
            method = self._edge(owner, ATTRIBUTE, "__call__", owner.attributes["__call__"])
            self._pass_on(method, (node, *bound), assumed)
        else:
            self._pass_on(None, (node, *bound), assumed)

    def _pass_on(self, function: Node | None, bound: Bound, assumed: bool) -> None:
        if function is not None:
            self._work.append((self._call, function, bound, assumed))
        else:
            self._work += [(self._use_whole, node, assumed) for node in bound if node is not None]

    def _run(self, node: Node, bound: Bound, assumed: bool) -> None:
        function = node.obj
        code = node.code = function.__code__
        found = uses_in(code, function.__globals__)
        for place, parameter in enumerate(found.parameters):
            self._apply(bound[place] if place < len(bound) else None, parameter, assumed)
        self._pass_on(None, bound[len(found.parameters) :], assumed)
        if not self._is_new(node, assumed):
            return
        self._anywhere(found.unknown, assumed)
        if found.module.steps or found.module.inner:
            space = self._edge(node, nodes.GLOBALS, None, function.__globals__)
            self._apply(space, found.module, assumed)
        for name in code.co_freevars:
            child = node.held[CELL].get(name, MISSING)
            if child is not MISSING:
                self._follow(node, CELL, name, child, found.variables[name], assumed)
        defaults, keywords = node.held[PART].values()
        if keywords is not None:
            self._follow(node, PART, "__kwdefaults__", keywords, WHOLE, assumed)
        if defaults is not None and (given := self._edge(node, PART, "__defaults__", defaults)):
            given.has_length = True
            for place in range(-min(len(defaults), len(found.parameters)), 0):
                self._follow(given, ITEM, place, defaults[place], found.parameters[place], assumed)


def _is_jaxcompats(function: FunctionType) -> bool:
    return package_of(function.__globals__.get("__name__")) == "jaxcompat"


def _is_ordinary(name: object) -> bool:
    return type(name) is str and not (name.startswith("__") and name.endswith("__"))


def _members(space: dict[str, Any]) -> list[str]:
    """What a module or a class holds, but for Python's own entries and the modules it imports."""
    return [name for name, x in space.items() if _is_ordinary(name) and type(x) is not ModuleType]


def _slots(obj: object) -> list[str]:
    return [name for _, name in kind_of(type(obj)).slots]


def _is_in_range(key: object, items: Sequence[object]) -> bool:
    return type(key) is int and -len(items) <= key < len(items)


def _is_log(use: Use) -> bool:
    """Whether the value is only added to."""
    is_write = lambda action, key: action == uses.GET and key in _ONLY_WRITE
    is_other = use.is_whole or use.is_seen or use.aliases or use.inner
    return not is_other and all(is_write(*step) for step in use.steps)


def _entries_taken(use: Use) -> list[str] | None:
    """The keys that are read from a `__dict__`. None if all of them may be."""
    steps = [step for step in use.steps if step not in ((uses.SET_ITEM, None), (uses.GET, "update"))]
    is_narrow = all(action in (uses.INDEX, uses.LOOK_UP) and type(key) is str for action, key in steps)
    return [key for _, key in steps] if is_narrow and not (use.is_whole or use.aliases) else None


def _holds_only_logs(container: Any) -> bool:
    values = container.values() if type(container) in _KEYED else container
    return (PLAIN | _LOGS).issuperset(map(type, values))


def _special_methods(cls: Node, *, making: bool) -> list[str]:
    """Those that Python or JAX may call on an instance, or also to make one."""
    members = cls.attributes
    skipped = _NEVER_CALLED | _CALLED_BY_NAME | (set() if making else _CALLED_TO_MAKE)
    if members.get("__hash__") is not None:
        skipped = skipped - {"__eq__"}
    return [
        name
        for name, member in members.items()
        if (not _is_ordinary(name) or name.startswith(("tree_flatten", "tree_unflatten")))
        and name not in skipped
        and (callable(member) or type(member) in (classmethod, staticmethod))
    ]
