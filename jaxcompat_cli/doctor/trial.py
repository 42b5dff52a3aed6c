"""Try JAX in a child process, which is this file run as a script.

The child says `runs` once JAX has computed something. It then reads JSON: modules to import, and
`[name, what is refused, uses]` for each break. It answers with the package that each module lacks,
and with what `legacy` does for each break.
"""

from __future__ import annotations

import importlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

_RUNS = "runs"
_PATIENCE = 120  # seconds


class Outcome(NamedTuple):
    failure: str | None  # why JAX does not run
    coverage: dict[tuple[str, str, object], str]  # empty if `legacy` could not be asked
    lacking: dict[str, str]  # the modules that do not import, each with the package that it needs


def start() -> subprocess.Popen[str]:
    """The child works while the caller scans. It stays on the CPU, and claims no GPU memory."""
    env = os.environ | {"JAX_PLATFORMS": "cpu"}
    pipe = subprocess.PIPE
    command = [sys.executable, "-W", "ignore", __file__]
    return subprocess.Popen(
        command, env=env, stdin=pipe, stdout=pipe, stderr=pipe, errors="replace"
    )


def finish(
    child: subprocess.Popen[str],
    modules: Sequence[str],
    questions: Sequence[tuple[str, str, object]],
) -> Outcome:
    try:
        out, err = child.communicate(json.dumps([modules, questions]), _PATIENCE)
    except subprocess.TimeoutExpired:
        child.kill()
        return Outcome(f"it gave no answer in {_PATIENCE} seconds.", {}, {})
    if _RUNS not in (lines := out.splitlines()):
        if child.returncode < 0:
            return Outcome(f"it crashes Python ({signal.strsignal(-child.returncode)}).", {}, {})
        errors = [line for line in err.splitlines() if "Error" in line.partition(":")[0]]
        return Outcome(errors[-1] if errors else f"Python exits with {child.returncode}.", {}, {})
    lacking, answers = json.loads(lines[-1]) if child.returncode == 0 else ({}, [])
    return Outcome(None, dict(zip(questions, answers, strict=False)), lacking)


def _child() -> None:
    import jax
    import jax.scipy.linalg

    solve = jax.jit(jax.scipy.linalg.solve)  # It goes through NumPy, XLA and SciPy's LAPACK.
    assert solve(2 * jax.numpy.eye(2), jax.numpy.ones(2)).tolist() == [0.5, 0.5]
    print(_RUNS, flush=True)

    modules, questions = json.load(sys.stdin)
    lacking = {}
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:  # What JAX itself lacks is a break, and is known already.
            package = (getattr(error, "name", None) or "jax").partition(".")[0]
            if isinstance(error, ModuleNotFoundError) and package not in ("jax", "jaxlib"):
                lacking[module] = package

    from jaxcompat._legacy.coverage import coverage

    print(json.dumps([lacking, [coverage(*question) for question in questions]]))


if __name__ == "__main__":
    _child()
