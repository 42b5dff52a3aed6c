"""Work out which parts of which objects a trace reads.

A survey starts at the function and its arguments. When a function starts to run, the survey takes
the uses in its code (`bytecode.py`) and applies them to the objects that it knows: the function's
`self`, its closure and its globals (`steps.py`). An object that goes where we do not follow, say
into a call, is used *whole* (`whole.py`), and may then turn up anywhere (`anywhere.py`).

Code is *assumed* to run where we cannot see whether it does, as in a custom derivative's rule.

An object is copied when it is first met, which is before any code that can reach it has run. So
the survey also knows what the trace has changed.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from jaxcompat._graph import anywhere, library, nodes, reflection, sources, steps, uses, whole
from jaxcompat._graph.bytecode import uses_in
from jaxcompat._graph.children import ATTRIBUTE, ENTRY, ITEM, MISSING, is_namespace
from jaxcompat._graph.hidden import Question
from jaxcompat._graph.kinds import PLAIN, is_leaf, kind_of
from jaxcompat._graph.nodes import Node, is_internal
from jaxcompat._graph.uses import SEEN, WHOLE, Step, Use
from jaxcompat._graph.values import Answer, NumpyContents, expectation, is_plain

Task = tuple[Any, ...]
"""A function and its arguments."""


class TooMuchCode(Exception):
    """All the code that can be reached may be a whole framework, most of which never runs."""


class Survey:
    """It holds the objects that it meets, so it must go when the trace has ended."""

    def __init__(self, most_code: float = math.inf) -> None:
        self.nodes: dict[int, Node] = {}
        self.constants: dict[int, Node] = {}  # Roots that the function has without being given.
        self.started: dict[int, tuple[CodeType, int]] = {}  # With the id of each one's globals.
        self.facts: set[str] = set()  # About the code, such as that it catches errors.
        self.sought: set[str] = set()  # The attributes that are taken from unknown values.
        self.probed: set[str] = set()  # Those of them that `hasattr` or `getattr` asks for.
        self.stored: set[str | None] = set()  # The attributes that are assigned to. None is any.
        self.is_told = True  # Whether we hear which objects `getattr` and its like are given.
        self.found: set[Step] = set()  # The modules and loggers that were asked for by name.
        self.pool = anywhere.Pool()
        self.work: list[Task] = []  # A model may be deeper than Python's stack.
        self.waiting: dict[int | str, list[Task]] = {}  # For code to start, by its id, or UNSEEN.
        self.imports: list[tuple[str, Use, bool]] = []  # Of modules that are not yet loaded.
        # These are looked at when the trace has ended.
        self.caches: list[Node] = []
        self.sources: dict[int, tuple[object, object]] = {}  # Each with its first position.
        self.answers: dict[int, tuple[object, list[tuple[Question, Answer]]]] = {}
        self.abstract: dict[int, Any] = {}  # Abstract classes that have no node.
        self.library_uses: list[tuple[object, Use, bool]] = []
        self.library_names: list[tuple[object, str, Use, bool]] = []
        self.is_blind, self._most_code = False, most_code
        self._expected: set[int] = set()  # The code of the functions that were met.
        self._early: dict[int, set[Step]] = {}  # Steps from objects that are not yet met.
        self._done: set[tuple[Any, ...]] = set()

    def __enter__(self) -> Survey:
        return self

    def __exit__(self, *error: object) -> None:
        """Let go of the objects now. The nodes make cycles, which would hold them for a while."""
        for node in self.nodes.values():
            del node.edges
            node.via = None
        vars(self).clear()

    def begin(self, fun: object, args: Sequence[object], others: Iterable[object]) -> None:
        """`args` are the first positional arguments, and `others` all else that is passed."""
        if (node := self.node(fun)) is not None:
            whole.call(self, node, tuple(map(self.node, args)), False)
            args = [obj for obj in args if self.node(obj) is None]  # The call has the others.
        self.include([*others, *args], assumed=False)

    def add_constants(self, objects: Iterable[object]) -> None:
        """They come with a pytree's structure, which the cache compares."""
        for obj in objects:
            library.use_constant(self, obj, False)
        self._drain()

    def include(self, objects: Iterable[object], *, assumed: bool) -> None:
        """These may be called, or used in any other way."""
        for obj in objects:
            self.use_whole(obj, self.node(obj), assumed)
        self._drain()

    def read_everything(self) -> None:
        """Follow all that is inside the objects that were met, read or not."""
        anywhere.apply(self, reflection.ATTRIBUTES, True)
        count = 0
        while count < len(self.nodes):
            count, spaces = len(self.nodes), set(map(id, self.namespaces()))
            for key, node in list(self.nodes.items()):
                if key not in spaces and not is_namespace(node.obj):
                    whole.use(self, node, True)
            self._drain()

    def code_starts(self, code: CodeType, namespace: int) -> None:
        if id(code) not in self.started:
            self.started[id(code)] = code, namespace
            self.work += self.waiting.pop(id(code), ())
            self._drain()

    def assume_all(self) -> None:
        """From now on, all code that can be reached counts as having run."""
        self.is_blind, self.is_told = True, False
        while self.waiting:
            self.work += self.waiting.popitem()[1]
        self._drain()

    def observe(self, obj: object, step: Step) -> None:
        """The trace has taken this step from this object."""
        if step[0] == uses.UNSEEN:
            self.is_told = False
            self.work += self.waiting.pop(uses.UNSEEN, ())
        elif step[0] == uses.WAITS:
            self.facts.add(uses.WAITS)
        elif step[0] == uses.FIND:
            self.found.add(step)
            library.find(self, *step[1])
        elif node := self.nodes.get(id(obj)):
            self._take_observed(node, step)
        elif type(obj) not in PLAIN:
            library.observe(self, obj, step)
            self._early.setdefault(id(obj), set()).add(step)  # We may come to it yet.
            # An object that the trace made matters only by its class, or by what it holds.
            if step[0] == uses.SEARCH:
                steps.take_states(self, obj)
            elif (cls := self._class_in_use(obj)) and (cls.obj is obj or step[0] != uses.CLASS):
                self._take_observed(cls, step)
        self._drain()

    def _take_observed(self, node: Node, step: Step) -> None:
        if step not in node.observed:
            node.observed |= {step}
            steps.take(self, node, step, WHOLE, False)

    def _class_in_use(self, obj: object) -> Node | None:
        cls = obj if issubclass(type(obj), type) else type(obj)
        return self.nodes.get(id(cls)) or (self.constant(cls) if cls is obj else None)

    def end(self) -> None:
        for node in self.caches:
            whole.narrow_cache(node)
        for key, (code, namespace) in list(self.started.items()):
            if key not in self._expected and code.co_name != "<module>":
                self._include_stray(code, namespace)
        # The trace itself may have imported these.
        while late := [task for task in self.imports if sys.modules.get(task[0]) is not None]:
            self.imports = [task for task in self.imports if task not in late]
            self.work += [(anywhere.take_import, self, *task) for task in late]
            self._drain()
        count = -1
        while count < len(self._done):  # Each round may reach objects that give more to do.
            count = len(self._done)
            whole.read_namespaces(self)
            library.take_attributes(self)
            self._drain()
        library.take_answers(self)
        if uses.RELATES in self.facts:
            library.take_registrations(self)
        self._done, self.pool = set(), anywhere.Pool()  # They are as large as the model.

    def _include_stray(self, code: CodeType, namespace: int) -> None:
        """No path leads to this code. JAX may have called it, as it does a pytree's `flatten`."""
        node = self.nodes.get(namespace)
        # What is installed may be a tool that merely ran meanwhile, such as a logger.
        if node is None and namespace and "-packages" not in code.co_filename:
            spaces = (vars(x) for x in list(sys.modules.values()) if type(x) is ModuleType)
            node = self.constant(next((x for x in spaces if id(x) == namespace), None))
        if node is not None:
            found = uses_in(code, node.obj)
            self.apply(node, found.module, False)
            for use in (found.unknown, *found.variables.values()):
                anywhere.apply(self, use, False)
            self._drain()

    # The mechanism.

    def node(self, obj: Any) -> Node | None:
        """None for a leaf."""
        if (cls := type(obj)) in PLAIN:
            return None
        if (node := self.nodes.get(id(obj))) is None:
            kind = kind_of(cls)
            if not kind.is_state:
                self.note_source(obj)
                library.ask(self, obj)
            if kind.is_leaf or (kind.may_be_leaf and is_leaf(obj)):
                return None
            if kind.container and is_plain(obj):
                return None
            node = self.nodes[id(obj)] = Node(obj, kind)
            if kind.may_be_leaf and issubclass(cls, np.ndarray) and node.container is None:
                node.read_numbers()
            for step in self._early.pop(id(obj), ()):
                self.work.append((self._take_observed, node, step))
        return node

    def note_source(self, obj: object) -> None:
        if sources.is_source(type(obj)) and id(obj) not in self.sources:
            self.sources[id(obj)] = obj, sources.position(obj)

    def constant(self, obj: object) -> Node | None:
        """The function has this very object, even if some path leads to it too."""
        if (node := self.node(obj)) is not None:
            self.constants[id(obj)], node.is_pinned = node, True
        return node

    def class_of(self, node: Node) -> Node | None:
        if not node.kind.is_users:
            return None
        known: Node | None = node.edges.get((nodes.CLASS, None))
        return known or self.edge(node, nodes.CLASS, None, type(node.obj))

    def namespaces(self) -> list[dict[str, Any]]:
        return [node.obj.__globals__ for node in list(self.nodes.values()) if node.code]

    def edge(self, node: Node, way: str, key: Any, child: Any) -> Node | None:
        """Note that this child is read. Returns its node, or None for a leaf."""
        count, found = len(self.nodes), self.node(child)
        if found is not None and len(self.nodes) > count:
            found.is_internal = is_internal(found, way, node.is_internal)
        if (way, key) not in node.edges:
            kept = node.edges[way, key] = expectation(child) if found is None else found
            node.has_arrays |= type(kept) is NumpyContents
        return found

    def follow(self, node: Node, way: str, key: Any, child: Any, use: Use, assumed: bool) -> None:
        """The code reads this child of the object, and uses it so."""
        if node.is_internal and way == ATTRIBUTE and key == "__dataclass_fields__":
            return  # A package's bookkeeping, which would add much to each call into it.
        is_read = use.is_read
        # A log or a count of traces is a side effect. A model's `self.t += 1` is part of a result.
        is_tally = type(child) in steps.LOGS or (type(child) in PLAIN and way != ATTRIBUTE)
        if not is_read and (is_tally or not use.is_counted):
            for code, inner in use.inner:
                self.once_it_runs(code, assumed, self.follow, node, way, key, child, inner)
            return
        if child is MISSING:
            node.absent |= {key}
        elif (found := self.edge(node, way, key, child)) is None:
            if type(child) not in PLAIN:
                library.use(self, child, use, assumed)
            elif type(child) is str and "{" in child:
                for name in uses.attributes_in(child):
                    anywhere.take_name(self, uses.GET, name, WHOLE, assumed)
        elif use is WHOLE or not is_read:
            self.work.append((whole.use, self, found, assumed))
        elif use is not SEEN:
            self.work.append((self.apply, found, use, assumed))
        if use.steps or use.aliases or use.inner:
            # Code that puts another object here can then use that one in the same ways.
            if way in (ITEM, ENTRY) or key in self.stored or None in self.stored:
                anywhere.apply(self, use, assumed)
            else:
                self.pool.below.setdefault(key, []).append((use, assumed))

    def apply(self, node: Node | None, use: Use, assumed: bool) -> None:
        """The object is used so. None stands for a value that is not known."""
        if node is None:
            anywhere.apply(self, use, assumed)
            return
        if use.is_whole:
            whole.use(self, node, assumed)
        if (use.steps or use.aliases or use.inner) and self.is_new(node, use, assumed):
            for step, then in use.steps.items():
                steps.take(self, node, step, then, assumed)
            self.work += [(self.apply, node, alias, assumed) for alias in use.aliases]
            for code, inner in use.inner:
                self.once_it_runs(code, assumed, self.apply, node, inner)

    def use_whole(self, obj: object, node: Node | None, assumed: bool) -> None:
        if node is not None:
            whole.use(self, node, assumed)
        elif type(obj) not in PLAIN:
            library.use(self, obj, WHOLE, assumed)

    def once_it_runs(self, code: CodeType, assumed: bool, *task: Any) -> None:
        """Do the task, with `assumed` as its last argument, when this code has started."""
        self._expected.add(id(code))
        if assumed or self.is_blind:
            self.started.setdefault(id(code), (code, 0))
            if len(self.started) > self._most_code:
                raise TooMuchCode
            self.work += self.waiting.pop(id(code), ())
        if id(code) in self.started:
            self.work.append((*task, assumed))
        else:
            self.waiting.setdefault(id(code), []).append((*task, assumed))

    def is_new(self, *task: Any) -> bool:
        count = len(self._done)
        self._done.add(task)
        return len(self._done) > count

    def _drain(self) -> None:
        work = self.work
        while work:
            method, *args = work.pop()
            method(*args)
