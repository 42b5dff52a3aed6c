"""Run equations again, on other operands."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from jaxcompat._adapters.core.types import JaxprEqn
from jaxcompat._adapters.ir.reading import check_eqn
from jaxcompat._adapters.ir.source_info import user_context
from jaxcompat._adapters.ir.views import check_operands
from jaxcompat._adapters.probe import require, unsupported
from jaxcompat._adapters.versions import jax_version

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
    """
    subfuns, params = bind_params(eqn)
    check_operands(eqn, args)
    primitive: Any = eqn.primitive
    with as_traced(eqn):
        out = primitive.bind(*subfuns, *args, **params)
    return list(out) if primitive.multiple_results else [out]
