"""Tracing, as a ratio to `jax.make_jaxpr` of the pure twin. No call here finds a cached trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

import jaxcompat as jc
from benchmarks.timing import Call, Figure, compare
from benchmarks.workload import Model, arrays, pure_step


def equations(closed: Any) -> int:
    return sum(1 for _ in jc.ir.walk(closed))


def ours(n: int, x: Any) -> Call:
    model = Model(n)
    return lambda: jc.make_jaxpr(model.step)(x)[0]


def nested(wrap: Callable[..., Any], step: Callable[..., Any]) -> Callable[..., Any]:
    for _ in range(8):
        step = wrap(lambda *args, step=step: step(*args))
    return step


def run() -> Iterator[Figure]:
    x = jnp.ones(4)
    for n in (10, 100, 1000):
        values = arrays(n)
        plain = lambda values=values: jax.make_jaxpr(lambda v, x: pure_step(v, x))(values, x)
        case = f"Tracing, {n:,} states"
        yield from compare(case, plain, {"jaxcompat": ours(n, x)}, 1.25, same=equations)

    thousand, many = ours(1000, x), ours(10_000, x)
    ten_times = lambda: [thousand() for _ in range(10)][-1]
    case = "Tracing 10,000 states, to ten times 1,000"
    inputs_per_state = lambda closed: len(closed.in_avals) % 1000
    yield from compare(case, ten_times, {"jaxcompat": many}, 1.5, rounds=9, same=inputs_per_state)

    values, model = arrays(10), Model(10)
    lanes = jnp.ones((1,) * 8 + (4,))
    nests = {
        "jit": (jax.jit, jc.jit, x),
        "vmap": (lambda f: jax.vmap(f, (None, 0), (None, 0)), jc.vmap, lanes),
    }
    for name, (jax_wrap, our_wrap, arg) in nests.items():
        yield from compare(
            f"Tracing {name} eight deep, 10 states",
            lambda w=jax_wrap, a=arg: jax.make_jaxpr(nested(w, pure_step))(values, a),
            {"jaxcompat": lambda w=our_wrap, a=arg: jc.make_jaxpr(nested(w, model.step))(a)[0]},
            1.5,
            same=equations,
        )
