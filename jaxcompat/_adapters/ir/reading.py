"""Read jaxprs: the kinds of their equations, the jaxprs nested in those, and their literals."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxcompat._adapters.probe import is_available, require, unsupported
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import Jaxpr, JaxprEqn, Literal
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidTypeError

# Interpreters that match names miss a renamed primitive in silence.
TODAYS_NAME = {
    "closed_call": "eval_jaxpr",
    "core_call": "eval_jaxpr",
    "call": "eval_jaxpr",
    "custom_vjp_call_jaxpr": "custom_vjp_call",
    "pjit": "jit",
    "psum2": "psum_invariant",
}

_constvars_to_invars = require(
    "ir.subjaxprs", "jax._src.interpreters.partial_eval.convert_constvars_jaxpr"
)

# Before 0.7.2 `debug.print` is a callback like any other, and only its function tells it apart.
# That function's name outlived the change, so no probe can tell.
_PRINT_IS_CALLBACK = jax_version.release < (0, 7, 2)
if _PRINT_IS_CALLBACK:
    _print = require("ir.kind", "jax._src.debugging._format_print_callback")


def check_eqn(eqn: object) -> None:
    if not isinstance(eqn, JaxprEqn):
        raise InvalidTypeError(
            f"Expected an equation, such as one of jaxpr.eqns, but got a {type(eqn).__name__}."
        )


def is_jaxpr(x: object) -> bool:
    return isinstance(x, Jaxpr) or isinstance(x, ClosedJaxpr)  # noqa: SIM101  (stand-ins refuse)


def closed(jaxpr: ClosedJaxpr) -> ClosedJaxpr:
    """`jaxpr` as a closed one. Constants that have no value become its first inputs."""
    if not is_jaxpr(jaxpr):
        raise InvalidTypeError(
            f"Expected a jaxpr, such as jax.make_jaxpr(f)(x), but got a {type(jaxpr).__name__}."
        )
    if isinstance(jaxpr, ClosedJaxpr):
        if len(jaxpr.consts) == len(jaxpr.jaxpr.constvars):
            return jaxpr
        jaxpr = jaxpr.jaxpr  # 0.11.0 has one class, and still lets constants go without values
    return ClosedJaxpr(_constvars_to_invars(jaxpr) if jaxpr.constvars else jaxpr, ())


def _prints(callback: object) -> bool:
    """Whether this is the callback that `debug.print` wraps itself in."""
    if not is_available(_print):
        raise unsupported("ir.kind of a debug callback")
    if not inspect.isfunction(callback):
        return False
    inner = inspect.getclosurevars(callback).nonlocals.get("callback")
    return isinstance(inner, functools.partial) and inner.func is _print


def kind(eqn: JaxprEqn) -> str:
    """Name an equation's primitive as the newest JAX does, which `primitive.name` does not.

    Args:
        eqn: An equation.

    Returns:
        A name such as `"sin"`, or `"jit"` for what older releases call `pjit`.

    Raises:
        TypeError: If `eqn` is not an equation.

    Examples:
        >>> ir.kind(jax.make_jaxpr(jax.jit(jax.lax.neg))(1.0).eqns[0])
        'jit'
    """
    check_eqn(eqn)
    name = eqn.primitive.name
    if name == "pbroadcast" and "source" not in eqn.params:  # `lax.pbroadcast` is another one
        return "pvary"
    if name == "debug_callback" and _PRINT_IS_CALLBACK and _prints(eqn.params["callback"]):
        return "debug_print"
    return TODAYS_NAME.get(name, name)


def jaxpr_params(eqn: JaxprEqn) -> list[str]:
    """The keys of the parameters that hold jaxprs, in an order that no release changes."""
    check_eqn(eqn)
    return _jaxpr_params(eqn)


def _jaxpr_params(eqn: JaxprEqn) -> list[str]:
    keys = [key for key, value in eqn.params.items() if _holds_jaxpr(value)]
    return sorted(keys, key=lambda key: (key != "cond_jaxpr", key)) if len(keys) > 1 else keys


def _holds_jaxpr(value: object) -> bool:
    """A `jit` has long tuples of shardings and flags, so one member of each class is looked at."""
    if isinstance(value, (tuple, list)):
        return any(map(is_jaxpr, dict(zip(map(type, value), value, strict=True)).values()))
    return is_jaxpr(value)


def members(value: Any) -> Sequence[Any]:
    return value if isinstance(value, (tuple, list)) else (value,)


def subjaxprs(eqn: JaxprEqn) -> tuple[ClosedJaxpr, ...]:
    """Find the jaxprs in one equation's parameters. Unlike JAX's function, it closes them.

    Args:
        eqn: An equation.

    Returns:
        Closed jaxprs, with a loop's condition before its body. Constants that have no value are
        their first inputs.

    Raises:
        TypeError: If `eqn` is not an equation.

    Examples:
        >>> (body,) = ir.subjaxprs(jax.make_jaxpr(jax.jit(jax.lax.neg))(1.0).eqns[0])
        >>> ir.kind(body.eqns[0])
        'neg'
    """
    values = (x for key in jaxpr_params(eqn) for x in members(eqn.params[key]))
    return tuple(closed(x) for x in values if is_jaxpr(x))


def walk(jaxpr: Jaxpr | ClosedJaxpr) -> Iterator[JaxprEqn]:
    """Visit the equations of a jaxpr at every depth.

    Args:
        jaxpr: An open or closed jaxpr.

    Returns:
        An iterator over its equations, each followed by those nested in it.

    Raises:
        TypeError: If `jaxpr` is not a jaxpr.

    Examples:
        >>> [ir.kind(eqn) for eqn in ir.walk(jax.make_jaxpr(jax.jit(jax.lax.neg))(1.0))]
        ['jit', 'neg']
    """
    return nested_equations(closed(jaxpr))


def nested_equations(
    jaxpr: Jaxpr | ClosedJaxpr, enters: Callable[[JaxprEqn, Any], bool] = lambda eqn, body: True
) -> Iterator[JaxprEqn]:
    """Each equation, followed by those of each of its bodies that `enters` accepts."""
    stack = [iter(jaxpr.eqns)]
    while stack:
        for eqn in stack[-1]:
            yield eqn
            if keys := _jaxpr_params(eqn):
                values = (x for key in keys for x in members(eqn.params[key]))
                bodies = [x.eqns for x in values if is_jaxpr(x) and enters(eqn, x)]
                stack.append(itertools.chain(*bodies))
                break
        else:
            stack.pop()


def literal_value(x: object) -> np.ndarray[Any, np.dtype[Any]]:
    """Unwrap a constant, whichever private class this release keeps it in.

    Args:
        x: A `Literal`, or one of a closed jaxpr's constants.

    Returns:
        A plain NumPy array of its dtype.

    Raises:
        TypeError: If `x` has no value, as a variable has not.

    Examples:
        >>> (eqn,) = jax.make_jaxpr(lambda x: jax.lax.mul(x, 2.0))(1.0).eqns
        >>> float(ir.literal_value(eqn.invars[1]))
        2.0
    """
    if isinstance(x, Literal):
        aval: Any = x.aval
        return np.asarray(x.val, aval.dtype)
    value = np.asarray(x, getattr(x, "dtype", None))
    if value.dtype == object:
        raise InvalidTypeError(
            f"literal_value takes a Literal or a constant, but a {type(x).__name__} has no value. "
            "Test an operand with isinstance(x, Literal) first."
        )
    return value
