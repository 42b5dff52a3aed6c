"""Find the States inside any Python object."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

from jaxcompat._state.cell import Cell

_OPAQUE = (type, ModuleType, str, bytes, int, float, complex, type(None), np.ndarray, jax.Array)


class Holder:
    """What State and StaticState have in common: a cell."""

    __slots__ = ("__dict__", "__weakref__", "_cell", "_static_box")
    _cell: Cell
    _static_box: object  # Keeps a StaticState's value alive. Its cell, which caches hold, does not.


class Opaque:
    """A part of jaxcompat that no search for States looks into."""

    __slots__ = ()


class Wrapper(functools.partial[Any]):
    """A transformed model or method. Its States are those of `__wrapped__`."""


def attributes(obj: object) -> dict[str, Any]:
    """The object's own attributes, slots included. No property is run."""
    found = dict(getattr(obj, "__dict__", ()))
    for cls in type(obj).__mro__:
        if cls is not Holder and "__slots__" in vars(cls):
            for name, slot in vars(cls).items():
                if type(slot) is MemberDescriptorType and hasattr(obj, name):
                    found[name] = slot.__get__(obj)
    return found


def wrapped_function(obj: object) -> object | None:
    """What a transform or a decorator made `obj` from."""
    return vars(obj).get("__wrapped__") if isinstance(obj, (FunctionType, Wrapper)) else None


def _children(obj: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(obj, Mapping):
        yield from obj.items()
    elif isinstance(obj, tuple) and hasattr(obj, "_fields"):
        yield from zip(obj._fields, obj, strict=True)
    elif isinstance(obj, (list, tuple, collections.deque, set, frozenset)):
        yield from enumerate(obj)
    elif isinstance(obj, MethodType):
        yield "__self__", obj.__self__
    elif isinstance(obj, functools.partial):
        yield from {"func": obj.func, "args": obj.args, "keywords": obj.keywords}.items()
    yield from attributes(obj).items()


def walk(root: object) -> Iterator[tuple[tuple[object, ...], Holder]]:
    """Each State once, depth first, with the first path that leads to it."""
    seen: dict[int, object] = {}  # Holding the objects keeps their ids from being used again.
    stack: list[tuple[tuple[object, ...], object]] = [((), root)]
    # These come last, so that a State keeps its direct path if it has one.
    wrapped: collections.deque[tuple[tuple[object, ...], object]] = collections.deque()
    while stack or wrapped:
        path, obj = stack.pop() if stack else wrapped.popleft()
        if isinstance(obj, (*_OPAQUE, Opaque)) or id(obj) in seen:
            continue
        seen[id(obj)] = obj
        if isinstance(obj, (FunctionType, Wrapper)):
            wrapped.append((path, wrapped_function(obj)))
            continue
        if isinstance(obj, Holder):
            yield path, obj
        stack += reversed([((*path, key), child) for key, child in _children(obj)])


def holds_state(obj: object) -> bool:
    return next(walk(obj), None) is not None
