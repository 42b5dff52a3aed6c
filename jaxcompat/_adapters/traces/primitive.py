"""The classes of primitives."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jaxcompat._adapters.probe import find, is_available, native, optional, unavailable, unsupported
from jaxcompat._adapters.traces.running_traces import is_tracing
from jaxcompat._adapters.traces.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.traces.wrapped_functions import wrap_init
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import Tracer, eval_jaxpr, jaxpr_as_fun, typeof

if TYPE_CHECKING:
    from jax._src.core import Primitive as Primitive
else:
    Primitive = native("core.Primitive")


def call_impl(f: Any, *args: Any, **params: Any) -> Any:
    """What a call does outside any transform. `f` is a `WrappedFun`."""
    return f.call_wrapped(*args)


def _rebuilt_call_primitive() -> Any:
    """From 0.11.1 a call is an ordinary primitive, with a jaxpr for a parameter."""
    register = find(
        "jax.extend.core.register_call_primitive_rules",
        "jax._src.lax.eval_jaxpr.register_call_primitive_rules",
    )
    call_p, base = optional("ir.call_p"), Primitive if is_available(Primitive) else None
    transposes = find("jax._src.interpreters.ad.primitive_transposes")
    call_transpose = find("jax._src.interpreters.ad.call_transpose")
    if register is None or base is None or transposes is None:
        return unavailable("core.CallPrimitive")

    class _CallsToo(type):
        def __instancecheck__(cls, instance: object) -> bool:
            jaxs = instance is call_p and cls is CallPrimitive
            return jaxs or super().__instancecheck__(instance)

    class CallPrimitive(base, metaclass=_CallsToo):  # type: ignore[misc, valid-type]
        """A primitive that calls a function. It comes with rules for all of JAX's transforms."""

        def __init__(self, name: str) -> None:
            super().__init__(name)
            register(self, name=name)
            self._call = call_impl
            self._transpose = transposes.get(self)
            super().def_impl(self._call_jaxpr)

        def def_impl(self, impl: Callable[..., Any]) -> Callable[..., Any]:
            self._call = impl
            return impl

        def _call_jaxpr(self, *args: Any, call_jaxpr: ClosedJaxpr, **params: Any) -> Any:
            return self._call(wrap_init(jaxpr_as_fun(call_jaxpr)), *args, **params)

        def bind(self, *args: Any, **params: Any) -> Any:
            # JAX now uses its own rule, and would pass over any other in silence.
            rule = transposes.get(self)
            if rule is not self._transpose and getattr(rule, "func", rule) is not call_transpose:
                raise unsupported(
                    "A CallPrimitive with a transpose rule of its own", "0.11.0 or earlier"
                )
            if "call_jaxpr" in params:
                return super().bind(*args, **params)
            fun, *operands = tuple(params.pop("subfuns", ())) + args
            if not is_tracing():
                return self._call(fun, *operands, **params)
            jaxpr, closure = _closure_converted(fun.call_wrapped, operands)
            return super().bind(*closure, *operands, call_jaxpr=jaxpr, **params)

    return CallPrimitive


def _closure_converted(fun: Callable[..., Any], args: list[Any]) -> tuple[ClosedJaxpr, list[Any]]:
    """A jaxpr of `fun` that takes the values that `fun` closes over, and then `args`."""
    traced = trace_to_jaxpr(fun, [*map(typeof, args)])
    if not any(isinstance(const, Tracer) for const in traced.consts):
        return traced, []
    n, closure = len(traced.consts), list(traced.consts)
    avals = [*map(typeof, closure), *traced.in_avals]
    return trace_to_jaxpr(lambda *xs: eval_jaxpr(traced.jaxpr, xs[:n], *xs[n:]), avals), closure


if TYPE_CHECKING:

    class CallPrimitive(Primitive):
        """A primitive that calls a function: JAX's class, or from 0.11.1 one rebuilt on its rules.

        The rebuilt `bind` takes the function in each way that JAX has had: as a `WrappedFun` before
        the operands, as `subfuns=(fun,)`, or as `call_jaxpr=`. `ir.bind` works on every release.
        Only the rebuilt class comes with rules: give JAX's its implementation and rules yourself.

        Args:
            name: What its equations are called.
        """

        def __init__(self, name: str) -> None: ...

else:
    CallPrimitive = find("jax._src.core.CallPrimitive") or _rebuilt_call_primitive()
