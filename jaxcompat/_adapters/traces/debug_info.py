"""Tell JAX what is being traced, so that its errors name the user's function and argument."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from jaxcompat._adapters.probe import accepts, is_available, optional, require
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import DebugInfo
from jaxcompat._adapters.versions import jax_version

_PARTIAL_EVAL = "jax._src.interpreters.partial_eval"

_from_arguments = optional("ir.debug_info")
if not accepts(_from_arguments, "fun"):  # Before 0.5.1 the name belongs to another function.
    _from_arguments = None
_from_tree = None
if _from_arguments is None:
    _from_tree = require(
        "debug_info", f"{_PARTIAL_EVAL}.tracing_debug_info", f"{_PARTIAL_EVAL}.debug_info"
    )

# From 0.5.1 debug info rides on the wrapped function. Before, the tracer takes it as an argument.
RIDES_ON_FUNCTION = _from_tree is None
AVAILABLE = is_available(_from_tree)

# From 0.5.1 JAX warns of a function or a jaxpr that has none. No probe can see a warning.
IS_WANTED = jax_version.release >= (0, 5, 1)
# At first there was no way to say that the names are unknown.
_HAS_UNKNOWN_NAMES = is_available(DebugInfo) and hasattr(DebugInfo, "with_unknown_names")


def blank(traced_for: str, name: str, inputs: int = 0, outputs: int = 0) -> Any:
    """Debug info that names a function and none of its inputs or outputs, where JAX wants any."""
    if not IS_WANTED:
        return None
    if _HAS_UNKNOWN_NAMES:
        return DebugInfo(traced_for, name, None, None)
    return DebugInfo(traced_for, name, ("",) * inputs, ("",) * outputs)


def debug_info(
    traced_for: str, fun: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> object:
    """Describe a call, so that JAX's errors name the function and the argument.

    Args:
        traced_for: What is tracing the function, such as `"jit"`.
        fun: The function.
        args: Its positional arguments. Each leaf gets a name.
        kwargs: Its keyword arguments.

    Returns:
        An opaque value, for the `debug_info` parameters of this package.
    """
    if _from_tree is None:
        return _from_arguments(traced_for, fun, tuple(args), dict(kwargs))
    tree = jax.tree_util.tree_structure((tuple(args), dict(kwargs)))
    return _from_tree(fun, tree, None, True, traced_for)


def renamed(jaxpr: ClosedJaxpr, more_inputs: Sequence[str], outputs: int) -> Any:
    """The debug info of `jaxpr` with some more inputs, and this many unnamed outputs."""
    info, inputs = jaxpr.debug_info, len(jaxpr.invars)
    if info is None:
        return None
    names = tuple(info.arg_names or ())
    names = names[len(names) - inputs :] if len(names) >= inputs else ("",) * inputs
    return info._replace(arg_names=(*names, *more_inputs), result_paths=("",) * outputs)
