"""JAX's core types, and the state of tracing."""

from jaxcompat._adapters.core.concrete import (
    concrete_or_error,
    ensure_compile_time_eval,
    full_lower,
    is_array,
    is_concrete,
    valid_jaxtype,
)
from jaxcompat._adapters.core.interpret import interpret
from jaxcompat._adapters.ir.building import gensym
from jaxcompat._adapters.rules.registration import unmapped_aval
from jaxcompat._adapters.sharding.shard_map import axis_is_bound
from jaxcompat._adapters.traces.current_trace import (
    Trace,
    TraceTag,
    find_top_trace,
    get_opaque_trace_state,
    has_ended,
    set_current_trace,
    take_current_trace,
    trace_state_clean,
)
from jaxcompat._adapters.traces.extend_axis_env import extend_axis_env
from jaxcompat._adapters.traces.primitive import CallPrimitive, Primitive
from jaxcompat._adapters.traces.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.traces.trace_with_inputs import trace_with_inputs
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import (
    AbstractValue,
    Atom,
    DebugInfo,
    DropVar,
    DynamicJaxprTracer,
    Effect,
    Effects,
    Jaxpr,
    JaxprEqn,
    JaxprEqnContext,
    JaxprTypeError,
    Literal,
    ShapedArray,
    Tracer,
    TypePromotionError,
    Var,
    check_jaxpr,
    eval_jaxpr,
    jaxpr_as_fun,
    mapped_aval,
    new_jaxpr_eqn,
    no_effects,
    typeof,
)

__all__ = [
    "AbstractValue",
    "Atom",
    "CallPrimitive",
    "ClosedJaxpr",
    "DebugInfo",
    "DropVar",
    "DynamicJaxprTracer",
    "Effect",
    "Effects",
    "Jaxpr",
    "JaxprEqn",
    "JaxprEqnContext",
    "JaxprTypeError",
    "Literal",
    "Primitive",
    "ShapedArray",
    "Trace",
    "TraceTag",
    "Tracer",
    "TypePromotionError",
    "Var",
    "axis_is_bound",
    "check_jaxpr",
    "concrete_or_error",
    "ensure_compile_time_eval",
    "eval_jaxpr",
    "extend_axis_env",
    "find_top_trace",
    "full_lower",
    "gensym",
    "get_opaque_trace_state",
    "has_ended",
    "interpret",
    "is_array",
    "is_concrete",
    "jaxpr_as_fun",
    "mapped_aval",
    "new_jaxpr_eqn",
    "no_effects",
    "set_current_trace",
    "take_current_trace",
    "trace_state_clean",
    "trace_to_jaxpr",
    "trace_with_inputs",
    "typeof",
    "unmapped_aval",
    "valid_jaxtype",
]
