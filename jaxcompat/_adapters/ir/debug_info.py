"""Tell JAX what is being traced, so that its errors name the user's function and argument."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from jaxcompat._adapters.probe import accepts, find, is_available, require

_PARTIAL_EVAL = "jax._src.interpreters.partial_eval"

_from_arguments = find("jax.api_util.debug_info", "jax._src.api_util.debug_info")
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


def debug_info(
    traced_for: str, fun: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """An opaque description of `fun` called on these arguments, with one name for each leaf."""
    if _from_tree is None:
        return _from_arguments(traced_for, fun, tuple(args), dict(kwargs))
    tree = jax.tree_util.tree_structure((tuple(args), dict(kwargs)))
    return _from_tree(fun, tree, None, True, traced_for)


def renamed(jaxpr: Any, more_inputs: Sequence[str], outputs: int) -> Any:
    """The debug info of `jaxpr` with some more inputs, and this many unnamed outputs."""
    info, inputs = jaxpr.debug_info, len(jaxpr.invars)
    if info is None:
        return None
    names = tuple(info.arg_names or ())
    names = names[len(names) - inputs :] if len(names) >= inputs else ("",) * inputs
    return info._replace(arg_names=(*names, *more_inputs), result_paths=("",) * outputs)
