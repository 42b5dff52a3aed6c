"""What a run of the suite found: written by that run, and read by the report."""

from __future__ import annotations

import hashlib
import json
import platform
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "matrix" / "results"


def record(row: str, outcomes: Mapping[str, Any], seconds: float, folder: Path = RESULTS) -> None:
    """Describe the run in this process. `outcomes` is pytest's table of reports."""
    import jax
    import jaxlib.version
    import numpy as np

    from jaxcompat._adapters.support import feature_support

    def count(*kinds: str) -> int:
        return sum(len(outcomes.get(kind, ())) for kind in kinds)

    result = {
        "row": row,
        "jax": jax.__version__,
        "jaxlib": jaxlib.version.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "backend": jax.default_backend(),
        "device": jax.devices()[0].device_kind,
        "commit": _commit(),
        "passed": count("passed"),
        "on_backend": sum(bool(report.user_properties) for report in outcomes.get("passed", ())),
        "failed": count("failed", "error"),
        "skipped": count("skipped", "xfailed"),
        "seconds": round(seconds),
        "features": feature_support(),
    }
    folder.mkdir(exist_ok=True)
    path = folder / f"{result['backend']}-{row}.json"
    path.write_text(json.dumps(result, indent=1) + "\n", encoding="utf-8")


def load(folder: Path = RESULTS) -> dict[tuple[str, str], dict[str, Any]]:
    """By backend and row."""
    results = [json.loads(path.read_text(encoding="utf-8")) for path in folder.glob("*.json")]
    return {(result["backend"], result["row"]): result for result in results}


def _commit() -> str:
    def git(*args: str) -> str:
        run = subprocess.run(["git", *args], cwd=ROOT, capture_output=True, text=True, check=True)
        return run.stdout.strip()

    try:
        changed = git("status", "--porcelain", "--", ".", ":!matrix/results")
        return git("rev-parse", "--short", "HEAD") + ("+changes" if changed else "")
    except (OSError, subprocess.CalledProcessError):
        return _digest()


def _digest() -> str:
    """Names the code where there is no git. `python -m matrix.results` prints it."""
    files = sorted(p for name in ("jaxcompat*", "tests") for p in ROOT.glob(f"{name}/**/*.py"))
    return "sha256:" + hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:10]


if __name__ == "__main__":
    print(_digest())
