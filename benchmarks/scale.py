"""Large models: tracing must grow with their size and no faster, in time and in memory."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp

import jaxcompat as jc
from benchmarks.timing import Call, Figure, compare, figure

# It prints by how much the peak of resident memory grew, over three calls that read each value.
_MEMORY = """
import jax, jax.numpy as jnp, jaxcompat as jc
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
one = jnp.ones(())
jax.jit(lambda x: x + 1)(one), jc.jit(lambda x: x + 2)(one)
{model}
before = peak()
for _ in range(3):
    call()
print(peak() - before)
"""
_PLAIN = "values = [one] * 50_000; f = jax.jit(lambda values: values[-1]); call = lambda: f(values)"
_MODELS = {
    "in a list": "states = [jc.State(one) for _ in range(50_000)]\n"
    "call = jc.jit(lambda: [state.value for state in states][-1])",
    "one in each layer": "Layer = type('Layer', (), {})\n"
    "layers = [Layer() for _ in range(50_000)]\n"
    "for layer in layers: layer.w = jc.State(one)\n"
    "call = jc.jit(lambda: [layer.w.value for layer in layers][-1])",
}


def _peak(model: str) -> int:
    return int(subprocess.check_output([sys.executable, "-c", _MEMORY.format(model=model)]))


def as_arguments(n: int) -> Call:
    states = [jc.State(1.0) for _ in range(n)]
    return lambda: jc.eval_shape(lambda states: states[0].value, states).size


class Layer:
    def __init__(self, parent: list[Layer]) -> None:
        self.w, self.parent = jc.State(jnp.float32(1)), parent

    @jc.jit
    def __call__(self, x: Any) -> Any:
        return self.w.value * x


def with_a_parent(n: int) -> Call:
    layers: list[Layer] = []
    layers += [Layer(layers) for _ in range(n)]
    return lambda: jc.eval_shape(lambda x: [layer(x) for layer in layers][-1], 1.0).size


def run() -> Iterator[Figure]:
    for what, make, n in [
        ("States as arguments", as_arguments, 3000),
        ("jitted layers with a link to their parent", with_a_parent, 40),
    ]:
        small, case = make(n), f"Tracing {10 * n:,} {what}, to ten times {n:,}"
        ten_times = lambda small=small: [small() for _ in range(10)][-1]
        yield from compare(case, ten_times, {"jaxcompat": make(10 * n)}, rounds=5)
    if sys.platform == "linux":
        plain = _peak(_PLAIN)
        for where, model in _MODELS.items():
            case = f"Peak memory of reading 50,000 States, {where}"
            yield figure(case, "jaxcompat", [_peak(model) / plain], f"{plain >> 10} MiB")
