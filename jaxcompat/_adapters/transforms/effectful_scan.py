"""A `lax.scan` that keeps the callbacks in its body."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
from jax.tree_util import tree_map, tree_unflatten

from jaxcompat._adapters.probe import find
from jaxcompat._adapters.traces.trace_to_jaxpr import trace_closure
from jaxcompat._adapters.values.avals import zeros_of
from jaxcompat._adapters.values.types import eval_jaxpr

ScanFunction = Callable[..., tuple[Any, Any]]
"""Takes `(step, init, xs, length)`, and `reverse` and `unroll` by name."""

# Before 0.6.2, when `grad` hoists what does not change out of a scan, it drops every equation whose
# result is unused, and so every callback. This class came with the cure.
KEEPS_EFFECTS = find("jax._src.interpreters.partial_eval.EffectHandle") is not None


def _opaque_scan(step: Callable[..., Any], init: Any, xs: Any, length: int, **how: Any) -> Any:
    """Hoisting does not look into a `cond` whose predicate is carried."""

    def opaque(flagged: Any, x: Any) -> tuple[Any, Any]:
        always, carry = flagged
        closed, tree = trace_closure(lambda: step(carry, x))

        def run() -> Any:
            return tree_unflatten(tree, eval_jaxpr(closed.jaxpr, closed.consts))

        def skip() -> Any:
            return carry, tree_map(zeros_of, tree_unflatten(tree, closed.out_avals)[1])

        carry, y = jax.lax.cond(always, run, skip)
        return (always | always, carry), y

    (_, carry), ys = jax.lax.scan(opaque, (True, init), xs, length, **how)
    return carry, ys


def scan_for(has_effects: bool) -> ScanFunction:
    return _opaque_scan if has_effects and not KEEPS_EFFECTS else jax.lax.scan
