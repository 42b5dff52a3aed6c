"""Primitives whose first operand is a function, on the releases where they only take a jaxpr."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jaxcompat._adapters.core.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.core.types import Primitive, typeof
from jaxcompat._adapters.ir.wrapped_functions import wrap_init
from jaxcompat._adapters.legacy.stand_ins import refusal
from jaxcompat._adapters.probe import find, require

if TYPE_CHECKING:
    from jax._src.linear_util import WrappedFun

_register_rules = require("CallPrimitive", "jax._src.lax.eval_jaxpr.register_call_primitive_rules")
_as_function = require("CallPrimitive", "jax._src.core.jaxpr_as_fun")
_outside_transforms = require("CallPrimitive", "jax._src.core.trace_state_clean")
_transposes = require("CallPrimitive", "jax._src.interpreters.ad.primitive_transposes")
_call_transpose = find("jax._src.interpreters.ad.call_transpose")


def call_impl(f: WrappedFun, *args: Any, **params: Any) -> Any:
    return f.call_wrapped(*args)  # type: ignore[no-untyped-call]


class CallPrimitive(Primitive):  # type: ignore[misc]
    """`bind(fun, *args)` calls `fun`. Under a transform, `fun` is traced to a jaxpr first."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        _register_rules(self)
        self._call = call_impl
        super().def_impl(self._call_jaxpr)

    def def_impl(self, impl: Callable[..., Any]) -> Callable[..., Any]:
        self._call = impl
        return impl

    def _call_jaxpr(self, *args: Any, call_jaxpr: Any, **params: Any) -> Any:
        return self._call(wrap_init(_as_function(call_jaxpr)), *args, **params)

    def bind(self, *args: Any, **params: Any) -> Any:
        # JAX now uses its own rule, and would pass over any other in silence.
        rule = _transposes.get(self, _call_transpose)
        if getattr(rule, "func", rule) is not _call_transpose:
            raise refusal("A CallPrimitive with a transpose rule of its own", "0.11.0")
        if "call_jaxpr" not in params:
            given = [*params.pop("subfuns", ()), *args]
            fun, operands = given[0], given[1:]
            if _outside_transforms():
                return self._call(fun, *operands, **params)
            closed = trace_to_jaxpr(fun.call_wrapped, [typeof(x) for x in operands])
            # What `fun` closes over may be traced, so it becomes the first operands.
            jaxpr: Any = closed.jaxpr
            inputs = [*jaxpr.constvars, *jaxpr.invars]
            about = jaxpr.debug_info.with_unknown_names()
            opened = jaxpr.replace(constvars=[], consts=[], invars=inputs, debug_info=about)
            args, params = (*closed.consts, *operands), {**params, "call_jaxpr": opened}
        return super().bind(*args, **params)


def call(fun: WrappedFun, *args: Any, **params: Any) -> Any:
    """`call_p` left no mark on any result."""
    return call_impl(fun, *args)
