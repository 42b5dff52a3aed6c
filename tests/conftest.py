import gc
import inspect
import os
import re
import subprocess
import sys
import time
import warnings

import pytest

STARTED = time.monotonic()


def known_to_xla(*flags):
    """XLA aborts on a flag that it does not know, so it is asked for its list first."""
    listing = subprocess.run(
        [sys.executable, "-c", "import jax; jax.devices()"],
        env=os.environ | {"XLA_FLAGS": "--help", "JAX_PLATFORMS": "cpu"},
        capture_output=True,
    ).stderr.decode(errors="replace")
    return [flag for flag in flags if flag.partition("=")[0] + "=" in listing]


# These must be set before JAX is imported.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The programs are tiny and run once, so making their machine code is most of the suite's time.
QUICK = known_to_xla(
    "--xla_cpu_parallel_codegen_split_count=1", "--xla_cpu_use_fusion_emitters=false"
)
os.environ["XLA_FLAGS"] = " ".join(
    ["--xla_force_host_platform_device_count=4", *QUICK, os.environ.get("XLA_FLAGS", "")]
).strip()
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# A GPU would otherwise multiply float32 matrices in TF32, to three digits.
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "float32")


def pytest_addoption(parser):
    parser.addoption("--jax", help="fail unless this JAX release is the one installed")
    parser.addoption("--backend", choices=["cpu", "gpu"], help="fail unless arrays go there")
    parser.addoption("--record", metavar="ROW", help="write the result under matrix/results")


def keep_jaxs_own_pmap(jax):
    """optax 0.2.7 turns the old `pmap` back on as it is imported, for every test after it."""
    option = "jax_pmap_shmap_merge"
    if jax.config.values.get(option):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            import optax  # noqa: F401

            jax.config.update(option, True)


def pytest_sessionstart(session):
    import jax

    keep_jaxs_own_pmap(jax)
    release, backend = map(session.config.getoption, ("--jax", "--backend"))
    if release not in (None, jax.__version__):
        raise pytest.UsageError(f"Asked for JAX {release}, and {jax.__version__} is installed.")
    if backend is not None:
        (device,) = jax.numpy.zeros(1).devices()
        if device.platform != backend:
            raise pytest.UsageError(
                f"Asked for the {backend} backend, and arrays are on {device.platform}. A GPU "
                "needs a CUDA build of JAX, a driver that it supports, and JAX_PLATFORMS unset."
            )


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    row, stats = config.getoption("--record"), terminalreporter.stats
    ran_to_the_end = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    is_worker = hasattr(config, "workerinput")  # of pytest-xdist, which sees only its own tests
    if row and not is_worker and (ran_to_the_end or stats.get("error")):
        import jax

        from matrix import report, results

        name = f"{jax.__version__}-installed" if row == "installed" else row
        results.record(name, stats, time.monotonic() - STARTED)
        if row == "installed":  # There may be no nox to do it.
            report.main()


@pytest.fixture(autouse=True)
def _note_where_it_ran(request, monkeypatch):
    """A test ran on the backend if it compiled for it, and not only for a mesh of one device."""
    if not request.config.getoption("--record"):
        return
    import jax
    from jax._src import compiler

    text = request.node.nodeid + inspect.getsource(request.function)
    if jax.device_count() == 1 and re.search("mesh|shard|pmap", text, re.IGNORECASE):
        return
    original = compiler.compile_or_get_cached

    def compile_and_note(backend, *args, **kwargs):
        if backend.platform == jax.default_backend():
            request.node.user_properties[:] = [("on_backend", True)]
        return original(backend, *args, **kwargs)

    monkeypatch.setattr(compiler, "compile_or_get_cached", compile_and_note)


@pytest.fixture(autouse=True, scope="module")
def _short_garbage_collections():
    """JAX's caches make a full collection slow, and `checking_leaks` walks every object."""
    gc.freeze()
