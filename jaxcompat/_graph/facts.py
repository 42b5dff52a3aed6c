"""Turn a survey into a list of facts, each a step from a known object and a test of the result."""

from __future__ import annotations

import collections
import keyword
from collections.abc import Collection, Hashable, Sequence
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

from jaxcompat._graph import nodes, uses
from jaxcompat._graph.children import (
    ATTRIBUTE,
    CELL,
    ENTRY,
    ITEM,
    KEY,
    MISSING,
    PART,
    TARGET,
    instance_dict,
    mro,
)
from jaxcompat._graph.kinds import PLAIN, is_installed, is_library_class, kind_of
from jaxcompat._graph.nodes import Node, Via
from jaxcompat._graph.survey import Survey
from jaxcompat._graph.values import MATCHERS, Identities, Identity, expectation

# Where a value is found, from the object `{n}`.
ITSELF = "{n}"
_DOT = "{n}.{key}"
_INDEX = "{n}[{key!r}]"
_SOURCES = {
    ITEM: _INDEX,
    ENTRY: _INDEX,
    KEY: _INDEX,
    PART: _DOT,
    TARGET: "target({n})",
    nodes.VALUE: _INDEX,
    nodes.GLOBAL: _INDEX,
    nodes.GLOBALS: "{n}.__globals__",
    nodes.CLASS: "type({n})",
    nodes.NAME: _DOT,
    nodes.FIELD: "of_object({n}, {key!r})",
    nodes.CONTENTS: ITSELF,
    nodes.SUBCLASSES: "type.__subclasses__({n})",
    nodes.INHERITED: "class_dict(mro({n})[{key[0]}]).get({key[1]!r}, MISSING)",
}

# When the value `{x}` is wrong, given the constant `{k}`.
NEVER = ""
OTHER_VALUE = "{x} is not {k} and not same({x}, {k})"
OTHER_OBJECT = "{x} is not {k}"
OTHER_REFERENT = "{x} is not {k}() or {x} is None"
OTHER_VARIABLE = "{x} is not {other}"
OTHER_TYPE = "type({x}) is not {k}"
OTHER_VARIABLE_TYPE = "type({x}) is not {other}"
UNEQUAL = "{x} != {k}"
OTHER_ITEMS = "not same_items({x}, {k})"
UNMATCHED = "not {k}({x})"
ROW = "row"  # `label` variables take the items after the first, and must be of its class.
HAS = "{k} in {x}"
HAS_ANY = "not {k}.isdisjoint({x})"


class Fact(NamedTuple):
    parent: int  # The variable that holds the object.
    source: str
    key: Any
    test: str
    expected: Any  # A constant, or the number of a variable.
    variable: int | None = None  # Where to keep the value for later facts.
    way: str = PART  # With `label`, what a path shows of this step.
    label: Any = None


_NONE: frozenset[str] = frozenset()
_LONG = 4
FUNCTION, ROOTS = 0, 1  # The first two variables.


class Facts:
    """All that a trace relied on. It keeps no State or model alive."""

    def __init__(
        self, survey: Survey, fun: object, roots: Sequence[object], cells: Collection[Hashable]
    ) -> None:
        self.facts: list[Fact] = []
        self.names: list[str] = [nodes.name_of(fun), ""]  # Of the object in each variable.
        self.states: dict[Any, int] = {}  # The variable of each touched cell's State.
        self.distinct: list[list[int]] = []  # Variables that must all hold different objects.
        self.observed: list[tuple[int, Any]] = []  # The steps to tell traces around this one of.
        self.referents: list[object] = []  # Once one of these has gone, no call can pass.
        self.nodes: list[Node] = []
        self._survey, self._cells = survey, cells
        self._variables: dict[Node, int] = {}
        self._fixed: set[Node] = set()  # The modules' dicts that can be no others.
        self._alike: dict[Any, list[tuple[int, Any]]] = collections.defaultdict(list)
        self._sought: dict[Hashable, frozenset[str]] = {}
        self._class_lacks: dict[Node, set[str]] = {}
        self._asks = bool(survey.probed) or uses.CATCHES in survey.facts
        self._relates = uses.RELATES in survey.facts
        if (node := survey.node(fun)) is not None:
            self._variables[node] = FUNCTION
            self.nodes.append(node)
            self._identify(node, FUNCTION, NEVER if type(fun) is MethodType else OTHER_REFERENT)
        given = [survey.node(root) or expectation(root) for root in roots]
        for place, child in enumerate([] if self._unpack(None, ROOTS, given) else given):
            self._reach(None, ROOTS, _INDEX, place, child)
        self._describe_from(0)
        for node in survey.constants.values():
            if node not in self._variables and (node.edges or node.absent or node.is_listed):
                start, identity = len(self.nodes), Identity(node.obj)
                variable = self._add(node, None)
                self.facts.append(Fact(ROOTS, "{k}()", None, NEVER, identity, variable))
                self.referents.append(node.obj)
                self._identify(node, variable, OTHER_REFERENT)
                self._describe_from(start)
        self._keep_apart()
        self.observed += [(FUNCTION, step) for step in survey.found]
        if not survey.is_told:
            self.observed.append((FUNCTION, (uses.UNSEEN, None)))

    def _describe_from(self, start: int) -> None:
        while start < len(self.nodes):
            self._describe(self.nodes[start])
            start += 1

    def _variable(self, name: str = "") -> int:
        self.names.append(name)
        return len(self.names) - 1

    def _add(self, node: Node, via: Via | None) -> int:
        variable = self._variables[node] = self._variable(nodes.name_of(node.obj))
        node.via = via
        self.nodes.append(node)
        return variable

    def _reach(self, via: Via | None, parent: int, source: str, key: Any, child: Any) -> None:
        """The fact that this step leads to this child."""
        variable, expected = None, child
        if type(child) is Identity:
            test = OTHER_REFERENT
            self.referents += [child.get(), *self._owner(via)]
        elif type(child) is not Node:
            is_singleton = child is None or child is MISSING or type(child) is bool
            test = UNMATCHED if type(child) in MATCHERS else OTHER_VALUE
            test = OTHER_OBJECT if is_singleton else test
        elif child in self._variables:
            test, expected = OTHER_VARIABLE, self._variables[child]
        else:
            variable = self._add(child, via)
            is_globals = via is not None and via.way == nodes.GLOBALS  # They are always a dict.
            test, expected = (NEVER, None) if is_globals else self._test_of(child)
        way, label = (PART, None) if via is None else via[1:]
        self.facts.append(Fact(parent, source, key, test, expected, variable, way, label))
        if variable is not None:
            self._identify(child, variable, test)

    def _unpack(self, of: Node | None, parent: int, items: list[Any]) -> bool:
        """Take a long row of new objects of one class as one fact, which is quicker."""
        if len(items) < _LONG or {type(item) for item in items} != {Node}:
            return False
        classes = {type(item.obj) for item in items}
        is_new = self._variables.keys().isdisjoint(items) and len({*items}) == len(items)
        if len(classes) > 1 or not is_new or FunctionType in classes:
            return False
        if self._is_pinned(items[0]) or any(item.is_pinned for item in items):
            return False
        self._reach(Via(of, ITEM, 0) if of else None, parent, _INDEX, 0, items[0])
        first, name = len(self.names), self.names[self._variables[items[0]]]
        self.facts.append(
            Fact(parent, ITSELF, None, ROW, self._variables[items[0]], first, ITEM, len(items) - 1)
        )
        self.names += [name] * (len(items) - 1)
        self.nodes += items[1:]
        for place, item in enumerate(items[1:]):
            self._variables[item] = first + place
            item.via = Via(of, ITEM, place + 1) if of else None
            self._identify(item, first + place, OTHER_VARIABLE_TYPE)
        return True

    def _owner(self, via: Via | None) -> list[object]:
        """The jaxpr holds a large array, and must not do so for longer than its model does."""
        while via is not None:
            if via.way == ATTRIBUTE and hasattr(type(via.node.obj), "__weakref__"):
                return [via.node.obj]
            via = via.node.via
        return []

    def _is_pinned(self, node: Node) -> bool:
        obj, cls = node.obj, type(node.obj)
        if cls is FunctionType:  # Each instance of a class may have its own closure.
            return node.is_pinned or node.code is None or "<" not in obj.__qualname__
        return node.is_pinned or node.kind.is_unique

    def _test_of(self, node: Node) -> tuple[str, Any]:
        cls = type(node.obj)
        if self._is_pinned(node):
            self.referents.append(node.obj)
            return OTHER_REFERENT, Identity(node.obj)
        if not node.kind.is_users:
            return OTHER_TYPE, cls
        owner = self._survey.nodes.get(id(cls))
        known = self._variables.get(owner) if owner else None
        return (NEVER, None) if known is None else (OTHER_VARIABLE_TYPE, known)

    def _identify(self, node: Node, variable: int, test: str) -> None:
        """Settle its class, if `test` has not, since only then are the other steps safe to take."""
        obj, cls = node.obj, type(node.obj)
        if node.kind.is_users and test != OTHER_VARIABLE_TYPE:
            via = Via(node, nodes.CLASS, None)
            self._reach(via, variable, _SOURCES[nodes.CLASS], None, self._survey.node(cls))
        if node.is_state and getattr(obj, "_cell", None) in self._cells:
            self.states[obj._cell] = variable
        if cls is not MethodType and cls is not tuple:
            self._alike[obj.__code__ if cls is FunctionType else cls].append((variable, node))

    def _describe(self, node: Node) -> None:
        obj, variable = node.obj, self._variables[node]
        has_tests = node.absent or node.shadowed or node.has_vars or self._asks
        if node.is_state and not (node.edges or has_tests or node.observed or node.searched == []):
            return
        if node.code is not None:
            self._test(variable, "{n}.__code__", OTHER_OBJECT, node.code, "__code__")
        if self._relates and not node.is_internal and _is_hashed_as_a_class(obj):
            # To keep the classes themselves would keep alive all that they hold.
            self._test(variable, "hash(mro({n}))", UNEQUAL, hash(mro(obj)), "__bases__")
        holders = self._describe_container(node, variable) if node.container is not None else {}
        is_row = node.is_listed and ITEM in node.held and bool(node.edges)
        row = [node.edges.get((ITEM, i)) for i in range(len(node.container))] if is_row else []
        is_unpacked = self._unpack(node, holders.get(ITEM, variable), row)
        for (way, key), child in node.edges.items():
            if way == ITEM and is_unpacked:
                continue
            if way == nodes.CLASS or (way == nodes.GLOBALS and self._is_implied(node, child)):
                continue
            source, at = _SOURCES.get(way, ""), key
            if way == ATTRIBUTE:
                source = _attribute_source(node, key)
            elif way == CELL:
                source = "{n}.__closure__[{key}].cell_contents"
                at = obj.__code__.co_freevars.index(key)
            self._reach(Via(node, way, key), holders.get(way, variable), source, at, child)
        if ATTRIBUTE in node.held and (has_tests or node.kind.is_users):
            self._describe_attributes(node, variable)
        self.observed += [(variable, step) for step in node.observed]
        if node.searched is not None:
            self._describe_search(node, variable)

    def _is_implied(self, function: Node, space: Node) -> bool:
        """Whether there is no need to look at this function's globals."""
        if not (space.edges or space.absent):
            return True
        is_fixed = self._is_pinned(function) or self._variables[function] == FUNCTION
        if is_fixed and space not in self._variables:
            self._fixed.add(space)
            return False
        return is_fixed and space in self._fixed

    def _test(self, variable: int, source: str, test: str, expected: Any, label: Any) -> None:
        self.facts.append(Fact(variable, source, None, test, expected, None, PART, label))

    def _derived(self, variable: int, source: str) -> int:
        derived = self._variable(self.names[variable])
        self.facts.append(Fact(variable, source, None, NEVER, None, derived))
        return derived

    def _describe_container(self, node: Node, variable: int) -> dict[str, int]:
        """Returns the variables in which its items can be looked up."""
        items, is_exact = node.container, type(node.obj) in (list, tuple, dict)
        ways = {way for way, _ in node.edges}
        if not (node.is_listed or node.has_length or node.absent or ways & {ITEM, ENTRY}):
            return {}
        variable = variable if is_exact else self._derived(variable, "contents({n})")
        holders = dict.fromkeys((ITEM, ENTRY), variable)
        if type(items) is dict:
            self._describe_absence(variable, ITSELF, node.absent, ENTRY)
        if node.has_length or (node.is_listed and ways & {ITEM, KEY}):
            self._test(variable, "len({n})", UNEQUAL, len(items), "__len__()")
        if node.is_registry:
            values = Identities(items.values())
            self._test(variable, "{n}.values()", UNMATCHED, values, "values()")
        elif node.is_listed and type(items) is dict:
            if KEY in ways:
                holders[KEY] = self._derived(variable, "[*{n}]")
            else:
                self._test(variable, "[*{n}]", OTHER_ITEMS, [*items], "keys()")
            if nodes.VALUE in ways:
                holders[nodes.VALUE] = self._derived(variable, "[*{n}.values()]")
            elif PLAIN.issuperset(map(type, items.values())):
                self._test(variable, "[*{n}.values()]", OTHER_ITEMS, [*items.values()], "values()")
        elif node.is_listed and PLAIN.issuperset(map(type, items)):
            self._test(variable, ITSELF, OTHER_ITEMS, items, None)
        return holders

    def _describe_attributes(self, node: Node, variable: int) -> None:
        cls = type(node.obj)
        absent = _NONE if node.container is not None else node.absent
        if node.is_whole and (sought := self._sought_in(node)):
            absent = absent | sought if absent else sought
        if issubclass(cls, type) and node.has_vars:
            for place, base in enumerate(node.obj.__mro__):
                if not is_library_class(base):
                    names = f"[*class_dict(mro({{n}})[{place}])]"
                    self._test(variable, names, UNEQUAL, [*vars(base)], "__dict__")
        elif issubclass(cls, type):
            self._describe_class_absence(variable, "{n}", node, absent)
        elif kind_of(cls).slots or cls.__dictoffset__ or node.attributes or kind_of(cls).is_unique:
            own = "of_object({n}, '__dict__')" if _intercepts(cls) else "{n}.__dict__"
            own = own if cls.__dictoffset__ and not kind_of(cls).slots else "attributes({n})"
            if callable(node.obj) and not node.kind.is_users:  # It has more than we list.
                absent = node.absent = absent.difference(instance_dict(node.obj))
            if absent:
                node.shadowed = node.shadowed | absent if node.shadowed else absent
            if node.has_vars:
                self._test(variable, f"[*{own}]", UNEQUAL, [*node.attributes], "__dict__")
            elif node.shadowed:
                self._describe_absence(variable, own, node.shadowed, ATTRIBUTE)
        if absent and (owner := node.edges.get((nodes.CLASS, None))) is not None:
            self._describe_class_absence(variable, "type({n})", owner, absent)

    def _sought_in(self, node: Node) -> frozenset[str]:
        """The attributes that it lacks, and that code may look for in it and go on without."""
        cls, survey = type(node.obj), self._survey
        is_open = uses.CATCHES in survey.facts or hasattr(cls, "__getattr__")
        if node.is_internal and (cls is FunctionType or issubclass(cls, (type, ModuleType))):
            return _NONE
        if cls is FunctionType:
            is_open = False
        elif not kind_of(cls).is_users and (callable(node.obj) or kind_of(cls).parts):
            is_open = is_open and issubclass(cls, type)
        if not (is_open or survey.probed):
            return _NONE
        key = is_open, *node.attributes
        if key not in self._sought:
            self._sought[key] = frozenset(survey.sought if is_open else survey.probed) - {*key}
        return self._sought[key]

    def _describe_class_absence(
        self, variable: int, source: str, owner: Node, absent: frozenset[str]
    ) -> None:
        """A class must not come to provide them either. That is tested once for each class."""
        tested = self._class_lacks.setdefault(owner, set(owner.attributes))
        names = absent - tested
        tested |= names
        for place, base in enumerate(owner.obj.__mro__) if names else ():
            if not is_library_class(base):
                lacks = names & self._survey.probed if is_installed(base.__module__) else names
                self._describe_absence(
                    variable, f"class_dict(mro({source})[{place}])", lacks, ATTRIBUTE
                )

    def _describe_absence(
        self, variable: int, source: str, keys: Collection[Any], way: str
    ) -> None:
        if len(keys) > 3 and way == ATTRIBUTE:
            self.facts.append(Fact(variable, source, None, HAS_ANY, frozenset(keys), None, way))
        else:
            for key in sorted(keys, key=str):
                self.facts.append(Fact(variable, source, None, HAS, key, None, way, key))

    def _describe_search(self, node: Node, variable: int) -> None:
        places, cls = node.searched or [], type(node.obj)
        if node.via is None or node.via.node.searched is None:
            self.observed.append((variable, (uses.SEARCH, None)))
        is_simple = node.held.keys() == {ATTRIBUTE} and _has_only_a_dict(cls) and len(places) < 16
        is_simple &= not node.obj._is_static if node.is_state else kind_of(cls).is_users
        if cls in (list, tuple) and len(places) == len(node.container):
            self._test(variable, "len({n})", UNEQUAL, len(places), "__len__()")
        elif node.is_state and is_simple and not places:
            source = "{n}.__dict__ and attributes_with_states({n}, ()) or None"
            self._test(variable, source, OTHER_OBJECT, None, "states()")
        elif is_simple:
            names = [key for _, key in places]
            self._test(variable, "attributes_with_states({n}, {k})", UNEQUAL, names, "states()")
        else:
            self._test(variable, "places_with_states({n}, {{*{k}}})", UNEQUAL, places, "states()")

    def _keep_apart(self) -> None:
        """Two objects that were not one must not have become one, since `is` could tell."""
        if len(self.states) > 1:
            self.distinct.append([])  # This stands for the cells.
        touched = set(self.states.values())
        for members in self._alike.values():
            alike = [node for _, node in members]
            is_told_apart = ATTRIBUTE in alike[0].held or uses.IDENTIFIES in self._survey.facts
            if len(alike) < 2 or not is_told_apart or all(map(self._is_pinned, alike)):
                continue
            if not self._differ_by_a_state(alike, touched):
                self.distinct.append([variable for variable, _ in members])

    def _differ_by_a_state(self, alike: list[Node], touched: set[int]) -> bool:
        """Whether each is a State that is in use, or holds one of its own in the same place."""

        def are_distinct_states(found: list[Any]) -> bool:
            variables = {self._variables.get(x) if type(x) is Node else None for x in found}
            return len(variables) == len(found) and variables <= touched

        places = [p for p, x in alike[0].edges.items() if type(x) is Node and x.is_state][:1]
        rows: list[list[Any]] = [
            alike,
            *([node.edges.get(place) for node in alike] for place in places),
        ]
        return any(map(are_distinct_states, rows))


def _is_hashed_as_a_class(obj: object) -> bool:
    cls: Any = type(obj)
    return issubclass(cls, type) and cls.__hash__ is object.__hash__


def _intercepts(cls: type) -> bool:
    return isinstance(cls.__getattribute__, FunctionType)


def _has_only_a_dict(cls: type) -> bool:
    return bool(cls.__dictoffset__) and not (kind_of(cls).slots or _intercepts(cls))


def _attribute_source(node: Node, name: str) -> str:
    """Source that gives the attribute, and runs none of a user's code."""
    obj, cls = node.obj, type(node.obj)
    is_writable = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    if issubclass(cls, type):
        member = node.attributes[name]
        is_direct = type(member) in (FunctionType, property) or not hasattr(type(member), "__get__")
        if is_direct and type.__getattribute__(obj, name) is member:
            return _DOT if is_writable and not _intercepts(cls) else "of_class({n}, {key!r})"
        return "member({n}, {key!r})"
    member = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    if type(member) is MemberDescriptorType or not hasattr(type(member), "__set__"):
        if _intercepts(cls) and not issubclass(cls, ModuleType):
            return "of_object({n}, {key!r})"
        if is_writable:
            return _DOT
    return "instance_dict({n})[{key!r}]"
