"""Put the recorded figures into docs/performance.md, its plot and the README."""

from __future__ import annotations

import importlib.util
import json
from pathlib import Path
from typing import Any

from packaging.version import Version

from matrix.markdown import fill, table

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"

Run = dict[str, Any]


def cell(figure: dict[str, Any]) -> str:
    ratio, low, high = (f"{figure[key]:.2f}" for key in ("ratio", "low", "high"))
    return ratio + (f" ({low} to {high})" if low != high else "")


def _ours(runs: list[Run]) -> str:
    """The peers' warm calls have a table of their own."""

    def rows_of(run: Run) -> dict[str, Any]:
        return {
            f["case"] + ("" if f["contender"] == "jaxcompat" else f": {f['contender']}"): f
            for f in run["figures"]
            if f["contender"] == "jaxcompat" or not f["case"].startswith("Warm call")
        }

    columns = list(map(rows_of, runs))
    titles = [
        f"JAX {run['jax']}" + (" on a GPU" if run["backend"] != "cpu" else "") for run in runs
    ]
    rows = [["Ratio to plain JAX", *titles, "Baseline"]]
    for case in max(columns, key=len):
        first = next(column[case] for column in columns if case in column)
        cells = [cell(column[case]) if case in column else "not reported" for column in columns]
        rows.append([case, *cells, first["baseline"]])
    return table(rows)


def _warm_calls(run: Run) -> dict[str, list[dict[str, Any]]]:
    calls: dict[str, list[dict[str, Any]]] = {}
    for figure in run["figures"]:
        if figure["case"].startswith("Warm call"):
            calls.setdefault(figure["contender"], []).append(figure)
    return calls


def _peers(run: Run) -> str:
    calls = _warm_calls(run)
    sizes = [figure["case"].partition(", ")[2] for figure in calls["jaxcompat"]]
    rows = [[name, *(f"{f['ratio']:.2f}" for f in figures)] for name, figures in calls.items()]
    return table([[f"Warm call on JAX {run['jax']}, to a hand-written `jax.jit`", *sizes], *rows])


def _plot(run: Run) -> None:
    from matplotlib.figure import Figure

    plot = Figure(figsize=(7.5, 3.2), layout="constrained")
    axes = plot.subplots()
    for name, figures in _warm_calls(run).items():
        sizes = [figure["case"].partition(", ")[2] for figure in figures]
        (line,) = axes.plot(sizes, [f["ratio"] for f in figures], "o-", label=name)
        spread = ([f[key] for f in figures] for key in ("low", "high"))
        axes.fill_between(sizes, *spread, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.axhline(1, color="grey", linestyle=":", label="hand-written jax.jit")
    axes.set(yscale="log", ylabel="time of a warm call, as a ratio", title=f"JAX {run['jax']}")
    axes.set_yticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    plot.legend(loc="outside right center", frameon=False)
    plot.savefig(ROOT / "docs" / "performance.png", dpi=110)


def write() -> None:
    runs = [json.loads(path.read_text(encoding="utf-8")) for path in RESULTS.glob("?pu-*.json")]
    runs.sort(key=lambda run: (run["backend"] == "cpu", Version(run["jax"])), reverse=True)
    docs = ROOT / "docs" / "performance.md"
    machines = dict.fromkeys(f"{run['hardware']}, Python {run['python']}" for run in runs)
    fill(docs, "hardware", f"Measured on {'; '.join(machines)}.")
    fill(docs, "figures", _ours(runs))
    with_peers = max(runs, key=lambda run: len(_warm_calls(run)))
    for path in (docs, ROOT / "README.md"):
        fill(path, "peers", _peers(with_peers))
    if importlib.util.find_spec("matplotlib"):
        _plot(with_peers)
