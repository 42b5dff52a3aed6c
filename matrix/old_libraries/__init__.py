"""Run libraries of 2024, unedited, on today's JAX, and on the JAX that `doctor` picks for them.

Each file in jobs/ does a small task with one library of requirements.txt, and asserts the result.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import TYPE_CHECKING

from jaxcompat_cli.environments import recipes
from jaxcompat_history.releases import COMMON_PYTHON
from matrix.releases import RELEASES

if TYPE_CHECKING:
    import nox

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
JOBS = {file.stem.removeprefix("job_"): file for file in sorted(HERE.glob("jobs/job_*.py"))}
RUN = "-m", "jaxcompat_cli", "run"

_NUMPY_CORE = "'defchararray'", "it reads numpy.core, which lists a name that it has not loaded"
# The jobs that fail under `run`, on each release that is tried: a word of the error, and why.
FAILING = {
    "0.8.2": {"penzai": _NUMPY_CORE},
    "0.12.2": {
        "dynamax": ("'newshape'", "TensorFlow Probability passes a keyword that NumPy has removed"),
        "penzai": _NUMPY_CORE,
    },
}


class Environment:
    """One JAX with the dependencies of its day, and jaxcompat."""

    def __init__(self, session: nox.Session, jax: str, *also: str) -> None:
        self.session, self.jax, release = session, jax, RELEASES[jax]
        self.folder = Path(session.create_tmp()).resolve() / f"old_libraries_{jax}"
        shutil.rmtree(self.folder, ignore_errors=True)
        session.run("uv", "-q", "venv", "-p", COMMON_PYTHON, self.folder, external=True)
        self.install(*recipes.dated(release, "scikit-learn", *also))
        self.install("--reinstall-package", "jaxcompat", ROOT)

    def install(self, *arguments: str | Path) -> None:
        self.session.run("uv", "-q", "pip", "install", "-p", self.folder, *arguments, external=True)

    def python(
        self, *arguments: str | Path, cwd: Path | None = None, devices: int = 1
    ) -> subprocess.CompletedProcess[str]:
        # Whether penzai meets its failure depends on the order of a set in NumPy.
        env = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": "", "PYTHONHASHSEED": "0"}
        if devices > 1:
            env["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={devices}"
        command = [self.folder / "bin" / "python", *arguments]
        return subprocess.run(
            command, env=env, cwd=cwd or self.folder, capture_output=True, text=True
        )

    def failures(self, *launcher: str) -> dict[str, str]:
        """What each job that fails prints."""
        runs = {name: self.python(*launcher, file) for name, file in JOBS.items()}
        return {name: done.stderr for name, done in runs.items() if done.returncode}

    def show(self, holds: object, claim: str, evidence: object) -> None:
        if not holds:
            self.session.error(f"Not so: {claim}\n{evidence}")
        self.session.log(f"Shown: {claim}")


def run(session: nox.Session) -> None:
    for jax, expected in FAILING.items():
        env = Environment(session, jax)
        env.install("--no-deps", "-r", HERE / "requirements.txt")
        _revive(env, jax, expected)
    _follow_the_doctor(env)
    _revive_nnx(Environment(session, "0.12.2", "flax==0.12.12"))
    _harm_nothing(Environment(session, "0.12.1", "equinox", "flax", "optax"))


def _revive(env: Environment, jax: str, expected: dict[str, tuple[str, str]]) -> None:
    plain, failing = env.failures(), env.failures(*RUN)
    env.session.log(f"Pass under run: {', '.join(name for name in JOBS if name not in failing)}")
    for name, (word, reason) in expected.items():
        error = failing.get(name, "")
        env.show(
            word in error, f"on JAX {jax}, {name} still fails: {reason}", error or "It passes."
        )
    counts = f"{len(JOBS) - len(failing)} of {len(JOBS)} jobs pass under run"
    env.show(
        failing.keys() == expected.keys(),
        f"on JAX {jax}, {counts}, and {len(JOBS) - len(plain)} without it",
        "\n".join(error for name, error in failing.items() if name not in expected),
    )


def _follow_the_doctor(env: Environment) -> None:
    started = time.monotonic()
    done = env.python("-m", "jaxcompat_cli", "doctor", "--format", "json")
    env.show(done.returncode == 1, f"doctor objects, in {time.monotonic() - started:.0f} s", done)
    advice = json.loads(done.stdout)
    env.session.run("sh", "-c", advice["install"], external=True, silent=True)
    failing = env.failures()
    claim = f"after doctor's command, all jobs pass on plain JAX {advice['recommended']}"
    env.show(not failing, claim, "\n".join(failing.values()))
    after = json.loads(env.python("-m", "jaxcompat_cli", "doctor", "--format", "json").stdout)
    env.show(after["recommended"] == advice["recommended"], "doctor then keeps it", after)
    for path in {x["path"] for x in after["breaks"] if x["at_import"]}:
        module = ".".join(Path(path.rpartition("site-packages")[2]).with_suffix("").parts[1:])
        done = env.python("-c", f"import {module}")
        env.show("jax" in done.stderr.rpartition("Error")[2], f"{module} fails, as it says", done)


def _revive_nnx(env: Environment) -> None:
    """This flax imports a private name that this JAX has deleted."""
    script = env.folder / "job.py"
    code = "from flax import nnx; assert nnx.jit(nnx.state)(nnx.Linear(1, 2, rngs=nnx.Rngs(0)))"
    script.write_text(code, encoding="utf-8")
    plain, patched = env.python(script), env.python(*RUN, script)
    works = plain.returncode and not patched.returncode
    env.show(works, f"on JAX {env.jax}, flax 0.12.12 runs nnx only under run", patched.stderr)


def _harm_nothing(env: Environment) -> None:
    plain, patched = (env.python(*how, HERE / "today.py") for how in [(), (*RUN, "--report")])
    env.show(
        plain.returncode == 0 and plain.stdout == patched.stdout,
        "today's flax, Equinox and optax compute the same under run",
        plain.stderr + patched.stderr,
    )
    env.show("restored nothing" in patched.stderr, "they use no restored name", patched.stderr)
    env.show("the installed one" in patched.stderr, "they run as today's JAX", patched.stderr)
    env.install("hypothesis", "pytest>=8", "tqdm", "ziglang")
    folders = (f"tests/{name}" for name in ("adapters", "state", "tracing", "transforms"))
    done = env.python(
        *RUN, "--as", env.jax, "-m", "pytest", "-q", "-p", "no:cacheprovider", *folders, cwd=ROOT
    )
    summary = done.stdout.rstrip().rpartition("\n")[2]
    env.show(done.returncode == 0, f"our own tests pass under run: {summary}", done.stdout)
