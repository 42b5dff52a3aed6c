"""Shared by the tests of States and transforms."""

import contextlib
import functools
import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import jaxcompat as jc


def assert_close(got, expected, tolerance=1e-5):
    assert jax.tree_util.tree_structure(got) == jax.tree_util.tree_structure(expected)
    for a, b in zip(*map(jax.tree_util.tree_leaves, (got, expected)), strict=True):
        assert np.shape(a) == np.shape(b)
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def load_file(path):
    """The names in a Python file. Python 3.15 warns about the frames that `runpy` makes."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)


def key_bits(key):
    return np.asarray(jax.random.key_data(key)).tolist()


def counted(fun):
    """`fun`, with the number of times that its body ran as `.runs`."""

    @functools.wraps(fun)
    def wrapper(*args, **kwargs):
        runs.append(None)
        return fun(*args, **kwargs)

    runs = wrapper.runs = []
    return wrapper


_compilations = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: _compilations.append(event) if "backend_compile" in event else None
)


@contextlib.contextmanager
def compilations():
    """Yields a list that holds, after the block, an entry for each XLA compilation in it."""
    start, seen = len(_compilations), []
    yield seen
    seen += _compilations[start:]


class Counter:
    def __init__(self, start=0.0):
        self.total = jc.State(jnp.float32(start), name="total")

    def add(self, x):
        self.total.value += x
        return self.total.value

    jitted_add = jc.jit(add)


# Each runs a function of no arguments once, under one of JAX's own transforms.
BARE_STAGING = {
    "jit": lambda f: jax.jit(lambda: f())(),
    "scan": lambda f: jax.lax.scan(lambda c, _: (c, f()), 0, None, 1),
    "cond": lambda f: jax.lax.cond(False, lambda: (f(), 0)[1], lambda: 0),
    "while": lambda f: jax.lax.while_loop(lambda i: i < 1, lambda i: (f(), i + 1)[1], 0),
    "checkpoint": lambda f: jax.checkpoint(lambda: f())(),
    "pmap": lambda f: jax.pmap(lambda x: (f(), x)[1])(np.ones(1)),
}
BARE_DIRECT = {
    "grad": lambda f: jax.grad(lambda x: (f(), x)[1])(1.0),
    "vmap": lambda f: jax.vmap(lambda x: (f(), x)[1])(jnp.ones(2)),
}
BARE = BARE_STAGING | BARE_DIRECT

# The same, under each of ours.
OURS = {
    "jit": lambda f: jc.jit(f)(),
    "StatefulFunction": lambda f: jc.StatefulFunction(f)(),
    "grad": lambda f: jc.grad(lambda x: (x, f()), has_aux=True)(1.0)[1],
    "vmap": lambda f: jc.vmap(f, axis_size=1, out_axes=None)(),
    "scan": lambda f: jc.for_loop(f, length=1),
    "cond": lambda f: jc.cond(True, f, f),
    "checkpoint": lambda f: jc.checkpoint(f)(),
}


class Scale:
    """The smallest model."""

    def __init__(self, w):
        self.w = jc.State(jnp.float32(w), name="w")

    def __call__(self, x):
        return self.w.value * x


def in_a_new_process(code):
    """For what depends on all that a process has traced before."""
    head = "import jax, jax.numpy as jnp, pytest, jaxcompat as jc\n"
    command = [sys.executable, "-W", "error", "-c", head + textwrap.dedent(code)]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def apart(test):
    """Run a test in a process of its own.

    In some releases, a callback that fails on several CPU devices can spoil every later call there.
    """

    @functools.wraps(test)
    def run(**arguments):
        in_a_new_process(f"""
            import importlib
            module = importlib.import_module({test.__module__!r})
            module.{test.__name__}.__wrapped__(**{arguments!r})
        """)

    return run


def random_test(examples):
    """Seeded and quick. JAXCOMPAT_EXAMPLES=500 makes a long run."""
    seeded = settings(
        max_examples=int(os.environ.get("JAXCOMPAT_EXAMPLES", examples)),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    # Hypothesis looks for what refers to its generator, and cannot see the objects that are frozen.
    unheard = pytest.mark.filterwarnings("ignore:It looks like `register_random`")
    return lambda test: unheard(seeded(test))
