"""Where a jaxpr still holds Python functions: in callbacks, and in custom derivatives."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

from jaxcompat._adapters.ir.reading import is_jaxpr, nested_equations
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import JaxprEqn

_RULE_KINDS = {
    "custom_jvp_call": "jvp",
    "custom_vjp_call": "vjp",
    "custom_vjp_call_jaxpr": "vjp",
}


def rule_kind(eqn: JaxprEqn) -> str | None:
    """Either "jvp" or "vjp" for a call of a function with a custom derivative, or else None."""
    return _RULE_KINDS.get(eqn.primitive.name)


def rule_is_traced_once(eqn: JaxprEqn) -> bool:
    """Whether JAX keeps the first trace of this call's rule. Any other may be run again, later."""
    return rule_kind(eqn) == "jvp" and not eqn.params["symbolic_zeros"]


def closed_over(eqn: JaxprEqn) -> int:
    """How many of such a call's first operands its function closed over."""
    count: int = eqn.params["num_consts"]
    return count


_answers: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()


def wraps_a_function(kind: type) -> bool:
    """Whether objects of this class are functions, or JAX's wrappers around them."""
    if (answer := _answers.get(kind)) is None:
        members = [vars(cls) for cls in kind.__mro__]
        is_callable = any("__call__" in x or "call_wrapped" in x for x in members)
        # A mesh, which each jit equation has, is callable only so that it can be a decorator.
        answer = _answers[kind] = is_callable and not issubclass(kind, contextlib.ContextDecorator)
    return answer


def is_function(value: object) -> bool:
    return wraps_a_function(type(value))


def functions_of(eqn: JaxprEqn) -> list[object]:
    return [x for x in eqn.params.values() if is_function(x) and not is_jaxpr(x)]


def every_equation(closed: ClosedJaxpr, *, within_rules: bool = True) -> list[Any]:
    """The equations of a jaxpr and of those nested in it. A shared jaxpr is listed once."""
    seen: set[int] = set()

    def enters(eqn: JaxprEqn, body: ClosedJaxpr) -> bool:
        if id(body) in seen or (rule_kind(eqn) and not within_rules):
            return False
        seen.add(id(body))
        return True

    return list(nested_equations(closed, enters))


def outermost_rules(closed: ClosedJaxpr) -> list[Any]:
    """The calls with a custom derivative that differentiating the jaxpr would meet first."""
    return [eqn for eqn in every_equation(closed, within_rules=False) if rule_kind(eqn)]


def has_effects(closed: ClosedJaxpr) -> bool:
    """Older releases count the use of a named axis as an effect, though it changes nothing."""
    return any(type(effect).__name__ != "NamedAxisEffect" for effect in closed.effects)


def calls_python(closed: ClosedJaxpr) -> bool:
    """Whether running the jaxpr may call back. A `pure_callback` does so with no effect."""
    return has_effects(closed) or any("callback" in eqn.params for eqn in every_equation(closed))


_without_python: weakref.WeakSet[Any] = weakref.WeakSet()


def python_in(closed: ClosedJaxpr) -> tuple[list[object], list[object]]:
    """The functions that JAX may call while it transforms the jaxpr, and while it runs it."""
    rules: list[object] = []
    callbacks: list[object] = []
    seen: dict[int, ClosedJaxpr] = {}

    def enters(eqn: JaxprEqn, body: ClosedJaxpr) -> bool:
        is_new = id(body) not in seen and body not in _without_python
        seen[id(body)] = body
        return is_new

    for eqn in nested_equations(closed, enters):
        (callbacks if "callback" in eqn.params else rules).extend(functions_of(eqn))
    if not (rules or callbacks):
        _without_python.update(seen.values())
    return rules, callbacks
