"""JAX's core types, and the state of tracing."""

from jaxcompat._adapters.core.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.core.current_trace import (
    Trace,
    TraceTag,
    find_top_trace,
    get_opaque_trace_state,
    set_current_trace,
    take_current_trace,
    trace_state_clean,
)
from jaxcompat._adapters.core.extend_axis_env import extend_axis_env
from jaxcompat._adapters.core.primitive import CallPrimitive, Primitive
from jaxcompat._adapters.core.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.core.types import (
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
    Literal,
    ShapedArray,
    Tracer,
    Var,
    check_jaxpr,
    eval_jaxpr,
    jaxpr_as_fun,
    mapped_aval,
    new_jaxpr_eqn,
    no_effects,
    typeof,
)
from jaxcompat._adapters.core.values import concrete_or_error
from jaxcompat._adapters.ir.building import gensym
from jaxcompat._adapters.rules.registration import unmapped_aval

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
    "Literal",
    "Primitive",
    "ShapedArray",
    "Trace",
    "TraceTag",
    "Tracer",
    "Var",
    "check_jaxpr",
    "concrete_or_error",
    "eval_jaxpr",
    "extend_axis_env",
    "find_top_trace",
    "gensym",
    "get_opaque_trace_state",
    "jaxpr_as_fun",
    "mapped_aval",
    "new_jaxpr_eqn",
    "no_effects",
    "set_current_trace",
    "take_current_trace",
    "trace_state_clean",
    "trace_to_jaxpr",
    "typeof",
    "unmapped_aval",
]
