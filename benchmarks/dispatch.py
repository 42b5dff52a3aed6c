"""Warm calls, as a ratio to a hand-written `jax.jit` over a flat list."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

import jaxcompat as jc
from benchmarks import peers
from benchmarks.timing import Call, Figure, compare
from benchmarks.workload import Layer, Model, arrays, boxed_step, pure_layers, pure_step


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


def layer_objects(n: int, x: Any) -> tuple[Call, Call]:
    values, pure, layers = arrays(n), jax.jit(pure_layers), list(map(Layer, arrays(n)))

    def hand() -> Any:
        values[:], out = pure(values, x)
        return out

    @jc.jit
    def step(x: Any) -> Any:
        for layer in layers:
            x = layer(x)
        return x

    return hand, lambda: step(x)


def new_instances(n: int, x: Any) -> tuple[Call, Call]:
    """Each call is given a model that was made for it, as a server makes a cache."""
    values, pure, step = arrays(n), jax.jit(pure_step), jc.jit(lambda model, x: model.step(x))

    def ours() -> Any:
        model = Model(0)
        model.states = list(map(jc.State, values))
        return step(model, x)

    return lambda: pure(values, x)[1], ours


def static_argument(n: int, x: Any) -> Call:
    class Vocabulary:
        __eq__, __hash__ = lambda self, other: type(other) is type(self), lambda self: 0

    model, vocabulary = Model(n), Vocabulary()
    vocabulary.words = list(map(str, range(100_000)))
    step = jc.jit(lambda vocabulary, x: model.step(x), static_argnums=0)
    return lambda: step(vocabulary, x)


def list_of_states(n: int, x: Any) -> Call:
    states, step = Model(n).states, jc.jit(boxed_step)
    return lambda: step(states, x)


def dict_of_states(n: int, x: Any) -> Call:
    states = {f"layer_{i:04}": state for i, state in enumerate(Model(n).states)}
    step = jc.jit(lambda states, x: boxed_step(list(states.values()), x))
    return lambda: step(states, x)


def model_in_pytree(n: int, x: Any) -> Call:
    model, step = Model(n), jc.jit(lambda parts: parts["model"].step(parts["x"]))
    return lambda: step({"model": model, "x": x})


def donating(n: int, x: Any) -> Call:
    step = jc.jit(Model(n).step, donate_states=True)
    return lambda: step(x)


def tracked(n: int, x: Any) -> Call:
    """The block is entered for each call, which is the dearest way."""
    step = closure(n, x)

    def call() -> Any:
        with jc.track_states():
            return step()

    return call


def checked(n: int, x: Any) -> Call:
    model = Model(n)

    @jc.jit
    def step(x: Any) -> Any:
        jc.jit_error_if(x < 0, "x is negative")
        return model.step(x)

    return lambda: step(x)


KINDS = {
    "A jitted method": method,
    "A model as an argument": argument,
    "A list of States as an argument": list_of_states,
    "A dict of States as an argument": dict_of_states,
    "A model inside a pytree": model_in_pytree,
    "Reading a StaticState": static_state,
    "A static argument that holds 100,000 words": static_argument,
    "With donate_states": donating,
    "Under track_states": tracked,
}


def run() -> Iterator[Figure]:
    x = jnp.ones(4)
    for n in (2, 100, 1000):
        others = {name: make(n, x) for name, make in peers.installed(peers.WARM).items()}
        contenders = {"jaxcompat": closure(n, x), **others}
        yield from compare(f"Warm call, {n:,} states", by_hand(n, x), contenders, sample=0.05)
    for n in (2, 100):
        cases = {case: (by_hand(n, x), make(n, x)) for case, make in KINDS.items()}
        cases["Two signatures in turn"] = two_signatures(n, x, jnp.ones(5))
        cases["A new model for each call, its making included"] = new_instances(n, x)
        for case, (hand, ours) in cases.items():
            yield from compare(f"{case}, {n} states", hand, {"jaxcompat": ours})
    hand, ours = layer_objects(50, x)
    yield from compare("50 layers with four plain attributes each", hand, {"jaxcompat": ours})
    others = {name: make(2, x) for name, make in peers.installed(peers.CHECKED).items()}
    yield from compare(
        "With a check, 2 states", by_hand(2, x), {"jaxcompat": checked(2, x), **others}
    )
