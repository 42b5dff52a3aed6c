"""The cost of importing, and memory over a long run."""

from __future__ import annotations

import gc
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import jax.numpy as jnp

import jaxcompat as jc
from benchmarks.timing import Figure, duration, figure
from benchmarks.workload import Model

_IMPORT = """
import time
start = time.perf_counter()
import jax
middle = time.perf_counter()
import jaxcompat
print(middle - start, time.perf_counter() - start)
"""


def _import() -> Figure:
    runs = [subprocess.check_output([sys.executable, "-c", _IMPORT]).split() for _ in range(22)]
    pairs = [(float(alone), float(both)) for alone, both in runs[1:]]  # The first writes bytecode.
    size = duration(statistics.median(alone for alone, _ in pairs))
    return figure("Import, to jax alone", "jaxcompat", [b / a for a, b in pairs], size)


def _resident() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _growth(case: str, action: Callable[[], object], count: int) -> Figure:
    """Resident memory after `count` actions, to that before them. Caches fill beforehand."""
    for _ in range(count // 2):
        action()
    before = _resident()
    for _ in range(count):
        action()
    return figure(case, "jaxcompat", [_resident() / before], f"{before >> 20} MiB resident")


def run() -> Iterator[Figure]:
    yield _import()
    if sys.platform == "linux":
        x, model = jnp.ones(4), Model(10)

        def build_and_drop() -> None:
            # Its 1 MiB would soon show, were it kept.
            model = Model(2)
            model.states[1] = jc.State(jnp.ones((1 << 16, 4)))
            model.jitted_step(x).block_until_ready()

        yield _growth("Memory after 100,000 calls", lambda: model.jitted_step(x), 100_000)
        yield _growth("Memory after 1,000 models", build_and_drop, 1000)
