"""Sessions built from jaxcompat_history/releases.py. List them with `nox -l`."""

import os
import shutil
import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from jaxcompat_cli.environments import recipes, uv
from jaxcompat_cli.nox import install
from jaxcompat_history.releases import COMMON_PYTHON
from matrix import downstream as downstream_session
from matrix import gpu as gpus
from matrix import nightly as next_jax
from matrix import old_libraries, ports
from matrix import surface as surface_session
from matrix.old_libraries import results as old_results
from matrix.ports import by_command
from matrix.releases import BOUNDARIES, NEWEST, OLDEST, RELEASES, ROWS

os.environ["PATH"] = uv.search_path()
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Each subprocess would compile JAX again.

nox.needs_version = ">=2026.8.10"  # for allow_parallel
nox.options.default_venv_backend = "uv"
nox.options.error_on_missing_interpreters = True
nox.options.sessions = ["lint", "typecheck"] + [
    f"cpu({release})" for release in (OLDEST.jax, "0.5.1", "0.8.2", NEWEST.jax)
]


EXAMPLES = ["optax", "scikit-learn"]  # They depend on NumPy, so they are dated as JAX is.
TEST_TOOLS = ["hypothesis", "packaging", "poetry-core", "pytest>=8", "tomli", "tqdm", "wcmatch"]
if shutil.which("c++") is None:
    TEST_TOOLS.append("ziglang")


def each(rows: list[str], *, tag: bool = False):
    """Parameters must be strings, or `nox -j` cannot pass them on."""
    tags = {row: ["boundary"] if tag and row in BOUNDARIES else [] for row in rows}
    cases = [nox.param(ROWS[row].python, row, id=row, tags=tags[row]) for row in rows]
    return nox.parametrize("python,row", cases)


def install_for_tests(session: nox.Session, row: str, *, gpu: bool = False) -> None:
    jax = ROWS[row].release.jax
    if ROWS[row].has_latest_dependencies:
        session.install("--upgrade", f"jax[cpu]=={jax}", *EXAMPLES, *TEST_TOOLS)
    else:
        install(session, jax, *TEST_TOOLS, dated=EXAMPLES, gpu=gpu)
    session.install("--no-deps", "-e", ".")


def run_suite(session: nox.Session, backend: str, row: str) -> None:
    """Arguments after `--` go to pytest. A run of only some tests records nothing."""
    expected = [f"--jax={ROWS[row].release.jax}"] if row in ROWS else []
    extra = session.posargs or [f"--record={row}"]
    python = "python" if row in ROWS else sys.executable
    env = {"JAX_PLATFORMS": "cpu"} if backend == "cpu" else {}
    options = ["-q", "-p", "no:cacheprovider", f"--backend={backend}", *expected, *extra]
    session.run(python, "-m", "pytest", *options, env=env)


@nox.session(allow_parallel=True)
@each(list(ROWS), tag=True)
def cpu(session: nox.Session, row: str) -> None:
    """Run the suite on one release."""
    install_for_tests(session, row)
    run_suite(session, "cpu", row)


@nox.session
@each(list(RELEASES))
def gpu(session: nox.Session, row: str) -> None:
    """Run the suite on one release's CUDA build."""
    if not gpus.is_present():
        session.error("There is no NVIDIA GPU here: `nvidia-smi -L` lists none. Use cpu()")
    install_for_tests(session, row, gpu=True)
    run_suite(session, "gpu", row)


@nox.session(name="one-device", python=COMMON_PYTHON)
def one_device(session: nox.Session) -> None:
    """Run the suite with the devices of a one-GPU machine, on the CPU. It is no run on a GPU."""
    install_for_tests(session, NEWEST.jax)
    env = {"PYTHONPATH": str(Path("matrix/one_device").resolve()), "JAX_PLATFORMS": ""}
    session.run("python", "-c", "import jax; assert jax.devices() != jax.devices('cpu')", env=env)
    session.run("python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *session.posargs, env=env)


@nox.session(name="gpu-installed", python=False)
def gpu_installed(session: nox.Session) -> None:
    """Run the suite on a GPU, with the Python and JAX that run nox. It needs no network."""
    run_suite(session, "gpu", "installed")


@nox.session(name="gpu-resolve", python=False)
def gpu_resolve(session: nox.Session) -> None:
    """Show, without a GPU, that every gpu() session resolves to a set that belongs together."""
    for release in RELEASES.values():
        if fault := recipes.cuda_fault(gpus.resolve(session, release)):
            session.error(f"jax[{recipes.CUDA}]=={release.jax} will not do: {fault}.")
        session.log(f"{release.jax} resolves.")


@nox.session(python=COMMON_PYTHON)
def nightly(session: nox.Session) -> None:
    """Run the suite on JAX's newest pre-release. It records nothing."""
    next_jax.run(session, TEST_TOOLS)


@nox.session(allow_parallel=True)
def lint(session: nox.Session) -> None:
    """Run ruff on all the code."""
    session.install("ruff")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session(python=COMMON_PYTHON, allow_parallel=True)
def typecheck(session: nox.Session) -> None:
    """Run strict mypy on the package, against the newest JAX."""
    install(session, NEWEST.jax, "mypy", "nox", "packaging", "poetry-core", "types-tqdm", "wcmatch")
    session.run("mypy")


@nox.session(python=COMMON_PYTHON, allow_parallel=True)
def package(session: nox.Session) -> None:
    """Run the tests that need more installed: the wheel, type checkers, and other libraries."""
    install_for_tests(session, NEWEST.jax)
    session.install("nox", "uv", "mypy", "pyright[nodejs]")
    session.install(f"jax=={NEWEST.jax}", "diffrax", "orbax-checkpoint")
    session.install("msgspec", "pandas", "pydantic")
    session.run("python", "-m", "pytest", "-q", "-m", "installs", *session.posargs)


@nox.session(python=COMMON_PYTHON)
@nox.parametrize("row", [OLDEST.jax, NEWEST.jax], ids=[OLDEST.jax, NEWEST.jax])
def gpt2(session: nox.Session, row: str) -> None:
    """Run examples/gpt2.py, and compare its logits with those of Transformers. It downloads."""
    folder = Path(session.create_tmp()).resolve()
    # Transformers has a GPT-2 for JAX only in releases that need an old JAX.
    peers = recipes.dated(RELEASES["0.4.30"], "flax", "transformers")
    session.run("uv", "-q", "venv", "--clear", "-p", COMMON_PYTHON, folder / "peer", external=True)
    session.run("uv", "-q", "pip", "install", "-p", folder / "peer", *peers, external=True)
    reference = "matrix/gpt2_reference.py", folder / "logits.npy"
    session.run(folder / "peer" / "bin" / "python", *reference, external=True)
    install(
        session,
        row,
        "huggingface_hub",
        "packaging",
        "safetensors",
        "tokenizers>=1",
        dated=["optax"],
    )
    session.install("--no-deps", "-e", ".")
    session.run("python", "examples/gpt2.py", folder / "logits.npy")


@nox.session(python=COMMON_PYTHON)
def coverage(session: nox.Session) -> None:
    """List the lines that no test runs on the newest JAX, in the suite's own process."""
    install_for_tests(session, NEWEST.jax)
    session.install("pytest-cov", "pytest-xdist")
    packages = [f"--cov={name}" for name in ("jaxcompat", "jaxcompat_cli", "jaxcompat_history")]
    options = ["-q", "-n", "auto", "--cov-report=term-missing:skip-covered", *session.posargs]
    session.run("python", "-m", "pytest", *packages, *options)


WITH_PEERS = "0.12.1"  # The newest JAX on which they all import.
MEASURED = list(dict.fromkeys([OLDEST.jax, WITH_PEERS, NEWEST.jax]))


@nox.session(python=COMMON_PYTHON)
@nox.parametrize("row", MEASURED, ids=MEASURED)
def bench(session: nox.Session, row: str) -> None:
    """Measure jaxcompat beside plain JAX, and on one JAX beside its peers too."""
    peers = ["brainstate", "equinox", "flax"] if row == WITH_PEERS else []
    install(session, row, "--compile-bytecode", "packaging", *peers, dated=["matplotlib"])
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session(python=False)
def report(session: nox.Session) -> None:
    """Write docs/support.md and the README's summary from matrix/results."""
    session.run(sys.executable, "-m", "matrix.report")


@nox.session(python=COMMON_PYTHON)
def discover(session: nox.Session) -> None:
    """Fail if JAX has releases that the matrix lacks."""
    session.install("packaging", "pip>=25.1")
    session.run("python", "-m", "matrix.discover")


@nox.session
def surface(session: nox.Session) -> None:
    """Record the names in every release, for `jaxcompat check`."""
    surface_session.run(session)


DOWNSTREAM = {
    "check": downstream_session,
    "ports": ports,
    "ports-by-command": by_command,
    "old-libraries": old_libraries,
    "old-results": old_results,
}


@nox.session
@nox.parametrize("suite", list(DOWNSTREAM), ids=list(DOWNSTREAM))
def downstream(session: nox.Session, suite: str) -> None:
    """Try jaxcompat on published packages: mend them, port them, and run them unchanged."""
    DOWNSTREAM[suite].run(session)


@nox.session(python=COMMON_PYTHON, allow_parallel=True)
def docs(session: nox.Session) -> None:
    """Build the manual and the API reference into build/site. A warning is an error."""
    install(session, NEWEST.jax)
    session.install("-e", ".", "mkdocs<2", "mkdocs-material", "mkdocstrings[python]", "ruff")
    session.run("mkdocs", "build", "--strict")
