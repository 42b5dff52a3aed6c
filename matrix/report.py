"""Turn the recorded results into docs/support.md and the README's summary."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

from matrix import results
from matrix.markdown import fill, table
from matrix.releases import NEWEST, OLDEST, RELEASES, ROWS

Results = Mapping[tuple[str, str], dict[str, Any]]

_PAGE = """# Support

`nox -s report` writes this page from `matrix/results/`, where each run of the whole suite records
itself. Warnings are errors.

{summary}

## Runs

Each release has the dependencies of its day. A row that ends in `-py…` has another Python, one that
ends in `-latest` has the newest dependencies, and one that ends in `-installed` ran on whatever was
installed. A test counts as run on the GPU only if it compiled for the GPU, and was not a test of
sharding on one device.

{runs}

A test is skipped only where that JAX or its backend lacks what it needs: Explicit mesh axes, random
numbers along one, references (`jax.new_ref`), `jax.export`, `jax_explain_cache_misses`, links
between traces, XLA's memory analysis, a `cond` in `shard_map`, or enough devices. One is skipped on
0.7.0, which keeps every callback alive.
The tests that compare the scanner's data with the installed JAX fail on one that it lacks.

## Features

*Native* is JAX's own. *Adapted* is supplied or corrected by jaxcompat. *Missing* raises
`UnsupportedFeatureError`. What is not listed is the same on every release.

{features}
"""


def _passes(result: dict[str, Any] | None) -> bool:
    return result is not None and result["on_backend"] > 0 and not result["failed"]


def _outcome(result: dict[str, Any] | None) -> str:
    if result is None:
        return "not run"
    failed = f"**{result['failed']} failed**, " if result["failed"] else ""
    where = f" ({result['on_backend']} on the GPU)" if result["backend"] == "gpu" else ""
    passed = f"{failed}{result['passed']} passed{where}"
    return f"{passed}, {result['skipped']} skipped at `{result['commit']}`"


def summary(found: Results) -> str:
    def sentence(backend: str) -> str:
        each = (found.get((backend, r)) or found.get((backend, f"{r}-installed")) for r in RELEASES)
        runs = [run for run in each if run is not None]
        if not runs:
            return f"{backend.upper()}: not run."
        passing, absent = sum(map(_passes, runs)), len(RELEASES) - len(runs)
        notes = [f", {len(runs) - passing} fail"] if passing < len(runs) else []
        if absent:
            notes.append(f", {absent} not run")
        return f"{backend.upper()}: **{passing} of {len(RELEASES)}** pass{''.join(notes)}."

    return f"JAX {OLDEST.jax} to {NEWEST.jax}. {sentence('cpu')} {sentence('gpu')}"


def _runs(found: Results) -> str:
    rows = [["JAX", "jaxlib", "Python", "NumPy", "CPU", "GPU"]]
    for row in dict.fromkeys([*ROWS, *sorted(row for _, row in found)]):
        cpu, gpu = found.get(("cpu", row)), found.get(("gpu", row))
        versions = [(cpu or gpu or {}).get(key, "") for key in ("jaxlib", "python", "numpy")]
        rows.append([row, *versions, _outcome(cpu), _outcome(gpu)])
    return table(rows)


def _features(found: Results) -> str:
    recorded = {row: found.get(("cpu", row), {}).get("features", {}) for row in RELEASES}
    levels = ["native", "adapted", "missing", "not run"]
    rows = []
    for feature in dict.fromkeys(itertools.chain(*recorded.values())):
        spans: dict[str, list[str]] = {level: [] for level in levels}
        by_release = {row: features.get(feature, "not run") for row, features in recorded.items()}
        for level, group in itertools.groupby(by_release, by_release.__getitem__):
            first, *rest = group
            spans[level].append(f"{first} to {rest[-1]}" if rest else first)
        rows.append([feature, *(", ".join(spans[level]) for level in levels)])
    width = 5 if any(row[4] for row in rows) else 4
    return table(row[:width] for row in [["Feature", *map(str.capitalize, levels)], *rows])


def page(found: Results) -> str:
    return _PAGE.format(summary=summary(found), runs=_runs(found), features=_features(found))


def main() -> None:
    found = results.load()
    (results.ROOT / "docs" / "support.md").write_text(page(found), encoding="utf-8")
    fill(results.ROOT / "README.md", "support", summary(found))


if __name__ == "__main__":
    main()
