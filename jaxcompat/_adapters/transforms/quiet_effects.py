"""Run a jaxpr that has debug callbacks on `jax.jit`'s fast path.

JAX dispatches a program with any effect in Python, which takes ten times as long, so that it can
track when the effect has happened. We wait for the results of such a program in any case. So it is
wrapped in a primitive that declares no effect, and that lowers to the same code.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax

from jaxcompat._adapters.probe import find
from jaxcompat._adapters.rules.registration import register_lowering
from jaxcompat._adapters.values.closed_jaxpr import ClosedJaxpr
from jaxcompat._adapters.values.types import Primitive, eval_jaxpr

_lower_fun = find("jax.interpreters.mlir.lower_fun")


def _evaluate(*args: Any, jaxpr: ClosedJaxpr) -> Any:
    return eval_jaxpr(jaxpr.jaxpr, jaxpr.consts, *args)


@functools.cache
def _quiet_call() -> Any:
    primitive = Primitive("quiet_call")
    primitive.multiple_results = True
    primitive.def_impl(_evaluate)
    primitive.def_abstract_eval(lambda *_, jaxpr: jaxpr.out_avals)
    register_lowering(primitive, _lower_fun(_evaluate, multiple_results=True))
    return primitive


def can_call_quietly(jaxpr: ClosedJaxpr, returned: Sequence[Any]) -> bool:
    """`returned` are the types of the results that are kept. One must be there to wait for."""
    only_debugs = {type(effect).__name__ for effect in jaxpr.effects} == {"DebugEffect"}
    has_result = any(aval.size and aval.dtype != jax.dtypes.float0 for aval in returned)
    return only_debugs and has_result and _lower_fun is not None


def call_quietly(jaxpr: ClosedJaxpr, args: Sequence[Any]) -> Any:
    """Apply a closed jaxpr as the whole of a `jit` that is awaited, and that nothing transforms."""
    return _quiet_call().bind(*args, jaxpr=jaxpr)
