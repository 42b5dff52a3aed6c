"""`python -m benchmarks [GROUP...]`. It rewrites their results, and the docs."""

import json
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

import jax

import jaxcompat as jc
from benchmarks import compiled, dispatch, footprint, page, scale, tracing

GROUPS = {
    "dispatch": dispatch,
    "tracing": tracing,
    "scale": scale,
    "compiled": compiled,
    "footprint": footprint,
}


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}"
    backend = jax.default_backend()
    return processor if backend == "cpu" else f"{jax.devices()[0].device_kind}, {processor}"


def main(names: list[str]) -> None:
    if unknown := set(names) - set(GROUPS):
        sys.exit(f"No such group: {', '.join(unknown)}. The groups are: {', '.join(GROUPS)}.")
    figures = []
    for name in names or GROUPS:
        for figure in GROUPS[name].run():
            figures.append(figure._asdict())
            print(f"{figure.case:72}{figure.contender:32}{page.cell(figures[-1])}", flush=True)
    record(figures)
    page.write()


def record(figures: list[dict[str, Any]]) -> None:
    """The cases that were not run keep their figures."""
    page.RESULTS.mkdir(exist_ok=True)
    path = page.RESULTS / f"{jax.default_backend()}-{jax.__version__}.json"
    earlier = json.loads(path.read_text(encoding="utf-8"))["figures"] if path.exists() else []
    cases: dict[str, list[dict[str, Any]]] = {}
    for source in (earlier, figures):
        cases |= {f["case"]: [g for g in source if g["case"] == f["case"]] for f in source}
    run = {"jax": jax.__version__, "python": platform.python_version(), "hardware": hardware()}
    run["backend"] = jax.default_backend()
    run["figures"] = [figure for case in cases.values() for figure in case]
    path.write_text(json.dumps(run, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


jc.sharding.set_cpu_device_count(2)  # for the cases under shard_map
main(sys.argv[1:])
