"""Where a jaxpr still holds Python functions: in callbacks, and in custom derivatives."""

from __future__ import annotations

import weakref
from typing import Any

from jaxcompat._adapters.ir.reading import is_jaxpr, members

_RULE_KINDS = {
    "custom_jvp_call": "jvp",
    "custom_vjp_call": "vjp",
    "custom_vjp_call_jaxpr": "vjp",
}


def rule_kind(eqn: Any) -> str | None:
    """Either "jvp" or "vjp" for a call of a function with a custom derivative, or else None."""
    return _RULE_KINDS.get(eqn.primitive.name)


def rule_is_traced_once(eqn: Any) -> bool:
    """Whether JAX keeps the first trace of this call's rule. Any other may be run again, later."""
    return rule_kind(eqn) == "jvp" and not eqn.params["symbolic_zeros"]


def closed_over(eqn: Any) -> int:
    """How many of such a call's first operands its function closed over."""
    count: int = eqn.params["num_consts"]
    return count


_answers: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()


def wraps_a_function(kind: type) -> bool:
    """Whether objects of this class are functions, or JAX's wrappers around them."""
    if (answer := _answers.get(kind)) is None:
        members = [vars(cls) for cls in kind.__mro__]
        answer = _answers[kind] = any("__call__" in x or "call_wrapped" in x for x in members)
    return answer


def is_function(value: object) -> bool:
    return wraps_a_function(type(value))


def functions_of(eqn: Any) -> list[object]:
    return [x for x in eqn.params.values() if is_function(x) and not is_jaxpr(x)]


def every_equation(closed: Any, *, within_rules: bool = True) -> list[Any]:
    """The equations of a jaxpr and of those nested in it. A shared jaxpr is listed once."""
    jaxprs, seen, eqns = [closed], set(), []
    for jaxpr in jaxprs:
        for eqn in jaxpr.eqns:
            eqns.append(eqn)
            for value in eqn.params.values() if within_rules or not rule_kind(eqn) else ():
                for member in members(value):
                    if is_jaxpr(member) and id(member) not in seen:
                        seen.add(id(member))
                        jaxprs.append(member)
    return eqns


def outermost_rules(closed: Any) -> list[Any]:
    """The calls with a custom derivative that differentiating the jaxpr would meet first."""
    return [eqn for eqn in every_equation(closed, within_rules=False) if rule_kind(eqn)]


def has_effects(closed: Any) -> bool:
    """Older releases count the use of a named axis as an effect, though it changes nothing."""
    return any(type(effect).__name__ != "NamedAxisEffect" for effect in closed.effects)


def calls_python(closed: Any) -> bool:
    """Whether running the jaxpr may call back. A `pure_callback` does so with no effect."""
    return has_effects(closed) or any("callback" in eqn.params for eqn in every_equation(closed))


_without_python: weakref.WeakSet[Any] = weakref.WeakSet()


def python_in(closed: Any) -> tuple[list[object], list[object]]:
    """The functions that JAX may call while it transforms the jaxpr, and while it runs it."""
    rules: list[object] = []
    callbacks: list[object] = []
    jaxprs, seen = [closed], set()
    for jaxpr in jaxprs:
        for eqn in jaxpr.eqns:
            for value in eqn.params.values():
                if is_function(value) and not is_jaxpr(value):
                    (callbacks if "callback" in eqn.params else rules).append(value)
                for member in members(value) if _may_hold_jaxprs(value) else ():
                    if (
                        is_jaxpr(member)
                        and id(member) not in seen
                        and member not in _without_python
                    ):
                        seen.add(id(member))
                        jaxprs.append(member)
    if not (rules or callbacks):
        _without_python.update(jaxprs[1:])
    return rules, callbacks


def _may_hold_jaxprs(value: Any) -> bool:
    """The parameters of a `jit` include long tuples of shardings and flags."""
    return type(value) is not tuple or any(map(is_jaxpr, {type(x): x for x in value}.values()))
