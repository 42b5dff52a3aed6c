"""The classes of primitives."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jaxcompat._adapters.core.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.core.trace_to_jaxpr import trace_to_jaxpr
from jaxcompat._adapters.core.types import Tracer, eval_jaxpr, jaxpr_as_fun, typeof
from jaxcompat._adapters.ir.wrapped_functions import wrap_init
from jaxcompat._adapters.probe import find, is_available, native, optional, unavailable

if TYPE_CHECKING:
    from jax._src.core import Primitive as Primitive
else:
    Primitive = native("core.Primitive")


def _rebuilt_call_primitive() -> Any:
    """From 0.11.1 a call is an ordinary primitive, with a jaxpr for a parameter."""
    register = find(
        "jax.extend.core.register_call_primitive_rules",
        "jax._src.lax.eval_jaxpr.register_call_primitive_rules",
    )
    call_p, base = optional("ir.call_p"), Primitive if is_available(Primitive) else None
    if register is None or base is None:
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
            self._registered = True

        def def_impl(self, impl: Callable[..., Any]) -> Callable[..., Any]:
            def of_jaxpr(*args: Any, call_jaxpr: ClosedJaxpr, **params: Any) -> Any:
                return impl(wrap_init(jaxpr_as_fun(call_jaxpr)), *args, **params)

            super().def_impl(of_jaxpr if "_registered" in vars(self) else impl)
            return impl

        def bind(self, *args: Any, **params: Any) -> Any:
            if "call_jaxpr" in params:
                return super().bind(*args, **params)
            fun, *operands = tuple(params.pop("subfuns", ())) + args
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
