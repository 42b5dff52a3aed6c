"""Trace a flat function to a closed jaxpr."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from jaxcompat._adapters.core.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.ir import debug_info as _debug
from jaxcompat._adapters.probe import find, require, unsupported
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidValueError

FlatFunction = Callable[..., Sequence[Any]]
AxisNames = Sequence[Mapping[int, Any] | Sequence[Any]]

_PARTIAL_EVAL = "jax._src.interpreters.partial_eval"

_dynamic2 = find(f"{_PARTIAL_EVAL}.trace_to_jaxpr_dynamic2")
_dynamic = find(
    "jax.interpreters.partial_eval.trace_to_jaxpr_dynamic",
    f"{_PARTIAL_EVAL}.trace_to_jaxpr_dynamic",
)
_wrap_init = find("jax._src.linear_util.wrap_init")
_annotate = _dynamic2 and find("jax._src.linear_util.annotate")
_infer_types = _dynamic2 and find(f"{_PARTIAL_EVAL}.infer_lambda_input_type")
_dynamic_shapes = _dynamic2 and require("abstracted_axes", "jax._src.config.dynamic_shapes")

# 0.8.1 still has every name that dynamic shapes need, and fails as soon as they are used.
HAS_ABSTRACTED_AXES = bool(_infer_types and _annotate) and jax_version.release < (0, 8, 1)


def _wrapped(fun: FlatFunction, info: Any) -> tuple[Any, dict[str, Any]]:
    """The function as JAX's tracers take it, and the keywords that go with it."""
    if _debug.RIDES_ON_FUNCTION:
        return _wrap_init(fun, debug_info=info), {}
    return _wrap_init(fun), {"debug_info": info}


def _trace_typed(fun: FlatFunction, in_type: Any, info: Any) -> Any:
    wrapped, keywords = _wrapped(fun, info)
    jaxpr, _, consts = _dynamic2(_annotate(wrapped, in_type), **keywords)
    return ClosedJaxpr(jaxpr, consts)


def _trace_dynamic2(fun: FlatFunction, in_avals: Sequence[Any], info: Any) -> Any:
    return _trace_typed(fun, tuple((aval, True) for aval in in_avals), info)


def _trace_dynamic(fun: FlatFunction, in_avals: Sequence[Any], info: Any) -> Any:
    wrapped, keywords = _wrapped(fun, info)
    jaxpr, _, consts, *_ = _dynamic(wrapped, list(in_avals), **keywords)
    return ClosedJaxpr(jaxpr, consts)


def _trace_public(fun: FlatFunction, in_avals: Sequence[Any], info: Any) -> Any:
    # A new function each time, because `jax.make_jaxpr` may cache on its identity.
    return jax.make_jaxpr(lambda *args: fun(*args))(*in_avals)


if _wrap_init and _debug.AVAILABLE and _dynamic2 and _annotate:
    TRACER, _trace = "trace_to_jaxpr_dynamic2", _trace_dynamic2
elif _wrap_init and _debug.AVAILABLE and _dynamic:
    TRACER, _trace = "trace_to_jaxpr_dynamic", _trace_dynamic
else:
    TRACER, _trace = "make_jaxpr", _trace_public


def describe(
    traced_for: str, fun: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Debug info for `trace_to_jaxpr`, or None if its way of tracing takes none."""
    return None if _trace is _trace_public else _debug.debug_info(traced_for, fun, args, kwargs)


def require_abstracted_axes() -> None:
    if not HAS_ABSTRACTED_AXES:
        raise unsupported("abstracted_axes", "0.8.0 or earlier")


def trace_to_jaxpr(
    fun: FlatFunction,
    in_avals: Sequence[Any],
    *,
    debug_info: Any = None,
    abstracted_axes: AxisNames | None = None,
) -> Any:
    """Trace `fun`, which takes flat arguments and returns a list, to a `ClosedJaxpr`.

    Nothing is cached. `debug_info` describes `fun` itself unless one is given. `abstracted_axes`
    has an `{axis: name}` for each argument, and the named sizes become the first inputs.
    """
    if debug_info is None:
        debug_info = describe("trace_to_jaxpr", fun, in_avals, {})
    if abstracted_axes is None:
        return _trace(fun, in_avals, debug_info)
    require_abstracted_axes()
    if len(abstracted_axes) != len(in_avals):
        raise InvalidValueError(
            f"abstracted_axes has {len(abstracted_axes)} entries for {len(in_avals)} arguments. "
            "Give one for each, and {} where no axis is abstracted."
        )
    in_types = []

    def infer(*args: Any) -> list[Any]:  # JAX infers from values, which only a trace can supply.
        in_types.append(_infer_types(abstracted_axes, args))
        return []

    _trace(infer, in_avals, debug_info)
    with _dynamic_shapes(True):
        return _trace_typed(fun, in_types[0], debug_info)


def trace_closure(fun: Callable[[], Any]) -> tuple[Any, Any]:
    """A jaxpr whose constants are all that `fun` closes over, and the structure of its output.

    On 0.4.27 `jax.make_jaxpr` would make inputs of the tracers, and not say which they were.
    """
    trees = []

    def flat() -> list[Any]:
        leaves, tree = jax.tree_util.tree_flatten(fun())
        trees.append(tree)
        return leaves

    return trace_to_jaxpr(flat, []), trees[0]
