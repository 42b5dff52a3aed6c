"""Run equations again, on other operands."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax

from jaxcompat._adapters.ir.reading import check_eqn, closed
from jaxcompat._adapters.ir.source_info import user_context
from jaxcompat._adapters.ir.views import check_operands, params_of
from jaxcompat._adapters.probe import require, unsupported
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import JaxprEqn, jaxpr_as_fun
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError

_current_name_stack = require(
    "ir.bind",
    "jax.extend.source_info_util.current_name_stack",
    "jax._src.source_info_util.current_name_stack",
)

# From 0.4.29 an equation holds the settings that it was traced under, such as how random bits are
# drawn. A later JAX that keeps them elsewhere must not be taken for one that has none.
_HAS_SETTINGS = jax_version.release >= (0, 4, 29)


def _settings(eqn: JaxprEqn) -> Any:
    try:
        return eqn.ctx.manager if _HAS_SETTINGS else contextlib.nullcontext()
    except AttributeError:
        raise unsupported("ir.bind") from None


@contextlib.contextmanager
def as_traced(eqn: JaxprEqn) -> Iterator[None]:
    """Run under the equation's source location, name scopes and settings."""
    names = _current_name_stack() + eqn.source_info.name_stack
    with user_context(eqn.source_info.traceback, name_stack=names), _settings(eqn):
        yield


def bind_params(eqn: JaxprEqn) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Like `Primitive.get_bind_params`, in the one form that JAX had through 0.9.1.

    Args:
        eqn: An equation.

    Returns:
        `(subfuns, params)`, for `eqn.primitive.bind(*subfuns, *operands, **params)`. From 0.9.2
        `subfuns` is empty, because `params` holds the functions.

    Raises:
        TypeError: If `eqn` is not an equation.
    """
    check_eqn(eqn)
    primitive: Any = eqn.primitive
    found = primitive.get_bind_params(eqn.params)
    subfuns, params = found if isinstance(found, tuple) else ((), found)
    return tuple(subfuns), dict(params)


def bind(eqn: JaxprEqn, *args: object) -> list[Any]:
    """Apply an equation to other operands, as `eval_jaxpr` would. Custom derivatives are kept.

    Args:
        eqn: An equation.
        *args: One value for each of `eqn.invars`, literals included.

    Returns:
        One value for each of `eqn.outvars`.

    Raises:
        ValueError: If the number of operands is wrong.

    Examples:
        >>> (eqn,) = jax.make_jaxpr(jax.lax.neg)(1.0).eqns
        >>> float(ir.bind(eqn, 5.0)[0])
        -5.0
    """
    subfuns, params = bind_params(eqn)
    check_operands(eqn, args)
    primitive: Any = eqn.primitive
    with as_traced(eqn):
        out = primitive.bind(*subfuns, *args, **params)
    return list(out) if primitive.multiple_results else [out]


# For each body, a function that scans it. JAX then traces and compiles each scan only once.
_SCANS: weakref.WeakKeyDictionary[Any, Callable[..., list[Any]]] = weakref.WeakKeyDictionary()


def _scan_of(body: Callable[[], Any]) -> Callable[..., list[Any]]:
    def scan(consts: list[Any], carry: list[Any], xs: list[Any], options: Any) -> list[Any]:
        def step(carry: list[Any], x: list[Any]) -> tuple[list[Any], list[Any]]:
            out = jaxpr_as_fun(closed(body()))(*consts, *carry, *x)
            return out[: len(carry)], out[len(carry) :]

        carry, ys = jax.lax.scan(step, carry, xs, *options)
        return [*carry, *ys]

    return jax.jit(scan, static_argnums=3, inline=True)


def bind_scan(
    eqn: JaxprEqn | Mapping[str, Any],
    body: ClosedJaxpr,
    consts: Sequence[object],
    carry: Sequence[object],
    xs: Sequence[object],
) -> list[Any]:
    """Run a scan again with another body, which may take other numbers of operands.

    Args:
        eqn: A scan equation or its parameters. Its length, direction and unrolling are kept.
        body: `body(*consts, *carry, *x)` gives the next carry, then one slice of each output.
        consts: What every step is given.
        carry: The first carry.
        xs: The arrays to scan.

    Returns:
        The last carry, and then the stacked outputs.

    Raises:
        ValueError: If `eqn` is no scan, or `body` takes another number of inputs.
    """
    params = params_of(eqn, "scan", "length")
    wanted, given = len(closed(body).in_avals), len(consts) + len(carry) + len(xs)
    if wanted != given:
        raise InvalidValueError(f"The body takes {wanted} inputs, but the scan has {given}.")
    if body not in _SCANS:
        _SCANS[body] = _scan_of(weakref.ref(body))
    options = params["length"], params["reverse"], params["unroll"]
    return _SCANS[body](list(consts), list(carry), list(xs), options)
