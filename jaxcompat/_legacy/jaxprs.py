"""Jaxprs as old interpreters expect them."""

from __future__ import annotations

import copy
import functools
import weakref
from collections.abc import Callable
from typing import Any

import jax

from jaxcompat._adapters.values.types import Jaxpr
from jaxcompat._legacy import callers

_WITH_ACCURACY = "cbrt cos exp exp2 expm1 log log1p logistic rsqrt sin sqrt tan tanh"

# For each jaxpr whose `.jaxpr` was read, the copy that counts as open.
_twins: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
_open: weakref.WeakSet[Any] = weakref.WeakSet()


def open_on_request() -> None:
    """`j.jaxpr` is `j` today. Give old code a copy, which `closed_class` tells from the first."""

    def jaxpr(closed: Any) -> Any:
        if closed in _open or not callers.is_user():
            return closed
        if closed not in _twins:
            _open.add(_twins.setdefault(closed, copy.copy(closed)))
        return _twins[closed]

    Jaxpr.jaxpr = property(jaxpr)  # type: ignore[attr-defined, assignment, method-assign, unused-ignore]


class _Closed(type):
    """Passes for `Jaxpr`, except that what `.jaxpr` gave is no instance."""

    def __instancecheck__(cls, value: object) -> bool:
        if not isinstance(value, Jaxpr):
            return False
        callers.note("closed jaxprs")
        return value not in _open

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, Jaxpr)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return Jaxpr(*args, **kwargs)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is Jaxpr

    def __hash__(cls) -> int:
        return hash(Jaxpr)


closed_class = _Closed("ClosedJaxpr", (), {})


def accuracy_by_default() -> None:
    """Let these primitives be bound without the parameter, as `without_accuracy` leaves them."""
    for name in _WITH_ACCURACY.split():
        primitive = getattr(jax.lax, f"{name}_p")
        primitive.bind = functools.partial(primitive.bind, accuracy=None)


def without_accuracy(make_jaxpr: Callable[..., Any]) -> Callable[..., Any]:
    """A `make_jaxpr` whose equations lack that parameter, unless it was set."""

    def making(*args: Any, **kwargs: Any) -> Any:
        trace = make_jaxpr(*args, **kwargs)

        @functools.wraps(trace)
        def traced(*args: Any, **kwargs: Any) -> Any:
            out = trace(*args, **kwargs)
            return (_stripped(out[0]), out[1]) if isinstance(out, tuple) else _stripped(out)

        return traced

    return making


def _stripped(closed: Any) -> Any:
    """A jaxpr that changes is copied, since JAX's caches hold the first."""

    def equation(eqn: Any) -> Any:
        if eqn.primitive.name in ("jit", "pjit"):
            inner = _stripped(eqn.params["jaxpr"])
            is_same = inner is eqn.params["jaxpr"]
            return eqn if is_same else eqn.replace(params={**eqn.params, "jaxpr": inner})
        is_plain = eqn.params.keys() == {"accuracy"} and eqn.params["accuracy"] is None
        is_listed = eqn.primitive.name in _WITH_ACCURACY.split()
        return eqn.replace(params={}) if is_plain and is_listed else eqn

    eqns = list(map(equation, closed.eqns))
    if all(new is old for new, old in zip(eqns, closed.eqns, strict=True)):
        return closed
    if isinstance(closed, Jaxpr):
        return closed.replace(eqns=eqns)  # type: ignore[no-untyped-call]
    return closed.replace(jaxpr=closed.jaxpr.replace(eqns=eqns))
