"""What is read of an object that is used whole: its items, its special methods, and its code."""

from __future__ import annotations

import collections
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING

from jax.tree_util import all_leaves

from jaxcompat._graph import anywhere, library, nodes, steps, uses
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
    class_dict,
    each_child,
    is_users_cache,
    pairs,
)
from jaxcompat._graph.inherited import read_by_libraries
from jaxcompat._graph.kinds import PLAIN, Wrapper, is_library_function, package_of
from jaxcompat._graph.nodes import Node, is_ordinary
from jaxcompat._graph.uses import SEEN, WHOLE
from jaxcompat._graph.values import CachedResults

if TYPE_CHECKING:
    from jaxcompat._graph.survey import Survey

# Python calls the other special methods of an object with no code naming them.
_CALLED_BY_NAME = {"__eq__", "__ne__", "__format__", "__repr__", "__str__"}
_CALLED_TO_MAKE = {"__init__", "__new__", "__post_init__", "__setstate__", "tree_unflatten"}
_NEVER_CALLED = {"__annotate__", "__annotate_func__", "__del__", "__init_subclass__", "__replace__"}
# Those that a class may yet be given.
_SPECIAL_METHODS = {"__array__", "__call__", "__jax_array__", "__missing__", "__setattr__"}
_SPECIAL_METHODS |= {name for name in [*vars(int), *vars(list)] if not is_ordinary(name)}

Bound = tuple[Node | None, ...]
"""The first arguments of a call, where they are known."""


def use(survey: Survey, node: Node, assumed: bool) -> None:
    """The object goes where we do not follow, so whatever needs no name may be done to it."""
    if node.applied > assumed:
        return
    node.applied, obj, cls = 1 + assumed, node.obj, survey.class_of(node)
    kind = node.kind
    if not node.is_whole:
        anywhere.admit(survey, node, cls)
    if node.is_state and cls is None and TARGET not in node.held:
        return
    if type(obj) in (FunctionType, MethodType):
        call(survey, node, (), assumed)
        return
    if node.container is not None:
        list_items(survey, node, assumed)
    if not kind.is_users:
        library.use_what_is_held(survey, obj, WHOLE, assumed)
    for way in (PART, TARGET):
        for key, child in node.held.get(way, {}).items():
            if child is MISSING:  # A context variable with no value.
                node.edges[way, key] = MISSING
            else:
                survey.follow(node, way, key, child, WHOLE, assumed)
    if node.is_state:
        pass
    elif issubclass(type(obj), type):
        for name in _special_methods(survey, node, making=True):
            steps.take_member(
                survey, None, node, ATTRIBUTE, name, node.attributes[name], WHOLE, assumed
            )
        for name in _asked_by_isinstance(node):
            anywhere.take_name(survey, uses.PROBE, name, SEEN, assumed)
    elif type(obj) is ModuleType:
        if "__getattr__" in node.attributes:
            steps.take_attribute(survey, node, "__getattr__", WHOLE, assumed, is_probe=False)
    elif not kind.is_users and callable(obj):  # A wrapper, such as `jax.jit` makes.
        steps.take_all_attributes(survey, node, assumed, with_members=False)
        if is_users_cache(obj) and (nodes.CONTENTS, None) not in node.edges:
            node.edges[nodes.CONTENTS, None] = CachedResults(obj)
            survey.caches.append(node)
    elif kind.reads_itself or (kind.is_users and not all_leaves([obj])):
        steps.take_all_attributes(survey, node, assumed, with_members=False)
        survey.apply(cls, WHOLE, assumed)
    if cls is not None:
        for name in _special_methods(survey, cls, making=False):
            member = cls.attributes[name]
            steps.take_member(survey, node, cls, ATTRIBUTE, name, member, WHOLE, assumed)
    for name in read_by_libraries(node, cls):
        steps.take_attribute(survey, node, name, WHOLE, assumed, is_probe=False)


def narrow_cache(node: Node) -> None:
    """Keep only the results that the trace used, and have traces around it told which they are."""
    results = node.edges[nodes.CONTENTS, None]
    told = [key for action, key in node.observed if action == uses.RECALL]
    results.narrow(node.obj, told)
    if node.obj.cache_parameters()["maxsize"] is not None:
        node.observed |= {(uses.RECALL, key) for key in results.recalled}


def read_namespaces(survey: Survey) -> None:
    """C code shows and compares a `SimpleNamespace`, so we do not hear when that happens."""
    found = [node for node in survey.pool.whole if issubclass(type(node.obj), SimpleNamespace)]
    alike = collections.Counter(frozenset(node.attributes) for node in found)
    for node in found:
        has_a_peer = uses.GROUPS in survey.facts or alike[frozenset(node.attributes)] > 1
        if (has_a_peer and uses.COMPARES in survey.facts) or uses.SHOWS in survey.facts:
            steps.take_all_attributes(survey, node, False, with_members=False)


def list_items(survey: Survey, node: Node, assumed: bool) -> None:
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
                survey.follow(node, KEY, place, key, WHOLE, assumed)
        if {str, int}.issuperset(map(type, items)):
            way = ENTRY
    if not PLAIN.issuperset(map(type, values)):  # Plain values are compared all at once.
        for key, child in pairs(items if way == ENTRY else values):
            survey.follow(node, way, key, child, WHOLE, assumed)


def call(survey: Survey, node: Node, bound: Bound, assumed: bool) -> None:
    """The object may be called with these arguments. Find the user's function that would run."""
    obj, cls, owner = node.obj, type(node.obj), survey.class_of(node)
    if not survey.is_new(node, bound, assumed):
        return
    if cls is MethodType:
        parts = node.held[PART]
        receiver = survey.edge(node, PART, "__self__", parts["__self__"])
        function = survey.edge(node, PART, "__func__", parts["__func__"])
        _pass_on(survey, function, (receiver, *bound), assumed)
    elif cls is FunctionType and not is_library_function(obj):
        survey.once_it_runs(obj.__code__, assumed, _run, survey, node, bound)
    elif cls is FunctionType or issubclass(cls, Wrapper):
        # Our transforms hand a model on as it is. `pure`, which has a signature, moves it along.
        is_ours = cls is not FunctionType or _is_jaxcompats(obj)
        for way, key, child in each_child(node.held):
            if is_ours and key == "__wrapped__" and "__signature__" not in node.attributes:
                _pass_on(survey, survey.edge(node, way, key, child), bound[:1], assumed)
                bound = bound[1:]
            else:
                survey.follow(node, way, key, child, WHOLE, assumed)
        _pass_on(survey, None, bound, assumed)
    elif owner is not None and type(owner.attributes.get("__call__")) is FunctionType:
        method = survey.edge(owner, ATTRIBUTE, "__call__", owner.attributes["__call__"])
        _pass_on(survey, method, (node, *bound), assumed)
    else:
        _pass_on(survey, None, (node, *bound), assumed)


def _pass_on(survey: Survey, function: Node | None, bound: Bound, assumed: bool) -> None:
    if function is not None:
        survey.work.append((call, survey, function, bound, assumed))
    else:
        survey.work += [(use, survey, node, assumed) for node in bound if node is not None]


def _run(survey: Survey, node: Node, bound: Bound, assumed: bool) -> None:
    """The function runs: apply its code to its arguments, globals, closure and defaults."""
    function = node.obj
    code = node.code = function.__code__
    found = uses_in(code, function.__globals__)
    for place, parameter in enumerate(found.parameters):
        survey.apply(bound[place] if place < len(bound) else None, parameter, assumed)
    _pass_on(survey, None, bound[len(found.parameters) :], assumed)
    if not survey.is_new(node, assumed):
        return
    anywhere.apply(survey, found.unknown, assumed)
    if found.module.steps or found.module.inner:
        space = survey.edge(node, nodes.GLOBALS, None, function.__globals__)
        survey.apply(space, found.module, assumed)
    for name in code.co_freevars:
        child = node.held[CELL].get(name, MISSING)
        if child is not MISSING:
            survey.follow(node, CELL, name, child, found.variables[name], assumed)
    defaults, keywords = node.held[PART].values()
    if keywords is not None:
        survey.follow(node, PART, "__kwdefaults__", keywords, WHOLE, assumed)
    if defaults is not None and (given := survey.edge(node, PART, "__defaults__", defaults)):
        given.has_length = True
        for place in range(-min(len(defaults), len(found.parameters)), 0):
            survey.follow(given, ITEM, place, defaults[place], found.parameters[place], assumed)


def _is_jaxcompats(function: FunctionType) -> bool:
    return package_of(function.__globals__.get("__name__")) == "jaxcompat"


def _asked_by_isinstance(cls: Node) -> list[str]:
    """The attributes by which a protocol knows its instances."""
    own = class_dict(cls.obj)
    if not (own.get("_is_protocol") and own.get("_is_runtime_protocol")):
        return []
    names = own.get("__protocol_attrs__") or [*own, *own.get("__annotations__", ())]
    return [name for name in names if not name.startswith("_")]


def _special_methods(survey: Survey, cls: Node, *, making: bool) -> list[str]:
    """Those that Python or JAX may call on an instance, or also to make one."""
    members = cls.attributes
    skipped = _NEVER_CALLED | _CALLED_BY_NAME | (set() if making else _CALLED_TO_MAKE)
    if members.get("__hash__") is not None:
        skipped = skipped - {"__eq__"}
    if not cls.is_internal and survey.is_new(cls, "special methods", making):
        cls.must_lack(_SPECIAL_METHODS - skipped)
    return [
        name
        for name, member in members.items()
        if (not is_ordinary(name) or name.startswith(("tree_flatten", "tree_unflatten")))
        and name not in skipped
        and (callable(member) or type(member) in (classmethod, staticmethod))
    ]
