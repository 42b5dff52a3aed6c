import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from jaxcompat import core
from jaxcompat._adapters.traces import trace_to_jaxpr as tracing
from tests.helpers import Counter, assert_close

VECTOR = core.ShapedArray((3,), np.dtype("float32"))


@pytest.fixture(params=["probed", "public"])
def any_tracer(request, monkeypatch):
    """Also the way of tracing that is kept for a JAX with neither internal function."""
    if request.param == "public":
        monkeypatch.setattr(tracing, "_trace", tracing._trace_public)


@pytest.mark.usefixtures("any_tracer")
def test_constants_and_inputs_are_split_as_make_jaxpr_splits_them():
    table = jnp.arange(3.0)
    closed = core.trace_to_jaxpr(lambda x, y: [x * table, y], [VECTOR, core.typeof(1.0)])
    assert str(closed) == str(jax.make_jaxpr(lambda x, y: [x * table, y])(table, 1.0))
    assert (len(closed.jaxpr.constvars), len(closed.jaxpr.invars)) == (1, 2)
    assert closed.out_avals[1].weak_type
    assert_close(core.eval_jaxpr(closed.jaxpr, closed.consts, table, 2.0), [table**2, 2.0])


@pytest.mark.usefixtures("any_tracer")
def test_states_are_found_by_either_tracer():
    model = Counter()
    assert [model.jitted_add(2.0) for _ in range(2)] == [2, 4]


def test_errors_name_the_function_and_the_argument():
    def my_rule(left, right):
        return [left if right[0] else -left]

    with pytest.raises(jax.errors.ConcretizationTypeError, match=r"(?s)my_rule.*right"):
        core.trace_to_jaxpr(my_rule, [VECTOR, VECTOR])


def test_a_named_axis_exists_only_inside_its_block():
    def total(x):
        return [jax.lax.psum(x, "i")]

    with core.extend_axis_env("i", 4):
        assert "psum" in str(core.trace_to_jaxpr(total, [VECTOR]))
    with pytest.raises(NameError, match="i"):
        core.trace_to_jaxpr(total, [VECTOR])


def test_version_and_features_describe_this_jax():
    assert str(jc.jax_version) == jax.__version__
    assert jc.features.closed_jaxpr_is_jaxpr == isinstance(jax.make_jaxpr(abs)(1), core.Jaxpr)
    assert jc.features.tracer.startswith("trace_to_jaxpr_dynamic")
    with pytest.raises(AttributeError):
        jc.features.tracer = "other"


IMPORT = """
import importlib, sys, warnings
warnings.simplefilter("error")
import jax
from jax._src import xla_bridge

real, jax.__version__ = jax.__version__, "0.4.24"
try:
    import jaxcompat
except ImportError as error:
    print(error)

jax.__version__ = "99.0.0.dev20990101"
settings = dict(jax.config.values)
import jaxcompat
print(jaxcompat.jax_version)
print([m for m in sys.modules if m.startswith(("tqdm", "jaxcompat_cli", "jaxcompat._legacy"))])
[getattr(jaxcompat, name) for name in jaxcompat.__all__]
# A module of JAX may define further options when it is imported.
print({name: jax.config.values[name] for name in settings} == settings, xla_bridge._backends)
"""


def test_import_refuses_an_old_jax_tries_a_new_one_and_starts_nothing(monkeypatch):
    monkeypatch.delenv("JAXCOMPAT_RUN", raising=False)  # Under `run`, a child imports us with JAX.
    run = subprocess.run([sys.executable, "-c", IMPORT], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    refusal, *rest = run.stdout.splitlines()
    assert "needs JAX 0.4.25 or later, and found 0.4.24" in refusal
    assert rest == ["99.0.0.dev20990101", "[]", "True {}"]
