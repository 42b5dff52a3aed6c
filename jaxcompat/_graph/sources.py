"""Iterators and random generators, which move on as they are used and show that in no attribute."""

from __future__ import annotations

import contextlib
import itertools
import pickle
import random
from types import BuiltinFunctionType, MethodType, ModuleType, WrapperDescriptorType
from typing import Any

import numpy as np
from numpy.random import BitGenerator, Generator, RandomState, SeedSequence

from jaxcompat._graph.children import MISSING, member
from jaxcompat._graph.kinds import remembered

RANDOM = (random.Random, Generator, RandomState, BitGenerator, SeedSequence)
# For each module that has a generator, one method of that.
_DRAWS_AS: dict[str, object] = {"random": random.random}
_DRAWS_AS |= dict.fromkeys(("numpy", "numpy.random", "scipy.stats"), np.random.normal)

UNKNOWN = object()
"""The position of an iterator that does not tell, such as a `map`, a `cycle` or a generator."""


@remembered
def is_source(cls: type) -> bool:
    is_iterator = type(member(cls, "__next__")) is WrapperDescriptorType  # One that is in C.
    # A proxy has every special method, and a file may be only written to.
    is_other = any(member(cls, name) is not MISSING for name in ("__add__", "fileno"))
    return (is_iterator and not is_other) or issubclass(cls, RANDOM)


def behind(obj: Any, *, is_whole: bool) -> object:
    """`random.random` and `np.random.normal` are methods of a hidden generator."""
    if type(obj) is ModuleType and (is_whole or obj is not np):
        obj = _DRAWS_AS.get(vars(obj).get("__name__", ""))
    return obj.__self__ if type(obj) in (BuiltinFunctionType, MethodType) else None


def position(source: Any) -> object:
    """A value that differs once an item or a number has been taken."""
    cls = type(source)
    if cls is itertools.count:
        return repr(source)
    if not (issubclass(cls, RANDOM) or hasattr(cls, "__length_hint__")):
        return UNKNOWN
    with contextlib.suppress(Exception):  # An endless `repeat` has none, nor has a `SystemRandom`.
        if issubclass(cls, RANDOM):
            return pickle.dumps(source.__reduce__()[1:])
        left = source.__length_hint__()
        return UNKNOWN if left is NotImplemented else left
    return None
