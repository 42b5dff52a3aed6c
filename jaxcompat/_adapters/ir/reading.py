"""Read jaxprs and run their equations again."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcompat._adapters.core.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.core.reexports import user_context
from jaxcompat._adapters.core.types import Jaxpr, JaxprEqn, Literal
from jaxcompat._adapters.probe import require
from jaxcompat._errors import InvalidTypeError, InvalidValueError

# Interpreters that match names miss a renamed primitive in silence.
_TODAYS_NAME = {
    "closed_call": "eval_jaxpr",
    "core_call": "eval_jaxpr",
    "call": "eval_jaxpr",
    "custom_vjp_call_jaxpr": "custom_vjp_call",
    "pjit": "jit",
    "psum2": "psum_invariant",
}

_CALLS = {"custom_jvp_call", "custom_vjp_call", "eval_jaxpr", "jit", "remat2"}

_constvars_to_invars = require(
    "ir.subjaxprs", "jax._src.interpreters.partial_eval.convert_constvars_jaxpr"
)
_current_name_stack = require(
    "ir.bind",
    "jax.extend.source_info_util.current_name_stack",
    "jax._src.source_info_util.current_name_stack",
)
# Through 0.9.1 the functions that a primitive is bound with come apart from its parameters.
_SUBFUNS_APART = isinstance(getattr(jax.lax.add_p, "get_bind_params", dict)({}), tuple)


def check_eqn(eqn: Any) -> None:
    if not isinstance(eqn, JaxprEqn):
        raise InvalidTypeError(
            f"Expected an equation, such as one of jaxpr.eqns, but got a {type(eqn).__name__}."
        )


def is_jaxpr(x: Any) -> bool:
    return isinstance(x, Jaxpr) or isinstance(x, ClosedJaxpr)  # noqa: SIM101  (stand-ins refuse)


def closed(jaxpr: Any) -> Any:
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


def _prints(callback: Any) -> bool:
    """Whether this is the callback that `debug.print` wrapped itself in before 0.7.2."""
    if not inspect.isfunction(callback):
        return False
    inner = inspect.getclosurevars(callback).nonlocals.get("callback")
    return getattr(getattr(inner, "func", None), "__name__", None) == "_format_print_callback"


def kind(eqn: Any) -> str:
    """The name of the equation's primitive, as the newest JAX spells it."""
    check_eqn(eqn)
    name: str = eqn.primitive.name
    if name == "pbroadcast" and "source" not in eqn.params:  # `lax.pbroadcast` is another one
        return "pvary"
    if name == "debug_callback" and _prints(eqn.params.get("callback")):
        return "debug_print"
    return _TODAYS_NAME.get(name, name)


def jaxpr_params(eqn: Any) -> list[str]:
    """The keys of the parameters that hold jaxprs, in an order that no release changes."""
    check_eqn(eqn)
    keys = [key for key, value in eqn.params.items() if any(map(is_jaxpr, members(value)))]
    return sorted(keys, key=lambda key: (key != "cond_jaxpr", key))


def members(value: Any) -> Sequence[Any]:
    return value if isinstance(value, (tuple, list)) else (value,)


def subjaxprs(eqn: Any) -> tuple[Any, ...]:
    """The jaxprs in the equation's parameters, all closed. A loop's condition comes first."""
    values = (x for key in jaxpr_params(eqn) for x in members(eqn.params[key]))
    return tuple(closed(x) for x in values if is_jaxpr(x))


def walk(jaxpr: Any) -> Iterator[Any]:
    """Every equation of an open or closed jaxpr, each followed by those nested in it."""
    return _walk(closed(jaxpr))


def _walk(jaxpr: Any) -> Iterator[Any]:
    for eqn in jaxpr.jaxpr.eqns:
        yield eqn
        for body in subjaxprs(eqn):
            yield from _walk(body)


class ScanLayout(NamedTuple):
    """A scan's operands are its constants, then its carry, then the arrays that it scans."""

    num_consts: int
    num_carry: int


def scan_layout(eqn: Any) -> ScanLayout:
    """How many constants and carried values a scan equation has."""
    if kind(eqn) != "scan":
        raise InvalidValueError(f"scan_layout takes a scan equation, but this is a {kind(eqn)}.")
    if "ft_in" not in eqn.params:  # before 0.11.0
        return ScanLayout(eqn.params["num_consts"], eqn.params["num_carry"])
    consts, carry, _ = eqn.params["ft_in"].update(eqn.invars).unpack()
    return ScanLayout(len(list(consts)), len(list(carry)))


class Scan(NamedTuple):
    """`body(*consts, *carry, *x)` gives the next carry, then one slice of each output."""

    body: Any
    consts: list[Any]
    carry: list[Any]
    xs: list[Any]
    length: int
    reverse: bool


class While(NamedTuple):
    """While `cond(*cond_consts, *carry)` holds, the carry becomes `body(*body_consts, *carry)`."""

    cond: Any
    body: Any
    cond_consts: list[Any]
    body_consts: list[Any]
    carry: list[Any]


class Cond(NamedTuple):
    """The result is `branches[which](*operands)`."""

    branches: tuple[Any, ...]
    which: Any
    operands: list[Any]


class Call(NamedTuple):
    """The result is `body(*operands)`."""

    body: Any
    operands: list[Any]


def _check_operands(eqn: Any, args: Sequence[Any]) -> None:
    if len(args) != len(eqn.invars):
        raise InvalidValueError(
            f"This {kind(eqn)} equation has {len(eqn.invars)} operands, but got {len(args)}. "
            "Pass one value for each of eqn.invars, literals included."
        )


def view(eqn: Any, args: Sequence[Any] | None = None) -> Scan | While | Cond | Call | None:
    """The bodies of a loop, branch or call, with `args` (by default `eqn.invars`) split by role.

    A call is a jit, a checkpoint or a function with a custom derivative. Others give None.
    """
    name = kind(eqn)
    args = list(eqn.invars if args is None else args)
    _check_operands(eqn, args)
    params = eqn.params
    if name == "scan":
        i, n = scan_layout(eqn)
        groups = args[:i], args[i : i + n], args[i + n :]
        return Scan(closed(params["jaxpr"]), *groups, params["length"], params["reverse"])
    if name == "while":
        i, n = params["cond_nconsts"], params["body_nconsts"]
        cond, body = subjaxprs(eqn)
        return While(cond, body, args[:i], args[i : i + n], args[i + n :])
    if name == "cond":
        return Cond(subjaxprs(eqn), args[0], args[1:])
    if name in _CALLS:
        (body,) = subjaxprs(eqn)
        return Call(body, args)
    return None


def bind(eqn: Any, *args: Any) -> list[Any]:
    """Apply the equation to other operands, and give a list. Custom derivatives are kept."""
    check_eqn(eqn)
    _check_operands(eqn, args)
    primitive, source = eqn.primitive, eqn.source_info
    if _SUBFUNS_APART:
        subfuns, params = primitive.get_bind_params(eqn.params)
    else:
        subfuns, params = (), primitive.get_bind_params(eqn.params)
    # The settings that the equation was traced under, such as how random bits are drawn.
    settings = getattr(getattr(eqn, "ctx", None), "manager", contextlib.nullcontext())
    names = _current_name_stack() + source.name_stack
    with user_context(source.traceback, name_stack=names), settings:
        out = primitive.bind(*subfuns, *args, **params)
    return list(out) if primitive.multiple_results else [out]


def literal_value(x: Any) -> np.ndarray[Any, Any]:
    """A `Literal`, or one of a closed jaxpr's constants, as a plain NumPy array of its dtype."""
    if isinstance(x, Literal):
        return np.asarray(x.val, x.aval.dtype)
    value = np.asarray(x, getattr(x, "dtype", None))
    if value.dtype == object:
        raise InvalidTypeError(
            f"literal_value takes a Literal or a constant, but a {type(x).__name__} has no value. "
            "Test an operand with isinstance(x, Literal) first."
        )
    return value
