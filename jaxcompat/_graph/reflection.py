"""The functions of Python's library that look into an object without naming its attributes."""

from __future__ import annotations

import argparse
import copy
import dataclasses
import importlib
import inspect
import logging
import operator
import pickle
import queue
import threading
from types import ModuleType, SimpleNamespace

import jax
from jax import lax

from jaxcompat._graph import uses
from jaxcompat._graph.uses import WATCHED, Use


def _use(*steps: uses.Step) -> Use:
    use = Use()
    for step in steps:
        use.step(*step).is_whole = True
    return use


ATTRIBUTES = _use((uses.VARS, None))
EQUALITY = _use((uses.GET, "__eq__"), (uses.GET, "__ne__"))
ENVIRONMENT = _use((uses.GET, "_data"))
_MOCKED = ("children", "return_value", "side_effect", "wraps")
MOCK = _use(*((uses.GET, f"_mock_{name}") for name in _MOCKED))

_LEVEL = _use((uses.GET, "level"), (uses.GET, "disabled"))
_LEVEL.steps[uses.GET, "parent"] = _LEVEL
_LEVEL.step(uses.GET, "manager").step(uses.GET, "_disable").is_whole = True
READ_BY_METHODS = {"isEnabledFor": _LEVEL, "getEffectiveLevel": _LEVEL}
"""What the methods of a logger read to give their answer."""

_GETTERS = (operator.attrgetter, operator.methodcaller)
_INSPECTORS = (inspect.getattr_static, inspect.getmembers)
_LOOPS = [lax.cond, lax.fori_loop, lax.map, lax.scan, lax.switch, lax.while_loop]
_FUNCTIONS: dict[str, list[object]] = {
    uses.ANY: [getattr, hasattr, eval, exec, dir, *_INSPECTORS, *_GETTERS],
    uses.VARS: [vars, pickle.dumps],
    uses.CLASS: [type],
    uses.STORES: [setattr],
    uses.CACHES: [jax.jit, jax.checkpoint, jax.eval_shape, *_LOOPS],
    uses.ADDRESSES: [id],
    uses.GROUPS: [SimpleNamespace],
}
_IMPLIED = {id(f): _use((action, None)) for action, each in _FUNCTIONS.items() for f in each}
_SIGNATURE = ("__code__", "__defaults__", "__kwdefaults__")
_IMPLIED[id(inspect.signature)] = _use(*((uses.GET, name) for name in _SIGNATURE))
_IMPLIED[id(dataclasses.fields)] = _use((uses.GET, "__dataclass_fields__"))

_COPIERS = [copy.copy, copy.deepcopy, dataclasses.replace, dataclasses.asdict, dataclasses.astuple]
_IMPLIED |= dict.fromkeys(map(id, _COPIERS), _use((uses.VARS, WATCHED), (uses.CLASS, WATCHED)))
_INNER = [vars(dataclasses).get(name) for name in ("_asdict_inner", "_astuple_inner", "_replace")]
_INNER += [getattr(argparse.Namespace, name) for name in ("__contains__", "__eq__", "__repr__")]

READS_ALL = {id(function.__code__) for function in (*_COPIERS, *_INNER) if function is not None}
"""When this code starts, all the attributes of its first argument are read, and of any `other`."""

WAITING = queue.Queue.get.__code__
"""When this code starts, the function is given something by a thread that we do not see."""

FINDERS = {id(f.__code__): f for f in (importlib.import_module, logging.getLogger)}
"""When this code starts, it is to give the object that its arguments name."""


def implied_by(function: object) -> Use | None:
    """What a call of this function may do with any object."""
    is_getter = type(function) in _GETTERS
    return _IMPLIED.get(id(type(function) if is_getter else function))


def runs_elsewhere(obj: object) -> bool:
    """Whether this hands functions to other threads, where we do not see them start."""
    if obj is threading.Thread:
        return True
    owner = obj if isinstance(obj, type) else type(obj)
    name = obj.__name__ if isinstance(obj, ModuleType) else str(owner.__module__)
    return name.startswith(("concurrent.futures", "multiprocessing.pool"))
