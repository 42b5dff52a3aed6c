"""Keep a check from failing in a lane of a `vmap` that never reached it.

Under `vmap`, JAX runs each branch, and each step of a while loop, in every lane, and then throws
away what the idle lanes found. A check cannot be thrown away. So where there is one, idle lanes
repeat the work of an active lane, and a branch that no lane takes is skipped.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
from jax.tree_util import tree_unflatten

from jaxcompat._adapters.traces.trace_to_jaxpr import trace_closure
from jaxcompat._adapters.transforms.active_lanes import fill_idle_lanes, first_lane
from jaxcompat._adapters.values.avals import zeros_of
from jaxcompat._adapters.values.types import eval_jaxpr


def in_active_lanes(active: Any, fun: Callable[..., Any], *args: Any) -> Any:
    """`fun(*args)` in the lanes where `active` holds, and something of that type in the others."""
    closed, tree = trace_closure(lambda: fun(*args))
    consts = list(closed.consts)
    arrays = [i for i, const in enumerate(consts) if isinstance(const, jax.Array)]
    for i, const in zip(arrays, fill_idle_lanes(active, [consts[i] for i in arrays]), strict=True):
        consts[i] = const
    results = jax.lax.cond(
        first_lane(active)[0],
        lambda: eval_jaxpr(closed.jaxpr, consts),
        lambda: list(map(zeros_of, closed.out_avals)),
    )
    return tree_unflatten(tree, results)
