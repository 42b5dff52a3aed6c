"""Values reach the State that they are meant for, and a failure harms none."""

import collections
import concurrent.futures
import dataclasses
import enum
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback

import jaxcompat as jc
from tests.helpers import OURS, apart, assert_close


class Positive(jc.State):
    """Stores a logarithm."""

    @property
    def value(self):
        return jnp.exp(super().value)

    @value.setter
    def value(self, new):
        jc.State.value.fset(self, jnp.log(new))


def test_get_and_set_values_move_the_stored_value_as_grad_does():
    rate = Positive(jnp.float32(0))
    assert jc.get_values(rate) == 0
    jc.set_values(rate, jc.get_values(rate) + jc.grad(lambda: rate.value, wrt=rate)())
    assert_close(rate.value, np.e)


def test_snapshots_share_nothing_that_can_be_edited():
    state = jc.State({"sum": np.zeros(2), "log": [0]})
    saved = jc.get_values(state)
    for _ in range(2):
        state.value["sum"] += 1
        state.value["log"].append(1)
        jc.set_values(state, saved)
        assert_close(state.value, {"sum": np.zeros(2), "log": [0]})


@pytest.mark.parametrize("wrong", [jnp.zeros(3), jnp.zeros(2, int), [jnp.zeros(2)]])
def test_strict_set_values_names_the_state_and_sets_none(wrong):
    states = [jc.State(jnp.ones(2)), jc.State(jnp.ones(2), name="bias")]
    with pytest.raises(TypeError, match=r"'bias'.* is float32\[2\]"):
        jc.set_values(states, [jnp.zeros(2), wrong], strict=True)
    assert states[0].value.tolist() == [1, 1]
    jc.set_values(states, [jnp.zeros(2), np.zeros(2, "float32")], strict=True)
    assert states[1].value.tolist() == [0, 0]


def test_states_takes_a_predicate():
    model = {"w": jc.State(jnp.ones((2, 2))), "b": jc.State(jnp.ones(2)), "on": jc.StaticState(1)}
    assert list(jc.states(model, lambda state: state.value.ndim == 2)) == ["w"]


def test_jaxpr_call_keeps_the_order_that_was_reported():
    a, b = jc.State(jnp.float32(8)), jc.State(jnp.float32(2))
    f = jc.StatefulFunction(lambda x: a.value / b.value if x.ndim else 1 / b.value * a.value)
    values = jc.get_values(f.make_jaxpr(jnp.ones(1)).states)
    assert f.jaxpr_call(values, jnp.float32(1)) == ((8, 2), 4)


def test_float0_pickles():
    loaded = pickle.loads(pickle.dumps(jc.State(np.zeros(3, jax.dtypes.float0)))).value
    assert (loaded.shape, loaded.dtype) == ((3,), jax.dtypes.float0)


@pytest.mark.parametrize("value", [1 << 50, {0: 1.0, "b": 2.0}], ids=["too large", "mixed keys"])
def test_a_value_that_jax_cannot_take_is_named(value):
    state = jc.State(value, name="odd")
    with pytest.raises(jc.JaxCompatError, match="'odd'"):
        jc.jit(lambda: state.value)()


@pytest.mark.skipif(not hasattr(jax, "new_ref"), reason="This JAX has no public Ref.")
def test_a_ref_is_refused():
    state = jc.State(jax.new_ref(jnp.ones(2)), name="buffer")
    with pytest.raises(TypeError, match=r"'buffer'.* holds a JAX Ref"):
        jc.jit(lambda: state.value[...])()


def test_a_large_state_shows_its_type():
    assert repr(jc.State({"w": jnp.ones((30, 20))}, name="big")) == (
        "State({'w': float32[30,20]}, name='big')"
    )
    assert repr(jc.State(1.5)) == "State(1.5)"


def test_a_false_static_state_used_as_a_condition_is_refused():
    assert jc.StaticState(True)
    with pytest.raises(TypeError, match=r"'training'.*Test its .value"):
        bool(jc.StaticState(False, name="training"))


def test_a_type_error_from_a_callback_is_not_taken_for_a_cache_miss():
    runs = []

    def refuse():
        runs.append(None)
        raise TypeError("refused")

    f = jc.jit(lambda bad: jc.jit_error_if(bad, refuse))
    f(False), f(False)
    with pytest.raises(TypeError, match="refused"):
        f(True)
    assert len(runs) == 1


def test_a_callback_cannot_write_what_its_function_writes():
    total = jc.State(jnp.float32(0), name="total")

    def reset():
        total.value = np.float32(5)

    @jc.jit
    def f():
        total.value += 1
        io_callback(reset, None)

    with pytest.raises(jc.TraceContextError, match=r"'total'.* in a callback"):
        f()
    assert total.value == 0


@apart
def test_a_check_on_a_sharded_state():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))
    sharding = jax.sharding.NamedSharding(mesh, jc.sharding.P("i"))
    state = jc.State(jax.device_put(jnp.ones(4), sharding))

    @jc.jit
    def f(step):
        state.value -= step
        jc.jit_error_if(state.value < 0, "down to {lowest}", lowest=state.value.min())

    f(1.0)
    with pytest.raises(jc.CheckError, match="down to -2"):
        f(2.0)
    assert state.value.tolist() == [0] * 4


@apart
def test_a_failed_pure_callback_leaves_a_sharded_state_whole():
    mesh, spec = jc.sharding.make_mesh((jax.device_count(),), ("i",)), jc.sharding.P("i")
    state = jc.State(jnp.ones(4))
    on_host = lambda x: x + {1: 1, 2: 1}[int(x[0])]
    specs = {"in_specs": (), "out_specs": None, "state_specs": {spec: state}}

    @jc.jit
    @jc.shard_map(mesh=mesh, check_vma=False, **specs)
    def f():
        state.value = jc.pure_callback(on_host, state.value, state.value)

    f(), f()
    with pytest.raises((jc.JaxRuntimeError, ValueError)):
        f()
    assert state.value.tolist() == [3] * 4


WIDE = [np.array([2**40]), np.int64(-(2**40)), np.array([2**63], np.uint64)]


@pytest.mark.parametrize("big", WIDE, ids=["array", "scalar", "unsigned"])
@pytest.mark.parametrize("transform", OURS)
def test_a_numpy_integer_that_jax_would_cut_is_refused(transform, big):
    tokens = jc.State(big, name="tokens")
    with pytest.raises(OverflowError, match=r"'tokens'.*x64"):
        OURS[transform](lambda: setattr(tokens, "value", tokens.value + 1))
    assert tokens.value is big


def test_a_warm_call_refuses_such_an_integer_too():
    tokens = jc.State({"seen": np.array([1])}, name="tokens")
    read = jc.jit(lambda: tokens.value["seen"] + 1)
    assert read() == read() == 2
    tokens.value["seen"][0] = 2**40
    with pytest.raises(OverflowError, match="'tokens'"):
        read()
    tokens.value = {"seen": np.array([5])}
    assert read() == 6


def test_a_worker_thread_cannot_put_a_tracer_into_a_state():
    last = jc.State(0.0, name="last")
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        for wrap in (lambda x: x, lambda x: {"x": [x]}):
            record = lambda x, wrap=wrap: pool.submit(setattr, last, "value", wrap(x)).result()
            with pytest.raises(jc.TraceContextError, match=r"'last'.*another thread"):
                jc.jit(record)(1.0)
    assert last.value == 0


@dataclasses.dataclass(frozen=True)
class Options:
    scale: object


Mode = enum.Enum("Mode", "train test")
Pair = collections.namedtuple("Pair", "scale rest")


@pytest.mark.parametrize("make", [Options, lambda scale: Pair(scale, Mode.train)])
def test_a_static_record_is_traced_once_for_each_value_of_each_type(make):
    options, seen = jc.StaticState(make(1)), []
    f = jc.jit(lambda: seen.append(options.value.scale))
    for scale in (1, 1.0, 1, True, 1.0):
        options.value = make(scale)
        f()
    assert list(map(type, seen)) == [int, float, bool]


def test_equal_static_records_with_other_states_are_told_apart():
    options = jc.StaticState(None)
    f = jc.jit(lambda: options.value.scale.value)
    for scale in (2.0, 3.0):
        options.value = Options(jc.State(scale))
        assert f() == scale
