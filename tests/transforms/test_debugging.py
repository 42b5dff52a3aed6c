"""Debugging is as good as with `jax.jit`."""

import contextlib
import logging
import traceback

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import Counter, Scale


@contextlib.contextmanager
def setting(name, value):
    before = getattr(jax.config, name)
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, before)


def frames_of_a_shape_error():
    w = jc.State(jnp.ones(3))

    def mismatch(x):
        return w.value @ x

    f = jc.jit(jc.grad(lambda xs: jc.for_loop(mismatch, xs).sum()))
    with pytest.raises(TypeError) as caught:
        f(jnp.ones((2, 4)))
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert "mismatch" in [frame.name for frame in frames]
    return [frame for frame in frames if frame.filename.startswith(jc.__path__[0] + "/")]


def test_tracebacks_hide_our_frames_unless_jax_is_told_not_to():
    with setting("jax_traceback_filtering", "auto"):
        assert len(frames_of_a_shape_error()) <= 3
    with setting("jax_traceback_filtering", "off"):
        assert len(frames_of_a_shape_error()) > 10


@pytest.mark.skipif(
    not hasattr(jax.config, "jax_explain_cache_misses"), reason="This JAX lacks the setting."
)
def test_cache_misses_are_explained(caplog):
    model, double = Scale(2), jc.StaticState(False, name="double")
    f = jc.jit(lambda x: model(x) * (1 + double.value))

    def explanation(x):
        caplog.clear()
        with setting("jax_explain_cache_misses", True), caplog.at_level(logging.WARNING):
            f(x)
        return " ".join(r.getMessage() for r in caplog.records if r.name == "jaxcompat")

    one = np.float32(1)
    assert "not been traced before" in explanation(one)
    assert explanation(one) == ""
    model.w.value = jnp.ones(3)
    assert "was float32[], and is now float32[3]" in explanation(one).partition("State 'w'")[2]
    double.value = True
    assert "was False, and is now True" in explanation(one).partition("'double'")[2]
    assert "argument x was float32[], and is now int32[]" in explanation(np.int32(1))


def test_debug_nans_shows_the_line_and_changes_no_state():
    counter = Counter(1)

    @jc.jit
    def f(x):
        counter.add(1.0)
        return jnp.log(x)

    with jax.debug_nans(True), pytest.raises(FloatingPointError) as caught:
        f(-1.0)
    lines = [frame.line for frame in traceback.extract_tb(caught.value.__traceback__)]
    assert ("return jnp.log(x)" in lines, counter.total.value) == (True, 1)


def test_a_lowered_program_names_states_and_arguments():
    model, counter = Scale(2), Counter()
    model.w.name = None
    lowered = jc.jit(lambda signal: counter.add(model(signal))).lower(1.0)
    text = lowered.compiler_ir().operation.get_asm(enable_debug_info=True)
    assert [name for name in ("total", "model_w", "signal") if f'"{name}"' not in text] == []


def test_eval_shape_and_trace_change_no_state():
    counter = Counter()
    f = jc.jit(counter.add)
    assert f.eval_shape(jnp.ones(3)).shape == (3,)
    if hasattr(jax.stages, "Traced"):
        traced = f.trace(jnp.float32(1))
        assert (len(traced.jaxpr.in_avals), counter.total.value) == (2, 0)
        assert traced.lower().compile()(jnp.float32(1)) == counter.total.value == 1
    else:
        with pytest.raises(jc.UnsupportedFeatureError, match=r"0\.4\.30"):
            f.trace(1.0)


MESH = jax.sharding.Mesh(np.array(jax.devices()[:1]), ("i",))
WHOLE = jc.sharding.P()


@pytest.mark.parametrize(
    ("bare", "cure"),
    [
        (lambda f: jax.jvp(f, (1.0,), (1.0,)), "jvp"),
        (lambda f: jax.jacfwd(f)(1.0), "jvp, jacfwd"),
        (lambda f: jax.pmap(f)(np.ones(1)), "shard_map"),
        (
            lambda f: jc.sharding.shard_map(f, mesh=MESH, in_specs=WHOLE, out_specs=WHOLE)(
                jnp.ones(1)
            ),
            "shard_map",
        ),
    ],
    ids=["jvp", "jacfwd", "pmap", "shard_map"],
)
def test_a_refused_write_names_the_replacement(bare, cure):
    state = jc.State(0.0)

    def write(x):
        state.value = x
        return x

    with pytest.raises(jc.TraceContextError, match=f"Use jaxcompat.{cure}"):
        bare(write)
