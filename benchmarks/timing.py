"""Time contenders in turn, so that each ratio compares two measurements of the same moment."""

from __future__ import annotations

import gc
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

Call = Callable[[], Any]


class Figure(NamedTuple):
    case: str
    contender: str
    ratio: float
    low: float  # The quartiles, where there are several measurements.
    high: float
    baseline: str  # What the ratio is to, with its own size.


def figure(case: str, contender: str, ratios: Sequence[float], baseline: str) -> Figure:
    low, middle, high = statistics.quantiles(ratios, n=4) if ratios[1:] else [ratios[0]] * 3
    return Figure(case, contender, round(middle, 3), round(low, 3), round(high, 3), baseline)


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def seconds_per_call(call: Call, count: int) -> float:
    if count > 1:  # Whatever ran last has pushed this contender's data out of the caches.
        jax.block_until_ready(call())
    start = time.perf_counter()
    for _ in range(count):
        out = call()
    jax.block_until_ready(out)
    return (time.perf_counter() - start) / count


def compare(
    case: str,
    baseline: Call,
    contenders: Mapping[str, Call],
    *,
    rounds: int = 41,
    sample: float = 0.01,
    same: Callable[[Any], Any] = lambda out: out,
) -> list[Figure]:
    """Each contender's time over the baseline's. Their results must first agree."""
    for _ in range(3):
        expected = jax.tree_util.tree_leaves(same(baseline()))
        for name, call in contenders.items():
            for got, want in zip(jax.tree_util.tree_leaves(same(call())), expected, strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6, err_msg=name)
    counts = {
        call: max(1, int(sample / seconds_per_call(call, 3)))
        for call in (baseline, *contenders.values())
    }
    gc.collect()
    gc.freeze()  # Or a full collection of JAX's own objects lands on one contender at random.
    times: list[float] = []
    ratios: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(rounds):
        for name, call in contenders.items():
            order = (baseline, call) if turn % 2 else (call, baseline)
            taken = {each: seconds_per_call(each, counts[each]) for each in order}
            times.append(taken[baseline])
            ratios[name].append(taken[call] / taken[baseline])
    gc.unfreeze()
    size = duration(statistics.median(times))
    return [figure(case, name, values, size) for name, values in ratios.items()]
