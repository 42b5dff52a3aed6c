"""What the objects of libraries keep out of sight: users' objects, and a state of their own.

Neither shows in an attribute that is followed. The objects are listed here, and used whole. The
state is asked for when the object is met, and a guard asks again.
"""

from __future__ import annotations

import functools
import gc
import inspect
import io
import itertools
import operator
import typing
from collections.abc import Callable, Collection, Iterable, Iterator
from types import GenericAlias, UnionType
from typing import Any, NamedTuple

import numpy as np
from jax.tree_util import PyTreeDef

from jaxcompat._graph import sources
from jaxcompat._graph.kinds import PLAIN, package_of, remembered
from jaxcompat._graph.values import SMALL

_KEY = type(functools.cmp_to_key(operator.sub))
_WRAPPERS = (_KEY, operator.itemgetter, operator.methodcaller, itertools.repeat)
# For the classes of each module, the attribute that has a future's result or a shared value.
_KEPT_IN = dict.fromkeys(("_asyncio", "concurrent.futures._base"), "_result")
_KEPT_IN["multiprocessing.sharedctypes"] = "_obj"

# The modules of futures, events, locks and queues, and the methods that only report on them.
_SHARED = {"_asyncio", "asyncio.locks", "asyncio.queues", "concurrent.futures._base", "_queue"}
_SHARED |= {"multiprocessing.queues", "multiprocessing.synchronize", "_thread"}
_REPORTS = {"cancelled", "done", "empty", "full", "is_set", "locked", "qsize", "running"}
_READS_TEXT = {"getbuffer", "getvalue", "read", "readline", "readlines", "seek", "tell"}
_READS_POSITION = {"bit_generator", "deepcopy", "get_state", "getstate"}


class Question(NamedTuple):
    about: str
    ask: Callable[[Any], object]
    names: Collection[str] | None  # It matters only if code names one of these. None is always.


def held_by(obj: Any) -> Iterable[object]:
    """The objects that it holds for good, and may call or hand out."""
    cls = type(obj)
    if cls in _WRAPPERS or (cls is np.ufunc and obj.__name__.endswith("(vectorized)")):
        return gc.get_referents(obj)
    if cls is PyTreeDef:
        return static_parts(obj)
    if cls in (GenericAlias, UnionType) or package_of(cls.__module__) == "typing":
        return typing.get_origin(obj), *typing.get_args(obj)  # `Layer[int]` stands for its class.
    if cls is inspect.Signature:
        return [*obj.parameters.values()]
    if cls is inspect.Parameter:
        return (obj.default,)
    if cls is np.flatiter:
        return (obj.base,)
    name = _KEPT_IN.get(cls.__module__)
    return () if name is None else (getattr(obj, name, None),)


def static_parts(tree: object) -> Iterator[object]:
    """The classes of a pytree's nodes, and the objects in their static data."""
    stack: list[Any] = [tree]
    while stack:
        part = stack.pop()
        if isinstance(part, PyTreeDef):
            if part.num_nodes > part.num_leaves:
                stack += part.node_data(), *part.children()
        elif type(part) in (tuple, list):
            stack += part
        elif type(part) not in PLAIN and not any(part is cls for cls in (tuple, list, dict)):
            yield part


@remembered
def questions_for(cls: type) -> list[Question]:
    """They change nothing, and run none of a user's code."""
    found = []
    for base in cls.__mro__:
        own = vars(base)
        if base is memoryview or base.__module__ in ("_ctypes", "mmap"):
            return [Question("bytes", _bytes, None)]
        if base in (io.BytesIO, io.StringIO):
            return [Question(f"{x}()", own[x], _READS_TEXT) for x in ("getvalue", "tell")]
        if base in sources.RANDOM and base is cls:
            return [Question("position", sources.position, _READS_POSITION)]
        if base.__module__ in _SHARED:
            found += [Question(f"{x}()", own[x], {x}) for x in sorted(_REPORTS & own.keys())]
    return found


def _bytes(obj: Any) -> object:
    with memoryview(obj) as view:
        return view.tobytes() if view.nbytes <= SMALL else view.nbytes
