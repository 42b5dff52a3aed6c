"""JAX's own objects that need no adapter beyond being found. `types` has those that we use."""

from __future__ import annotations

from jaxcompat._adapters.probe import native

AbstractValue = native("core.AbstractValue")
Atom = native("core.Atom")
CallPrimitive = native("core.CallPrimitive")
DebugInfo = native("core.DebugInfo")
DynamicJaxprTracer = native("core.DynamicJaxprTracer")
Effect = native("core.Effect")
Effects = native("core.Effects")
JaxprEqnContext = native("core.JaxprEqnContext")
Trace = native("core.Trace")
TraceTag = native("core.TraceTag")
check_jaxpr = native("core.check_jaxpr")
concrete_or_error = native("core.concrete_or_error")
find_top_trace = native("core.find_top_trace")
jaxpr_as_fun = native("core.jaxpr_as_fun")
mapped_aval = native("core.mapped_aval")
new_jaxpr_eqn = native("core.new_jaxpr_eqn")
no_effects = native("core.no_effects")
set_current_trace = native("core.set_current_trace")
take_current_trace = native("core.take_current_trace")

transformation_with_aux = native("ir.transformation_with_aux")
user_context = native("ir.user_context")
