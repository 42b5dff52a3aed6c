"""The warm call in other libraries, each in the fastest way that its documentation gives."""

from __future__ import annotations

import functools
import importlib.metadata
import importlib.util
from collections.abc import Callable
from typing import Any

from benchmarks.timing import Call
from benchmarks.workload import arrays, boxed_step, pure_step


def _nnx_step(variables: list[Any], x: Any) -> Any:
    half = len(variables) // 2
    for a, b in zip(variables[:half], variables[half:], strict=True):
        a.set_value(a.get_value() + b.get_value())
    return x + variables[0].get_value().sum()


def nnx_jit(n: int, x: Any) -> Call:
    from flax import nnx

    variables, step = list(map(nnx.Variable, arrays(n))), nnx.jit(_nnx_step, graph=False)
    return lambda: step(variables, x)


def nnx_jit_partial(n: int, x: Any) -> Call:
    from flax import nnx

    step = nnx.jit_partial(_nnx_step, list(map(nnx.Variable, arrays(n))), graph=False)
    return lambda: step(x)


def brainstate_jit(n: int, x: Any) -> Call:
    import brainstate

    states = list(map(brainstate.State, arrays(n)))
    step = brainstate.transform.jit(lambda x: boxed_step(states, x))
    return lambda: step(x)


def equinox_filter_jit(n: int, x: Any, is_checked: bool = False) -> Call:
    import equinox

    def checked_step(values: list[Any], x: Any) -> Any:
        return pure_step(values, equinox.error_if(x, x < 0, "x is negative"))

    values, half = arrays(n), n // 2
    step = equinox.filter_jit(checked_step if is_checked else pure_step)

    def call() -> Any:
        values[:half], out = step(values, x)
        return out

    return call


WARM = [
    ("flax", "nnx.jit", nnx_jit),
    ("flax", "nnx.jit_partial", nnx_jit_partial),
    ("brainstate", "jit", brainstate_jit),
    ("equinox", "filter_jit", equinox_filter_jit),
]
CHECKED = [("equinox", "error_if", functools.partial(equinox_filter_jit, is_checked=True))]


def installed(peers: list[Any]) -> dict[str, Callable[[int, Any], Call]]:
    return {
        f"{package} {importlib.metadata.version(package)} {function}": make
        for package, function, make in peers
        if importlib.util.find_spec(package)
    }
