"""List what an object holds. The search for States, the guard and copying all go by this."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import gc
import itertools
import weakref
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from jaxcompat._graph.kinds import (
    MAPPINGS,
    PAIRS,
    POINTERS,
    Holder,
    Wrapper,
    is_installed,
    is_leaf,
    is_library_class,
    is_library_function,
    kind_of,
    package_of,
)

# The ways in which one object can hold another.
ITEM = "item"  # By position.
ENTRY = "entry"  # By key.
KEY = "key"  # The keys themselves, by position.
PART = "part"  # A built-in field, such as a method's `__self__`.
ATTRIBUTE = "attribute"
CELL = "cell"  # A variable of a closure, by name.
TARGET = "target"  # What a StaticState, a weak reference or a context variable stands for.

Children = dict[str, Any]
"""For each way, a list or a dict of what is held in that way. It is a copy."""

MISSING: Any = type("Missing", (), {"__repr__": lambda self: "absent"})()


_NOTHING: Children = {ATTRIBUTE: {}}  # What most States hold.

# These run no metaclass's `__getattribute__`.
mro, class_dict = (vars(type)[name].__get__ for name in ("__mro__", "__dict__"))


def children(obj: Any) -> Children:
    """What the object holds. None of a user's code is run."""
    cls = type(obj)
    if cls is FunctionType:
        return _of_function(obj)
    if cls in (list, tuple):
        return {ITEM: list(obj)}
    if cls is dict:
        return {ENTRY: obj.copy()}
    kind = kind_of(cls)
    if kind.is_state and not (kind.is_users or obj._is_static):
        return {ATTRIBUTE: obj.__dict__.copy()} if obj.__dict__ else _NOTHING
    if issubclass(cls, POINTERS):
        return {TARGET: {None: target(obj)}}
    found: Children = {}
    if kind.container is not None or holds_objects(obj) or is_users_cache(obj):
        found[ENTRY if kind.container in MAPPINGS else ITEM] = contents(obj)
    if kind.parts:
        found[PART] = {name: getattr(obj, name) for name in kind.parts}
    found[ATTRIBUTE] = own = attributes(obj)
    if issubclass(cls, Holder):
        if (held := obj._held_object()) is not None:
            found[TARGET] = {None: held}
    elif "__wrapped__" in own and (issubclass(cls, Wrapper) or _is_compiled_by_jax(cls)):
        found[ATTRIBUTE] = _wrapped(own)
    return found


def holds_objects(obj: Any) -> bool:
    """Whether it is a NumPy array of objects, and not of numbers."""
    return issubclass(type(obj), np.ndarray) and np.asarray(obj).dtype == object


def _is_compiled_by_jax(cls: type) -> bool:
    return package_of(cls.__module__) == "jaxlib"


def _wrapped(own: dict[str, Any]) -> dict[str, Any]:
    """Of a transformed function, only what it was made from. The rest is caches."""
    return {
        name: own[name]
        for name in ("__wrapped__", "__signature__", "_listed_states")
        if name in own
    }


def _of_function(function: FunctionType) -> Children:
    own = function.__dict__.copy()
    if "__wrapped__" in own and package_of(function.__globals__.get("__name__")) in _TRANSFORMERS:
        return {ATTRIBUTE: _wrapped(own)}
    cells = {}
    for place, cell in enumerate(function.__closure__ or ()):
        try:
            cells[function.__code__.co_freevars[place]] = cell.cell_contents
        except ValueError:  # It is not yet assigned.
            continue
    parts = {"__defaults__": function.__defaults__, "__kwdefaults__": function.__kwdefaults__}
    return {ATTRIBUTE: own, CELL: cells, PART: parts}


_TRANSFORMERS = ("jax", "jaxcompat")


def attributes(obj: Any) -> dict[str, Any]:
    """The object's own attributes, slots included, or a class's members. No property is run."""
    cls = type(obj)
    if issubclass(cls, type):
        members: dict[str, Any] = {}
        for base in reversed(mro(obj)[:-1]):
            if not is_library_class(base):
                members.update(class_dict(base))
            elif members:
                members = {name: x for name, x in members.items() if name not in class_dict(base)}
        return members
    found = dict(instance_dict(obj).items())  # A direct copy would keep room for 30 entries.
    for place, name in kind_of(cls).slots:
        with contextlib.suppress(AttributeError):  # It is not yet assigned.
            found[name] = vars(cls.__mro__[place])[name].__get__(obj)
    return found


def member(cls: type, name: str) -> Any:
    """What a class defines or inherits under this name. To take it with a dot could run code."""
    for base in mro(cls):
        if name in (members := class_dict(base)):
            return members[name]
    return MISSING


def instance_dict(obj: Any) -> Any:
    cls: Any = type(obj)
    try:
        if isinstance(cls.__getattribute__, FunctionType):
            return object.__getattribute__(obj, "__dict__")
        return cls.__getattribute__(obj, "__dict__")
    except AttributeError:
        return {}


def contents(obj: Any) -> Any:
    """A container as a list or a dict, whatever its class has overridden."""
    base = kind_of(type(obj)).container
    if type(obj) is _CACHE:  # What it hands out and may be edited, such as a program's one config.
        return [x for _, x in cached_results(obj) if not is_leaf(x)]
    if base is None:  # A NumPy array of objects.
        return [obj.shape, *obj.flat]
    if base is PAIRS:
        return list(itertools.chain(*obj))
    return dict(base.items(obj)) if base in MAPPINGS else list(base.__iter__(obj))


_CACHE = type(functools.cache(int))


def is_users_cache(obj: object) -> bool:
    return type(obj) is _CACHE and not is_installed(getattr(obj, "__module__", None))


def cached_results(cache: Any) -> list[tuple[Any, Any]]:
    """The keys and results in a `functools.cache`. In a bounded one, the last used comes last."""
    # Only the collector shows what is inside: a dict of the results, or else of links to them.
    held = [x for x in gc.get_referents(cache) if x is not vars(cache)]
    *links, table = held[: max(i for i, x in enumerate(held) if type(x) is dict) + 1]
    if cache.cache_parameters()["maxsize"] is None:
        return list(table.items())
    keys, rest = set(map(id, table)), iter(links)
    return [(key, next(rest)) for key in rest if id(key) in keys]  # A result follows its key.


def target(obj: Any) -> Any:
    cls = type(obj)
    if issubclass(cls, Holder):
        return obj._held_object()
    if cls is contextvars.ContextVar:
        return obj.get(MISSING) if obj in contextvars.copy_context() else _default_of(obj)
    if cls in weakref.ProxyTypes:
        with contextlib.suppress(ReferenceError, AttributeError, TypeError):
            return obj.__repr__.__self__  # A proxy gives its object away only in a bound method.
        return None
    return obj() if cls is weakref.WeakMethod else weakref.ref.__call__(obj)


def _default_of(variable: contextvars.ContextVar[Any]) -> Any:
    try:
        return variable.get()
    except LookupError:
        return MISSING


def pairs(group: Any) -> Iterable[tuple[Any, Any]]:
    """The keys and children in one value of `Children`."""
    return group.items() if type(group) is dict else enumerate(group)


def each_child(held: Children) -> Iterator[tuple[str, Any, Any]]:
    """Each child with its way and its key. The keys of a dict are children too."""
    for way, group in held.items():
        for key, child in pairs(group):
            yield way, key, child
    for place, key in enumerate(held.get(ENTRY, ())):
        yield KEY, place, key


def is_users_function(obj: object) -> bool:
    return isinstance(obj, FunctionType) and not is_library_function(obj)


def is_namespace(obj: object) -> bool:
    return issubclass(type(obj), (type, ModuleType))
