"""The parts of loops, branches and calls, under names that no release changes."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, overload

from jaxcompat._adapters.ir.reading import closed, kind, subjaxprs
from jaxcompat._adapters.probe import unsupported
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import JaxprEqn
from jaxcompat._errors import InvalidValueError

_CALLS = {"custom_jvp_call", "custom_vjp_call", "eval_jaxpr", "jit", "remat2"}


class ScanLayout(NamedTuple):
    """A scan's operands are its constants, then its carry, then the arrays that it scans.

    Attributes:
        num_consts: How many operands are constants.
        num_carry: How many are carried, which is also how many results are.
    """

    num_consts: int
    num_carry: int


class Scan(NamedTuple):
    """`body(*consts, *carry, *x)` gives the next carry, then one slice of each output.

    Attributes:
        body: One step.
        consts: What every step is given.
        carry: The first carry.
        xs: The arrays that are scanned along their first axis.
        length: The number of steps.
        reverse: Whether the steps run from the last slice to the first.
    """

    body: ClosedJaxpr
    consts: list[Any]
    carry: list[Any]
    xs: list[Any]
    length: int
    reverse: bool


class While(NamedTuple):
    """While `cond(*cond_consts, *carry)` holds, the carry becomes `body(*body_consts, *carry)`.

    Attributes:
        cond: The condition. Under `vmap` it may give one answer for each lane.
        body: One step.
        cond_consts: What the condition closes over.
        body_consts: What the step closes over.
        carry: The first carry.
    """

    cond: ClosedJaxpr
    body: ClosedJaxpr
    cond_consts: list[Any]
    body_consts: list[Any]
    carry: list[Any]


class Cond(NamedTuple):
    """The result is `branches[which](*operands)`.

    Attributes:
        branches: For `lax.cond`, the false branch and then the true one.
        which: The index of the branch, an integer.
        operands: What every branch is given.
    """

    branches: tuple[ClosedJaxpr, ...]
    which: Any
    operands: list[Any]


class Call(NamedTuple):
    """The result is `body(*operands)`.

    Attributes:
        body: The function. A custom derivative's rule is no part of it.
        operands: Its arguments, with what it closes over first.
    """

    body: ClosedJaxpr
    operands: list[Any]


View = TypeVar("View", Scan, While, Cond, Call)


def params_of(eqn: JaxprEqn | Mapping[str, Any], wanted: str, key: str) -> Mapping[str, Any]:
    """The parameters of an equation of the `wanted` kind, which alone has a parameter `key`."""
    if isinstance(eqn, Mapping):
        if key not in eqn:
            raise InvalidValueError(f"Expected the parameters of a {wanted}, but got {[*eqn]}.")
        return eqn
    if kind(eqn) != wanted:
        raise InvalidValueError(f"Expected a {wanted} equation, but this is a {kind(eqn)}.")
    return eqn.params


def scan_layout(eqn: JaxprEqn | Mapping[str, Any]) -> ScanLayout:
    """Count a scan's constants and carried values, whichever parameters hold them.

    Args:
        eqn: A scan equation, or its parameters, as a rule or a custom trace is given them.

    Returns:
        The two counts.

    Raises:
        ValueError: If `eqn` is of another kind.

    Examples:
        >>> total = lambda xs: jax.lax.scan(lambda c, x: (c + x, None), jnp.float32(0), xs)[0]
        >>> ir.scan_layout(jax.make_jaxpr(total)(jnp.ones(3)).eqns[-1]).num_carry
        1
    """
    params = params_of(eqn, "scan", "length")
    if "ft_in" in params:  # from 0.11.0
        consts, carry, _ = params["ft_in"].unpack()
        return ScanLayout(len(consts), len(carry))
    if "num_carry" in params:
        return ScanLayout(params["num_consts"], params["num_carry"])
    raise unsupported("ir.scan_layout")


def is_inlined(eqn: JaxprEqn | Mapping[str, Any]) -> bool:
    """Say whether tracing replaces a `jit` by its body. From 0.11.0 `inline` is always truthy.

    Args:
        eqn: A jit equation, or its parameters, as a rule or a custom trace is given them.

    Returns:
        Whether the function was jitted with `inline=True`, or its equivalent.

    Raises:
        ValueError: If `eqn` is of another kind.

    Examples:
        >>> ir.is_inlined(jax.make_jaxpr(jax.jit(jax.lax.neg))(1.0).eqns[0])
        False
    """
    inline = params_of(eqn, "jit", "inline")["inline"]
    if not isinstance(inline, enum.Enum):
        return bool(inline)
    if "JAX_EARLY" not in type(inline).__members__:
        raise unsupported("ir.is_inlined")
    return inline.name == "JAX_EARLY"


def check_operands(eqn: JaxprEqn, args: Sequence[object]) -> None:
    if len(args) != len(eqn.invars):
        raise InvalidValueError(
            f"This {kind(eqn)} equation has {len(eqn.invars)} operands, but got {len(args)}. "
            "Pass one value for each of eqn.invars, literals included."
        )


@overload
def view(
    eqn: JaxprEqn, args: Sequence[object] | None = None, *, expect: None = None
) -> Scan | While | Cond | Call | None: ...
@overload
def view(eqn: JaxprEqn, args: Sequence[object] | None = None, *, expect: type[View]) -> View: ...
def view(
    eqn: JaxprEqn, args: Sequence[object] | None = None, *, expect: type | None = None
) -> Scan | While | Cond | Call | None:
    """Take a loop, a branch or a call apart, without reading parameters that differ by release.

    A call is a `jit`, a checkpoint or a function with a custom derivative.

    Args:
        eqn: An equation.
        args: One value of any kind for each operand. By default, `eqn.invars`.
        expect: `Scan`, `While`, `Cond` or `Call`. The result is then known to be of that class,
            so that `view(eqn, expect=Scan).carry` passes a type checker.

    Returns:
        The bodies, with `args` split by role. None for an equation of any other kind.

    Raises:
        ValueError: If `args` has the wrong length, or the view is not the expected one.

    Examples:
        >>> (eqn,) = jax.make_jaxpr(jax.jit(jax.lax.neg))(1.0).eqns
        >>> len(ir.view(eqn, expect=ir.Call).operands)
        1
    """
    found = _view(kind(eqn), eqn, list(eqn.invars if args is None else args))
    if expect is not None and not isinstance(found, expect):
        raise InvalidValueError(f"Expected a {expect.__name__}, but this is a {kind(eqn)}.")
    return found


def _view(name: str, eqn: JaxprEqn, args: list[Any]) -> Scan | While | Cond | Call | None:
    check_operands(eqn, args)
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
