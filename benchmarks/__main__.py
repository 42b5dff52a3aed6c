"""`python -m benchmarks [GROUP...]`. A run of every group rewrites its results and the docs."""

import json
import os
import platform
import re
import sys
from pathlib import Path

import jax

from benchmarks import compiled, dispatch, footprint, page, tracing

GROUPS = {"dispatch": dispatch, "tracing": tracing, "compiled": compiled, "footprint": footprint}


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
            print(f"{figure.case:48}{figure.contender:32}{page.cell(figures[-1])}", flush=True)
    if not names:
        run = {"jax": jax.__version__, "python": platform.python_version(), "hardware": hardware()}
        path = page.RESULTS / f"{jax.default_backend()}-{jax.__version__}.json"
        path.parent.mkdir(exist_ok=True)
        text = json.dumps({**run, "figures": figures}, indent=1, ensure_ascii=False)
        path.write_text(text + "\n", encoding="utf-8")
        page.write()


main(sys.argv[1:])
