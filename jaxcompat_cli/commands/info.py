"""Show the versions here and what the probes found, for a bug report."""

from __future__ import annotations

import argparse
import json
import platform
from collections.abc import Iterator
from typing import Any

from jaxcompat_cli.errors import CLEAN
from jaxcompat_cli.recorded import surface
from jaxcompat_cli.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    facts: dict[str, Any] = {n: _installed(n) for n in ("jaxcompat", "jax", "jaxlib", "numpy")}
    facts |= {"python": platform.python_version(), "platform": platform.platform()}
    facts |= _probed()
    facts["tested"] = any(release.jax == facts["jax"] for release in surface.RELEASES)
    print(json.dumps(facts, indent=2) if args.json else "\n".join(map(printable, _lines(facts))))
    return CLEAN


def _installed(distribution: str) -> str:
    from importlib import metadata  # slow to import, and `--help` loads every command

    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "not installed"


def _probed() -> dict[str, Any]:
    try:
        import jaxcompat
        from jaxcompat._adapters import support, versions
    except Exception as error:  # JAX is missing, too old, or beside the wrong jaxlib or NumPy.
        return {"error": f"{type(error).__name__}: {error}", "features": {}, "support": {}}
    return {
        "jax": str(jaxcompat.jax_version),
        "jaxlib": str(versions.jaxlib_version),
        "features": jaxcompat.features._asdict(),
        "support": support.feature_support(),
    }


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    rows = {key: value for key, value in facts.items() if isinstance(value, str)}
    matrix = f"the tested matrix, {surface.describe(surface.EVERY)}"
    if rows["jax"] != "not installed":
        rows["jax"] += f" ({'in' if facts['tested'] else 'not in'} {matrix})"
    if "error" in rows:
        rows["error"] = f"jaxcompat does not import here. {rows['error']}"
    yield from (f"{key:<11}{value}" for key, value in rows.items())
    for heading in filter(facts.get, ["features", "support"]):
        width = max(map(len, facts[heading])) + 2
        yield from ["", heading, *(f"  {k:<{width}}{v}" for k, v in facts[heading].items())]
