"""The step for dispatch and tracing: n arrays of 4 floats, half of them written."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

import jaxcompat as jc


def arrays(n: int) -> list[Any]:
    return [jnp.full(4, i + 1, jnp.float32) for i in range(n)]


def pure_step(values: list[Any], x: Any) -> tuple[list[Any], Any]:
    half = len(values) // 2
    new = [a + b for a, b in zip(values[:half], values[half:], strict=True)]
    return new, x + new[0].sum()


def boxed_step(boxes: list[Any], x: Any) -> Any:
    """The same, over anything with a `.value`."""
    half = len(boxes) // 2
    for a, b in zip(boxes[:half], boxes[half:], strict=True):
        a.value = new = a.value + b.value
        if a is boxes[0]:
            first = new
    return x + first.sum()


class Model:
    def __init__(self, n: int) -> None:
        self.states = [jc.State(array) for array in arrays(n)]

    def step(self, x: Any) -> Any:
        return boxed_step(self.states, x)

    jitted_step = jc.jit(step)


class Layer:
    """One State, and four plain attributes that a call must check."""

    def __init__(self, array: Any) -> None:
        self.w = jc.State(array)
        self.rate, self.training, self.activation, self.adapter = 0.5, True, jnp.tanh, None

    def __call__(self, x: Any) -> Any:
        self.w.value = self.w.value + x
        y = self.activation(self.w.value) * (self.rate if self.training else 1.0)
        return y if self.adapter is None else self.adapter(y)


def pure_layers(values: list[Any], x: Any) -> tuple[list[Any], Any]:
    new = []
    for value in values:
        new.append(value + x)
        x = jnp.tanh(new[-1]) * 0.5
    return new, x
