"""A trace that hands each operation, as an equation, to a function.

Values of the caller's kind travel through the traced code inside tracers, here called boxes. JAX
tells a trace of an operation through one of several `process_…` methods, whose number and
parameters differ by release. Ours reads none of those parameters. It repeats the call on the trace
that builds jaxprs, and passes the jaxpr on.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxcompat._adapters.core.concrete import concrete_or_error, is_concrete
from jaxcompat._adapters.probe import accepts, find, native, optional, require
from jaxcompat._adapters.traces.current_trace import Trace, set_current_trace
from jaxcompat._adapters.traces.running_traces import LINKED
from jaxcompat._adapters.traces.trace_to_jaxpr import describe, trace_to_jaxpr
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import ShapedArray, Tracer, get_aval
from jaxcompat._errors import TraceContextError

Evaluate = Callable[[ClosedJaxpr, list[Any]], list[Any]]
"""From a jaxpr with no inputs, and values for its constants, to its results."""

# The trace that a primitive with these operands would go to. On old releases ours gives another.
_bound_trace = native("core.find_top_trace")

if not LINKED:
    _thread, _new_main, _new_dynamic = (
        require("core.interpret", f"jax._src.core.{name}")
        for name in ["thread_local_state", "new_main", "new_dynamic"]
    )

# From 0.4.36 this setting is `ensure_compile_time_eval`. Before, that passes every trace by.
_folds_constants = find("jax._src.config.eager_constant_folding")

_EmptyStore = find("jax._src.linear_util.StoreException") or Exception

# From 0.7.2 to 0.9.1 the class of a constant array is not derived from NumPy's.
_Constant = optional("core.is_array") or np.ndarray
_PLAIN = (jax.Array, np.ndarray, np.generic, int, float, complex, _Constant)


def is_plain(value: object) -> bool:
    """Whether this is an array or a scalar, and so no value of the caller's kind."""
    return isinstance(value, _PLAIN)


class Interception:
    """One run of one function on boxed values."""

    def __init__(self, evaluate: Evaluate, typeof: Callable[[Any], Any]) -> None:
        self.evaluate, self.typeof = evaluate, typeof
        self.owner: Any = None  # the trace that the boxes name as theirs
        self.outside: Any = None  # makes a context in which operations pass us by

    def call(self, fun: Callable[..., Any], values: Sequence[Any]) -> Any:
        """`fun(*values)`, whose result is a pytree of values."""
        try:
            with self._linked() if LINKED else self._stacked():
                return jax.tree.map(self.unbox, fun(*self.boxes(values)))
        finally:
            self.owner = self.outside = None

    def boxes(self, values: Sequence[Any]) -> list[Any]:
        with self.outside():  # the caller's `typeof` may compute
            avals = [get_aval(x) if is_plain(x) else self.typeof(x) for x in values]
        return [_classes()[1](self.owner, *pair) for pair in zip(avals, values, strict=True)]

    def unbox(self, x: Any) -> Any:
        return x.value if isinstance(x, _classes()[1]) and x._trace is self.owner else x

    def process(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Stage one operation, evaluate its jaxpr, and box the results."""
        if self.owner is None:
            raise TraceContextError(
                "A value was used after the call of core.interpret that it belongs to had ended. "
                "Return it from the function, and do not store it."
            )
        rebuild: list[Callable[[list[Any]], Any]] = []

        def repeat() -> list[Any]:
            trace: Any = _bound_trace(())
            operands = args if LINKED else [_raised(trace, arg) for arg in args]
            out = getattr(trace, method)(*operands, **kwargs)
            if isinstance(out, Tracer) or is_plain(out):
                rebuild.append(lambda results: results[0])
                return [out]
            # `shard_map` gives a container of JAX's own in some releases.
            rebuild.append(list if isinstance(out, (list, tuple)) else out.map(id).update)
            return list(out)

        with self.outside():
            jaxpr = _stage(repeat) if LINKED else self._stage_in_our_place(repeat)
            results = self.evaluate(jaxpr, [*map(self.unbox, jaxpr.consts)])
        if method in ("process_custom_jvp_call", "process_custom_vjp_call"):
            _report_one_run(*args[1:3])
        if _was_folded(jaxpr):
            return rebuild[0](results)
        # Even plain results are boxed: `jit` would cache a way around a trace that gave arrays.
        return rebuild[0](self.boxes(results))

    # From 0.4.36 there is one current trace, which is given every operation.

    @contextlib.contextmanager
    def _linked(self) -> Iterator[None]:
        self.owner = _classes()[0]()
        self.owner.interception = self
        self.owner.parent_trace = _bound_trace(())
        self.outside = functools.partial(set_current_trace, self.owner.parent_trace)
        with set_current_trace(self.owner):  # type: ignore[no-untyped-call]
            yield

    # Before, an operation goes to the highest trace on a stack, among those of its operands and the
    # one marked "dynamic". We take two places: the lower owns the boxes, and the upper is dynamic.

    @contextlib.contextmanager
    def _stacked(self) -> Iterator[None]:
        cls, stack = _classes()[0], _thread.trace_state.trace_stack
        self.outside = functools.partial(_new_dynamic, stack.dynamic.level)
        with _new_main(cls, interception=self) as lower:
            self.owner = lower.with_cur_sublevel()
            del lower  # or `jax.checking_leaks` would find it
            with _new_main(cls, dynamic=True, interception=self):
                yield
            self.owner = None

    def _stage_in_our_place(self, fun: Callable[[], list[Any]]) -> ClosedJaxpr:
        """Stage in the upper place: above the boxes, and below any transform that called us."""
        stack, level = _thread.trace_state.trace_stack.stack, self.owner.level
        # From 0.4.27 JAX takes a trace off the stack while it handles a primitive, so either of our
        # two places may be missing.
        before = stack[level:]

        def below_them() -> list[Any]:
            stack.extend(before[2:])
            try:
                return fun()
            finally:
                del stack[level + 2 :]

        stack[level:] = [self.owner.main]
        try:
            return _stage(below_them)
        finally:
            stack[level:] = before


def _was_folded(jaxpr: ClosedJaxpr) -> bool:
    """Whether JAX computed the operation at once, as it was asked to do with constants."""
    is_asked = _folds_constants is not None and _folds_constants.value
    return is_asked and not jaxpr.eqns and not any(isinstance(x, Tracer) for x in jaxpr.consts)


def _report_one_run(fun: Any, rule: Any) -> None:
    """JAX expects a function or its custom derivative to have run, and never both.

    Staging ran the function. If an outer `grad` has since run the rule, the results are the rule's.
    """

    def is_filled(store: Any) -> bool:
        with contextlib.suppress(_EmptyStore):
            return hasattr(store, "val")  # None has none, and an empty store raises
        return False

    if any(map(is_filled, rule.stores)):
        for store in filter(is_filled, fun.stores):
            store.reset()


def _raised(trace: Any, arg: Any) -> Any:
    """On a stack, a trace expects its list of operands to hold its own tracers."""
    return [*map(trace.full_raise, arg)] if type(arg) is list else arg


@functools.cache
def _description() -> Any:
    return describe("interpret", Interception.process, (), {})


def _stage(fun: Callable[[], list[Any]]) -> ClosedJaxpr:
    return trace_to_jaxpr(fun, [], debug_info=_description())


@functools.cache
def _classes() -> tuple[Any, Any]:
    """Our trace and its tracer. They are made on first use, so that a JAX without bases imports."""
    bases: Any = Trace, Tracer
    takes_aval = accepts(Tracer.__init__, "aval")  # from 0.10.0

    class InterpretingTrace(bases[0]):  # type: ignore[misc]
        def __init__(self, *place: Any, interception: Any = None) -> None:
            super().__init__(*place)
            self.interception = interception

        def __getattribute__(self, name: str) -> Any:
            if name.startswith("process_"):
                return functools.partial(self.interception.process, name)
            return super().__getattribute__(name)

        def full_raise(self, x: Any) -> Any:
            return x

        stage_value = full_raise

    class Box(bases[1]):  # type: ignore[misc]
        __slots__ = ("value",) if takes_aval else ("aval", "value")

        def __init__(self, trace: Any, aval: ShapedArray, value: Any) -> None:
            super().__init__(*((trace, aval) if takes_aval else (trace,)))
            self.aval, self.value = aval, value

        def full_lower(self) -> Any:
            return self

        def to_concrete_value(self) -> Any:
            known = is_plain(self.value) and is_concrete(self.value)
            return concrete_or_error(None, self.value) if known else None

    return InterpretingTrace, Box
