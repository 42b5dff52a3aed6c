"""Check and mend published packages in a scratch folder, then run them on a JAX they break on."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxcompat_cli.environments import recipes
from jaxcompat_history.releases import COMMON_PYTHON
from matrix.releases import RELEASES

if TYPE_CHECKING:
    import nox

ROOT = Path(__file__).parents[1]
JAX = RELEASES["0.12.1"]

OLD = ROOT / "matrix" / "old_libraries"
OLD_PACKAGES = """blackjax chex diffrax distrax equinox flax haiku jaxopt jaxtyping jmp lineax
    numpyro optax optimistix tensorflow_probability"""

SCATTER = """
import e3nn_jax, jax.numpy as jnp
x = jnp.array([1.0, 3.0, 10.0])
print(e3nn_jax.scatter_mean(x, nel=jnp.array([2, 1]), map_back=True).tolist())
"""


class Scratch:
    """One environment with JAX and jaxcompat, and a folder for each published package."""

    def __init__(self, session: nox.Session) -> None:
        self.session = session
        self.folder = Path(session.create_tmp()).resolve() / "downstream"
        self.env = self.folder / "env"
        shutil.rmtree(self.folder, ignore_errors=True)
        self.uv("venv", "-p", COMMON_PYTHON, self.env)
        # The packages that are run need their dependencies here. Their own copies come first.
        runnable = recipes.dated(JAX, "kfac-jax==0.0.8", "e3nn-jax==0.21.0")
        self.uv("pip", "install", "-p", self.env, *runnable)
        self.uv("pip", "install", "-p", self.env, "--reinstall-package", "jaxcompat", ROOT)

    def uv(self, *arguments: str | Path) -> None:
        self.session.run("uv", "-q", *arguments, external=True)

    def fetch(self, requirement: str, *, is_file: bool = False) -> Path:
        """Copied and not linked, so that nothing done to the files can reach uv's cache."""
        target = self.folder / Path(requirement).name.partition("==")[0]
        options = [
            "--no-deps",
            "--link-mode",
            "copy",
            "--target",
            target,
            *(["-r"] if is_file else []),
        ]
        self.uv("pip", "install", "-p", self.env, *options, requirement)
        return target

    def python(self, *arguments: str | Path, path: Path | None = None) -> Any:
        env = {**os.environ, "PYTHONPATH": str(path or ""), "JAX_PLATFORMS": "cpu"}
        command = [self.env / "bin" / "python", "-B", *arguments]
        return subprocess.run(command, env=env, cwd=self.folder, capture_output=True, text=True)

    def findings(self, *arguments: str | Path) -> list[dict[str, Any]]:
        done = self.python("-m", "jaxcompat", "check", "--format", "json", *arguments)
        if done.returncode not in (0, 1) or "skipped" in (result := json.loads(done.stdout)):
            self.session.error(f"check did not read all of {arguments[0]}:\n{done.stderr}")
        return result["findings"]

    def missing(self, path: Path, *options: str) -> list[dict[str, Any]]:
        return [found for found in self.findings(path, *options) if found["problem"] == "missing"]

    def show(self, holds: object, claim: str, evidence: object) -> None:
        if not holds:
            self.session.error(f"Not so: {claim}\n{evidence}")
        self.session.log(f"Shown: {claim}")


def run(session: nox.Session) -> None:
    scratch = Scratch(session)
    _mend(scratch, "kfac-jax==0.0.8", "jax.core.Effects", "import kfac_jax; print('ok')", "ok")
    _mend(scratch, "e3nn-jax==0.21.0", "jax.tree_map", SCATTER, "[2.0, 2.0, 10.0]")
    _brainstate(scratch)
    for requirement in "optimistix==0.1.0", "blackjax==1.7.1":
        _no_false_report(scratch, requirement)
    _old_libraries(scratch)


def _mend(scratch: Scratch, requirement: str, name: str, program: str, expected: str) -> None:
    """Once for all releases, which may call for jaxcompat's names, and once for this one."""
    for spec in f">={next(iter(RELEASES))}", f"=={JAX.jax}":
        package = scratch.fetch(requirement)
        error = scratch.python("-c", program, path=package).stderr.rstrip().rpartition("\n")[2]
        word = name.rpartition(".")[2]
        scratch.show(
            word in error, f"{requirement} fails on JAX {JAX.jax} for want of {name}", error
        )
        names = [finding["name"] for finding in scratch.missing(package, "--jax", spec)]
        scratch.show(
            name in names, f"check --jax '{spec}' names it {names.count(name)} times", names
        )
        left = [finding["name"] for finding in scratch.missing(package, "--jax", spec, "--fix")]
        done = scratch.python("-c", program, path=package)
        works = name not in left and done.stdout.strip() == expected
        scratch.show(
            works, f"after --fix it runs, and prints {expected}", done.stdout + done.stderr
        )
        shutil.rmtree(package)


def _brainstate(scratch: Scratch) -> None:
    package = scratch.fetch("brainstate==0.1.0.post20250126")
    findings = scratch.missing(package)
    firsts = {f["releases"][0] for f in findings if f["name"] == "jax.core.extend_axis_env"}
    scratch.show(firsts == {"0.4.36"}, "brainstate's extend_axis_env goes in 0.4.36", firsts)
    file = package / "brainstate" / "compile" / "_make_jaxpr.py"
    lines = file.read_text(encoding="utf-8").splitlines()
    gated = str(file), lines.index("    from jax.core import ClosedJaxpr") + 1
    alarms = [finding for finding in findings if (finding["path"], finding["line"]) == gated]
    scratch.show(not alarms, "its gated import of ClosedJaxpr is not reported", alarms)


def _no_false_report(scratch: Scratch, requirement: str) -> None:
    """A report is true if the name cannot be had from the real JAX."""
    findings = scratch.missing(scratch.fetch(requirement), "--jax", f"=={JAX.jax}")
    names = sorted({finding["name"] for finding in findings})
    resolve = "import pkgutil, sys; pkgutil.resolve_name(sys.argv[1])"
    false = [name for name in names if scratch.python("-c", resolve, name).returncode == 0]
    claim = f"{requirement} gets no false report of a missing name (true ones: {names or 'none'})"
    scratch.show(not false, claim, false)


def _old_libraries(scratch: Scratch) -> None:
    folder = scratch.fetch(str(OLD / "requirements.txt"), is_file=True)
    arguments = [*(folder / name for name in OLD_PACKAGES.split()), "--jax", JAX.jax]
    before, after = len(scratch.findings(*arguments)), len(scratch.findings(*arguments, "--fix"))
    claim = f"in libraries of 2024, --fix leaves {after} of {before} findings"
    scratch.show(after <= before / 4, claim, "That is over a quarter.")
    for job in "blackjax", "chex", "tfp":
        done = scratch.python(OLD / "jobs" / f"job_{job}.py", path=folder)
        scratch.show(not done.returncode, f"after --fix, the job of {job} passes", done.stderr)
