"""Warm calls, as a ratio to a hand-written `jax.jit` over a flat list."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

import jaxcompat as jc
from benchmarks import peers
from benchmarks.timing import Call, Figure, compare
from benchmarks.workload import Model, arrays, pure_step

TARGETS = {2: 1.3, 100: 1.1, 1000: 1.1}


def by_hand(n: int, x: Any) -> Call:
    values, step, half = arrays(n), jax.jit(pure_step), n // 2

    def call() -> Any:
        values[:half], out = step(values, x)
        return out

    return call


def closure(n: int, x: Any) -> Call:
    step = jc.jit(Model(n).step)
    return lambda: step(x)


def method(n: int, x: Any) -> Call:
    model = Model(n)
    return lambda: model.jitted_step(x)


def argument(n: int, x: Any) -> Call:
    model, step = Model(n), jc.jit(lambda model, x: model.step(x))
    return lambda: step(model, x)


def static_state(n: int, x: Any) -> Call:
    model, training = Model(n), jc.StaticState(True)
    step = jc.jit(lambda x: model.step(x) if training.value else x)
    return lambda: step(x)


def two_signatures(n: int, x: Any, y: Any) -> tuple[Call, Call]:
    values, pure, half = arrays(n), jax.jit(pure_step), n // 2
    step = jc.jit(Model(n).step)

    def hand() -> Any:
        values[:half], _ = pure(values, x)
        values[:half], out = pure(values, y)
        return out

    def ours() -> Any:
        step(x)
        return step(y)

    return hand, ours


def run() -> Iterator[Figure]:
    x = jnp.ones(4)
    for n, target in TARGETS.items():
        others = {name: make(n, x) for name, make in peers.installed().items()}
        contenders = {"jaxcompat": closure(n, x), **others}
        yield from compare(
            f"Warm call, {n:,} states", by_hand(n, x), contenders, target, sample=0.05
        )
    for n, target in ((2, 1.5), (100, 1.1)):
        cases = {
            "A jitted method": (by_hand(n, x), method(n, x)),
            "A model as an argument": (by_hand(n, x), argument(n, x)),
            "Reading a StaticState": (by_hand(n, x), static_state(n, x)),
            "Two signatures in turn": two_signatures(n, x, jnp.ones(5)),
        }
        for case, (hand, ours) in cases.items():
            yield from compare(f"{case}, {n} states", hand, {"jaxcompat": ours}, target)
