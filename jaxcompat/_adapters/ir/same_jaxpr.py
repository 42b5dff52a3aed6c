"""Tell whether two traces of a function gave the same program. Any doubt counts as a difference."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
import re
import weakref
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType, MethodType
from typing import Any

import jax
import numpy as np

from jaxcompat._adapters.ir.python_in_jaxprs import every_equation, is_function, rule_kind
from jaxcompat._adapters.ir.reading import closed, is_jaxpr, members
from jaxcompat._adapters.values.avals import is_reference
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.random_keys import is_key
from jaxcompat._adapters.values.types import JaxprEqn, Literal, Tracer, typeof

_TRUSTED = {"builtins", "jax", "jaxlib", "ml_dtypes", "numpy"}

SameRules = Callable[[Any, Any], bool]
"""Compares the custom derivatives of two equations, which only tracing them can do."""


def same_jaxpr(one: Any, other: Any, same_rules: SameRules) -> bool:
    """Whether they do the same, and will whatever the closures of their callbacks are set to."""
    try:
        return _Comparison(same_rules).values(one, other)
    except (RuntimeError, TypeError, ValueError):
        return False


_with_own_constants: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


def own_constants(jaxpr: ClosedJaxpr, most_bytes: int) -> None:
    """Give a jaxpr that we made copies of its small constants, which no one can edit or delete.

    JAX may read them again at any time, as when it first differentiates the jaxpr. So only such
    copies can stand for another program's equal arrays.
    """
    for eqn in jaxpr.eqns:
        for atom in eqn.invars:
            if type(atom) is Literal and type(atom.val) is np.ndarray and not atom.val.ndim:
                atom.val = atom.val.copy()
    if not isinstance(consts := jaxpr.consts, list):
        return
    for place, const in enumerate(consts):
        if _is_small(const, most_bytes):
            with jax.ensure_compile_time_eval():
                twin = const.copy() if isinstance(const, jax.Array) else copy.deepcopy(const)
            if isinstance(twin, Tracer) or typeof(twin) != typeof(const):
                return
            consts[place] = twin
    _with_own_constants[jaxpr.jaxpr] = most_bytes


def _is_small(const: Any, most_bytes: int) -> bool:
    is_array = hasattr(const, "__array__") and not (
        isinstance(const, Tracer) or _is_reference(const)
    )
    if not is_array or (isinstance(const, jax.Array) and not const.is_fully_addressable):
        return False
    return bool(math.prod(const.shape) * const.dtype.itemsize <= most_bytes)


def look_alike(one: Any, other: Any) -> bool:
    """Whether they have the same equations and constants. Their Python is not compared."""
    texts = {re.sub(r"0x[0-9a-f]+", "", str(jaxpr)) for jaxpr in (one, other)}
    ones, others = constants(one), constants(other)
    pairs = zip(ones, others, strict=False)
    return len(texts) == 1 and len(ones) == len(others) and all(_same_contents(*p) for p in pairs)


def _same_contents(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b) or isinstance(a, Tracer) or _is_reference(a):
        return a is b
    return same_array(a, b)


def constants(jaxpr: ClosedJaxpr) -> list[Any]:
    """The arrays that are built into a jaxpr, at any depth."""
    found = list(jaxpr.consts)
    for eqn in every_equation(jaxpr):
        found += [atom.val for atom in eqn.invars if isinstance(atom, Literal)]
        for member in (m for value in eqn.params.values() for m in members(value)):
            found += closed(member).consts if is_jaxpr(member) else [member]
    return [x for x in found if hasattr(x, "__array__") and hasattr(x, "dtype")]


def outline(jaxpr: ClosedJaxpr) -> Hashable:
    """A key that equal jaxprs share. It records NumPy constants, which may later be edited."""
    on_host = (x for x in constants(jaxpr) if not isinstance(x, (jax.Array, np.generic, type)))
    contents = tuple(hash(np.asarray(x).tobytes()) for x in on_host if not _is_reference(x))
    return tuple(eqn.primitive for eqn in jaxpr.eqns), tuple(jaxpr.in_avals), contents


def _is_reference(x: Any) -> bool:
    return is_reference(getattr(x, "aval", None))


class _Comparison:
    def __init__(self, same_rules: SameRules) -> None:
        self._same_rules = same_rules

    def each(self, ones: Sequence[Any], others: Sequence[Any], by_value: bool = True) -> bool:
        return len(ones) == len(others) and all(
            self.values(a, b, by_value) for a, b in zip(ones, others, strict=True)
        )

    def values(self, a: Any, b: Any, by_value: bool = True) -> bool:
        """Without `by_value` a callback holds them, and equal containers are still two."""
        if a is b:
            return True
        if type(a) is not type(b) or isinstance(a, Tracer) or _is_reference(a):
            return False
        if is_jaxpr(a):
            return self._jaxprs(closed(a), closed(b))
        if isinstance(a, (FunctionType, MethodType, functools.partial)):
            return self._functions(a, b)
        if isinstance(a, (float, complex)):
            return repr(a) == repr(b) and getattr(a, "dtype", None) == getattr(b, "dtype", None)
        if isinstance(a, tuple) or (by_value and isinstance(a, list)):
            return self.each(a, b, by_value)
        if str(type(a).__module__).partition(".")[0] not in _TRUSTED:
            return False  # Two of a user's objects may be equal, and each have a log of its own.
        if not by_value and not isinstance(a, (int, str, bytes, jax.Array)):
            return False
        if isinstance(a, (set, bytearray)):
            return False
        if isinstance(a, dict):
            return a.keys() == b.keys() and self.each([*a.values()], [b[key] for key in a])
        if hasattr(a, "__array__"):
            return not a.shape and not isinstance(a, jax.Array) and same_array(a, b)
        if is_function(a) and dataclasses.is_dataclass(a):  # JAX's wrapper around a callback
            fields = [field.name for field in dataclasses.fields(a)]
            return all(self.values(getattr(a, name), getattr(b, name)) for name in fields)
        return bool(a == b)

    def _functions(self, a: Any, b: Any) -> bool:
        if isinstance(a, MethodType):
            return a.__self__ is b.__self__ and a.__func__ is b.__func__
        if isinstance(a, functools.partial):
            one, other = ([f.func, *f.args, *f.keywords.items()] for f in (a, b))
            return self.each(one, other, by_value=False)
        if a.__code__ is not b.__code__ or a.__globals__ is not b.__globals__:
            return False
        is_jaxs = a.__globals__.get("__name__", "").startswith("jax.")
        if not is_jaxs:
            cells = zip(a.__closure__ or (), b.__closure__ or (), strict=True)
            if any(one is not other for one, other in cells):
                return False
        return self.each(_captured(a), _captured(b), is_jaxs)

    def _jaxprs(self, a: Any, b: Any) -> bool:
        twins: dict[int, Any] = {}

        def define(ones: Sequence[Any], others: Sequence[Any]) -> bool:
            twins.update(zip(map(id, ones), others, strict=False))
            return [var.aval for var in ones] == [var.aval for var in others]

        def atom(one: Any, other: Any) -> bool:
            if isinstance(one, Literal) and isinstance(other, Literal):
                return bool(one.aval == other.aval) and self.values(one.val, other.val)
            return twins.get(id(one)) is other

        def use(ones: Sequence[Any], others: Sequence[Any]) -> bool:
            return len(ones) == len(others) and all(map(atom, ones, others))

        def constant(one: Any, other: Any) -> bool:
            if _is_small(one, min(_with_own_constants.get(j.jaxpr, -1) for j in (a, b))):
                return _same_contents(one, other)
            return self.values(one, other)

        x, y = a.jaxpr, b.jaxpr
        return (
            len(x.eqns) == len(y.eqns)
            and len(a.consts) == len(b.consts)
            and all(map(constant, a.consts, b.consts))
            and define(x.constvars, y.constvars)
            and define(x.invars, y.invars)
            and all(
                use(p.invars, q.invars) and define(p.outvars, q.outvars) and self._equations(p, q)
                for p, q in zip(x.eqns, y.eqns, strict=True)
            )
            and use(x.outvars, y.outvars)
        )

    def _equations(self, a: Any, b: Any) -> bool:
        if a.primitive is not b.primitive or _settings(a) != _settings(b):
            return False
        if rule_kind(a) is None:
            return self.values(dict(a.params), dict(b.params))
        one, other = ({k: v for k, v in e.params.items() if not is_function(v)} for e in (a, b))
        return self.values(one, other) and self._same_rules(a, b)


def _captured(function: FunctionType) -> list[Any]:
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return [*cells, function.__defaults__, *(function.__kwdefaults__ or {}).items()]


def _settings(eqn: JaxprEqn) -> object:
    """What the equation was traced under. Most releases give this record no `==`."""
    context = getattr(eqn, "ctx", None)  # from 0.4.29
    names = getattr(context, "__dict__", None) or getattr(context, "__slots__", ())
    return [getattr(context, name, None) for name in names if not name.startswith("_")]


def same_array(a: Any, b: Any) -> bool:
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    if isinstance(a, jax.Array) and (a.sharding != b.sharding or not a.is_fully_addressable):
        return False
    with jax.ensure_compile_time_eval():
        a, b = (np.asarray(jax.random.key_data(x) if is_key(x) else x) for x in (a, b))
    return bool(a.tobytes() == b.tobytes())
