"""Tracing, as a ratio to `jax.make_jaxpr` of the pure twin. No call here finds a cached trace."""

from __future__ import annotations

import itertools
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


def first_calls(x: Any) -> Iterator[Figure]:
    """Each call is to a new function, and has a new number in it if it is to be compiled."""
    numbers = itertools.count()

    def plain() -> Any:
        number = next(numbers)
        return jax.jit(lambda v, x: pure_step(v, x + (x > number + 9)))(arrays(10), x)[1]

    def new_program() -> Any:
        model, number = Model(10), next(numbers)
        return jc.jit(lambda x: model.step(x + (x > number + 9)))(x)

    yield from compare("First call, 10 states", plain, {"jaxcompat": new_program})
    again = {"jaxcompat": lambda: Model(10).jitted_step(x)}
    yield from compare("First call of a second instance, to a first call", plain, again)


def run() -> Iterator[Figure]:
    x = jnp.ones(4)
    yield from first_calls(x)
    for n in (10, 100, 1000):
        values = arrays(n)
        plain = lambda values=values: jax.make_jaxpr(lambda v, x: pure_step(v, x))(values, x)
        case = f"Tracing, {n:,} states"
        yield from compare(case, plain, {"jaxcompat": ours(n, x)}, same=equations)

    thousand, many = ours(1000, x), ours(10_000, x)
    ten_times = lambda: [thousand() for _ in range(10)][-1]
    case = "Tracing 10,000 states, to ten times 1,000"
    inputs_per_state = lambda closed: len(closed.in_avals) % 1000
    yield from compare(case, ten_times, {"jaxcompat": many}, rounds=9, same=inputs_per_state)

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
            same=equations,
        )
