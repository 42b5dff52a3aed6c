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

# The primitives that gained each of these parameters, which is None unless it is asked for.
_GAINED = {
    "accuracy": "cbrt cos exp exp2 expm1 log log1p logistic rsqrt sin sqrt tan tanh",
    "out_dtype": "mul",
}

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


def make_optional(parameter: str) -> None:
    """Let its primitives be bound without the parameter, as `without` leaves them."""
    for name in _GAINED[parameter].split():
        primitive = getattr(jax.lax, f"{name}_p")
        primitive.bind = functools.partial(primitive.bind, **{parameter: None})


def without(parameter: str, eqn: Any) -> Any:
    is_plain = eqn.params.keys() == {parameter} and eqn.params[parameter] is None
    is_listed = eqn.primitive.name in _GAINED[parameter].split()
    return eqn.replace(params={}) if is_plain and is_listed else eqn


def square_as_power(eqn: Any) -> Any:
    if eqn.primitive.name != "square":
        return eqn
    return eqn.replace(primitive=jax.lax.integer_pow_p, params={"y": 2})


def rewriting(edit: Callable[[Any], Any], make_jaxpr: Callable[..., Any]) -> Callable[..., Any]:
    """A `make_jaxpr` whose equations have been through `edit`."""

    def making(*args: Any, **kwargs: Any) -> Any:
        trace = make_jaxpr(*args, **kwargs)

        @functools.wraps(trace)
        def traced(*args: Any, **kwargs: Any) -> Any:
            out = trace(*args, **kwargs)
            return (_edited(out[0], edit), out[1]) if isinstance(out, tuple) else _edited(out, edit)

        return traced

    return making


def _edited(closed: Any, edit: Callable[[Any], Any]) -> Any:
    """A jaxpr that changes is copied, since JAX's caches hold the first."""

    def equation(eqn: Any) -> Any:
        if eqn.primitive.name not in ("jit", "pjit"):
            return edit(eqn)
        inner = _edited(eqn.params["jaxpr"], edit)
        is_same = inner is eqn.params["jaxpr"]
        return eqn if is_same else eqn.replace(params={**eqn.params, "jaxpr": inner})

    eqns = list(map(equation, closed.eqns))
    if all(new is old for new, old in zip(eqns, closed.eqns, strict=True)):
        return closed
    if isinstance(closed, Jaxpr):
        return closed.replace(eqns=eqns)  # type: ignore[no-untyped-call]
    return closed.replace(jaxpr=closed.jaxpr.replace(eqns=eqns))
