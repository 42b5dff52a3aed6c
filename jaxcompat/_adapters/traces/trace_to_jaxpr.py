"""Trace a flat function to a closed jaxpr."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jax

from jaxcompat._adapters.probe import find, is_available, needs, optional, require, unsupported
from jaxcompat._adapters.traces import debug_info as _debug
from jaxcompat._adapters.traces.wrapped_functions import jax_wrap_init, wrap_init
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import AbstractValue, as_aval
from jaxcompat._adapters.versions import jax_version
from jaxcompat._errors import InvalidTypeError, InvalidValueError

FlatFunction = Callable[..., Sequence[Any]]
AxisNames = Sequence[Mapping[int, Any] | Sequence[Any]]

_PARTIAL_EVAL = "jax._src.interpreters.partial_eval"

_dynamic2 = optional("core.trace_to_jaxpr", "trace_to_jaxpr_dynamic2")
_dynamic = optional("core.trace_to_jaxpr", "trace_to_jaxpr_dynamic")
_annotate = _dynamic2 and find("jax._src.linear_util.annotate")
_infer_types = _dynamic2 and find(f"{_PARTIAL_EVAL}.infer_lambda_input_type")
_dynamic_shapes = _dynamic2 and require("abstracted_axes", "jax._src.config.dynamic_shapes")

# 0.8.1 still has every name that dynamic shapes need, and fails as soon as they are used.
HAS_ABSTRACTED_AXES = bool(_infer_types and _annotate) and jax_version.release < (0, 8, 1)


def _wrapped(fun: FlatFunction, info: Any) -> tuple[Any, dict[str, Any]]:
    """The function as JAX's tracers take it, and the keywords that go with it."""
    keywords = {} if _debug.RIDES_ON_FUNCTION else {"debug_info": info}
    return wrap_init(fun, debug_info=None if keywords else info), keywords


def _trace_typed(fun: FlatFunction, in_type: Any, info: Any) -> ClosedJaxpr:
    wrapped, keywords = _wrapped(fun, info)
    jaxpr, _, consts = _dynamic2(_annotate(wrapped, in_type), **keywords)
    return ClosedJaxpr(jaxpr, consts)


def _trace_dynamic2(fun: FlatFunction, in_avals: Sequence[Any], info: Any) -> ClosedJaxpr:
    return _trace_typed(fun, tuple((aval, True) for aval in in_avals), info)


def _trace_dynamic(fun: FlatFunction, in_avals: Sequence[Any], info: Any) -> ClosedJaxpr:
    wrapped, keywords = _wrapped(fun, info)
    jaxpr, _, consts, *_ = _dynamic(wrapped, list(in_avals), **keywords)
    return ClosedJaxpr(jaxpr, consts)


def _trace_public(fun: FlatFunction, in_avals: Sequence[Any], info: Any) -> ClosedJaxpr:
    # A new function each time, because `jax.make_jaxpr` may cache on its identity.
    closed = jax.make_jaxpr(lambda *args: fun(*args))(*in_avals)
    if len(closed.in_avals) != len(in_avals):  # as on 0.4.27, which makes inputs of outer tracers
        raise unsupported("Tracing a function that closes over a tracer")
    return closed


_CAN_WRAP = is_available(jax_wrap_init) and _debug.AVAILABLE
if _CAN_WRAP and _dynamic2 and _annotate:
    TRACER, _trace = "trace_to_jaxpr_dynamic2", _trace_dynamic2
elif _CAN_WRAP and _dynamic:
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
        raise unsupported("abstracted_axes", needs("abstracted_axes"))


def flat_results(results: Any) -> list[Any]:
    """JAX would iterate over a lone array, and make an output of each of its rows."""
    is_array = hasattr(results, "shape")
    if isinstance(results, Iterable) and not is_array and not isinstance(results, Mapping):
        results = list(results)
        if jax.tree_util.all_leaves(results):
            return list(results)
    raise InvalidTypeError(
        "The traced function must return a flat list of arrays, even of one, but returned "
        f"{jax.tree.structure(results)}. Pass its result through jax.tree.leaves."
    )


def trace_to_jaxpr(
    fun: FlatFunction,
    in_avals: Sequence[AbstractValue | jax.ShapeDtypeStruct],
    *,
    debug_info: object = None,
    abstracted_axes: AxisNames | None = None,
) -> ClosedJaxpr:
    """Trace a flat function. Unlike JAX's `trace_to_jaxpr_dynamic`, it takes a plain function.

    Args:
        fun: Takes one tracer for each of `in_avals`, and returns a list. It runs on every call:
            nothing is cached.
        in_avals: The types of the arguments.
        debug_info: What errors say of the function, from `ir.debug_info`. By default it describes
            `fun` itself.
        abstracted_axes: An `{axis: name}` for each argument. The named sizes become the first
            inputs.

    Returns:
        The closed jaxpr.

    Raises:
        TypeError: If one of `in_avals` is not a type, or `fun` returns no flat list.
        UnsupportedFeatureError: If `abstracted_axes` is given on a JAX after 0.8.0.

    Examples:
        >>> closed = core.trace_to_jaxpr(lambda x: [2 * x], [core.typeof(1.0)])
        >>> float(core.jaxpr_as_fun(closed)(3.0)[0])
        6.0
    """
    in_avals = [as_aval(aval, "trace_to_jaxpr") for aval in in_avals]
    if debug_info is None:
        debug_info = describe("trace_to_jaxpr", fun, in_avals, {})

    def checked(*args: Any) -> list[Any]:
        return flat_results(fun(*args))

    if abstracted_axes is None:
        return _trace(checked, in_avals, debug_info)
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
        return _trace_typed(checked, in_types[0], debug_info)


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
