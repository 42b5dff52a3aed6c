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

    __slots__ = ("__dict__", "__weakref__", "_cell")
    _cell: Cell


def attributes(obj: object) -> dict[str, Any]:
    """The object's own attributes, slots included. No property is run."""
    found = dict(getattr(obj, "__dict__", ()))
    for cls in type(obj).__mro__:
        if cls is not Holder and "__slots__" in vars(cls):
            for name, slot in vars(cls).items():
                if type(slot) is MemberDescriptorType and hasattr(obj, name):
                    found[name] = slot.__get__(obj)
    return found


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
    if not isinstance(obj, FunctionType):
        yield from attributes(obj).items()


def walk(root: object) -> Iterator[tuple[tuple[object, ...], Holder]]:
    """Each State once, depth first, with the first path that leads to it."""
    seen: dict[int, object] = {}  # Holding the objects keeps their ids from being used again.
    stack: list[tuple[tuple[object, ...], object]] = [((), root)]
    while stack:
        path, obj = stack.pop()
        if isinstance(obj, _OPAQUE) or id(obj) in seen:
            continue
        seen[id(obj)] = obj
        if isinstance(obj, Holder):
            yield path, obj
        stack += reversed([((*path, key), child) for key, child in _children(obj)])


def holds_state(obj: object) -> bool:
    return next(walk(obj), None) is not None
