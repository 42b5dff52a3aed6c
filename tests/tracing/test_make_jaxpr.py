import copy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from jaxcompat import core
from tests.helpers import Counter, Scale, assert_close, counted


@pytest.fixture
def parts():
    w = jc.State(jnp.arange(3.0), name="w")
    stats = jc.State({"n": jnp.int32(0), "sum": jnp.zeros(3)}, name="stats")

    def step(x, scale=1.0):
        y = w.value * x * scale
        stats.value = {"n": stats.value["n"] + 1, "sum": stats.value["sum"] + y}
        return {"y": y.sum()}

    return w, stats, step


def test_the_jaxpr_takes_arguments_then_states_and_returns_outputs_then_states(parts):
    w, stats, step = parts
    closed, states = jc.make_jaxpr(step)(2.0)
    assert isinstance(closed, core.ClosedJaxpr)
    assert states == (w, stats)
    assert stats.value["n"] == 0
    core.check_jaxpr(closed.jaxpr)
    results = core.eval_jaxpr(closed.jaxpr, closed.consts, 2.0, np.ones(3, "f"), 4, np.ones(3, "f"))
    assert_close(results, [6.0, np.ones(3), 5, np.full(3, 3.0)])


def test_the_equations_are_those_of_the_pure_twin():
    w = jc.State(jnp.ones(3))
    ours, _ = jc.make_jaxpr(lambda x: jnp.sin(w.value * x) + np.arange(3.0))(jnp.ones(3))
    twin = jax.make_jaxpr(lambda x, w: (jnp.sin(w * x) + np.arange(3.0), w))(jnp.ones(3), w.value)
    assert str(ours) == str(twin)


def test_the_record(parts):
    w, stats, step = parts
    stateful = jc.StatefulFunction(step)
    record = stateful.make_jaxpr(2.0)
    assert stateful.fun is step
    assert (record.states, record.read_states, record.write_states) == ((w, stats), (w,), (stats,))
    assert record.out_shape == jax.eval_shape(lambda: {"y": jnp.ones(3).sum()})
    assert jc.make_jaxpr(step, return_shape=True)(2.0)[2] == record.out_shape
    with pytest.raises(AttributeError):
        record.states = ()


def test_equal_arrays_and_overwritten_states_each_get_an_input():
    zeros = jnp.zeros(2)
    a, b, c = jc.State(zeros), jc.State(zeros), jc.State(zeros)
    closed, states = jc.make_jaxpr(lambda: setattr(c, "value", a.value - b.value))()
    assert states == (a, b, c)
    core.check_jaxpr(closed.jaxpr)
    assert_close(core.eval_jaxpr(closed.jaxpr, [], zeros + 5, zeros + 2, zeros)[2], zeros + 3)


def test_jaxpr_call_is_pure_and_calling_writes_back(parts):
    w, stats, step = parts
    stateful = jc.StatefulFunction(step)
    new, out = stateful.jaxpr_call([jnp.ones(3), stats.value], 2.0, scale=2.0)
    assert_close((new, out), ([np.ones(3), {"n": 1, "sum": np.full(3, 4.0)}], {"y": 12.0}))
    assert stats.value["n"] == 0
    assert_close(stateful(2.0), {"y": 6.0})
    assert_close(stats.value, {"n": 1, "sum": 2 * w.value})


def test_jaxpr_call_works_under_bare_transforms():
    model, w = Counter(), jc.State(jnp.float32(3))
    stateful = jc.StatefulFunction(lambda x: model.add(w.value * x))
    values = jc.get_values(stateful.make_jaxpr(1.0).states)
    with jax.checking_leaks():
        assert_close(jax.jit(stateful.jaxpr_call)(values, 2.0), ((3.0, 6.0), 6.0))
        assert_close(jax.grad(lambda v: stateful.jaxpr_call(v, 2.0)[1])(values), (2.0, 1.0))
        xs = jnp.arange(3.0)
        assert_close(jax.vmap(lambda x: stateful.jaxpr_call(values, x)[1])(xs), 3 * xs)
        assert_close(jax.lax.scan(stateful.jaxpr_call, values, xs)[1], 3 * xs.cumsum())
    assert model.total.value == 0


def test_jaxpr_call_follows_the_types_of_the_values_it_is_given():
    gain = jc.State(300.0)
    stateful = jc.StatefulFunction(lambda: gain.value * jnp.float16(300))
    assert stateful.jaxpr_call([jnp.float32(300)])[1] == 90000
    assert stateful.jaxpr_call([300.0])[1].dtype == jnp.float16


def test_jaxpr_call_refuses_the_wrong_values(parts):
    w, _, step = parts
    stateful = jc.StatefulFunction(step)
    with pytest.raises(ValueError, match=r"touches 2 States, and got 1 .*'w'.*'stats'"):
        stateful.jaxpr_call([w.value], 1.0)
    with pytest.raises(TypeError, match="list or tuple"):
        stateful.jaxpr_call(w.value, 1.0)


def test_jaxpr_call_refuses_the_values_of_other_states():
    a, b = jc.State(1.0), jc.State(10.0, name="b")
    stateful = jc.StatefulFunction(lambda x: a.value if x.ndim else b.value)
    values = jc.get_values(stateful.make_jaxpr(jnp.ones(2)).states)
    with pytest.raises(ValueError, match=r"'b'.*not the States that make_jaxpr reported"):
        stateful.jaxpr_call(values, jnp.ones(()))


def test_jaxpr_call_refuses_to_lose_a_static_write():
    flag = jc.StaticState(True, name="flag")
    stateful = jc.StatefulFunction(lambda: setattr(flag, "value", False))
    with pytest.raises(jc.TraceContextError, match="'flag'"):
        stateful.jaxpr_call([])
    assert flag.value is True
    stateful()
    assert flag.value is False


def test_one_trace_serves_every_method_until_the_cache_is_cleared():
    model = Counter()
    body = counted(model.add)
    stateful = jc.StatefulFunction(body)
    assert stateful.make_jaxpr(1.0).jaxpr is stateful.make_jaxpr(2.0).jaxpr
    stateful.jaxpr_call([model.total.value], 1.0)
    stateful(1.0)
    assert len(body.runs) == 1
    stateful.clear_cache()
    stateful(1.0)
    assert len(body.runs) == 2


def test_static_arguments_by_number_and_name():
    def f(x, n, *, mode):
        return x * n if mode == "times" else x + n

    traced = jc.make_jaxpr(f, static_argnums=1, static_argnames="mode")
    for mode, primitive in (("times", "mul"), ("plus", "add")):
        closed, _ = traced(1.0, n=2.0, mode=mode)
        assert (len(closed.in_avals), closed.eqns[0].primitive.name) == (1, primitive)


def test_shapes_stand_in_for_arguments():
    closed, _ = jc.make_jaxpr(jnp.sin)(jax.ShapeDtypeStruct((2, 3), jnp.float16))
    assert closed.in_avals == [core.typeof(jnp.ones((2, 3), jnp.float16))]


def test_axis_env_lets_collectives_trace_and_run():
    w = jc.State(jnp.float32(2))
    stateful = jc.StatefulFunction(lambda x: jax.lax.psum(w.value * x, "i"), axis_env=[("i", 3)])
    assert "psum" in str(stateful.make_jaxpr(1.0).jaxpr)
    run = jax.vmap(lambda x: stateful.jaxpr_call([w.value], x)[1], axis_name="i")
    assert_close(run(jnp.arange(3.0)), np.full(3, 6.0))
    with pytest.raises(TypeError, match="pairs"):
        jc.make_jaxpr(jnp.sin, axis_env=["i", 3])


def test_the_size_of_a_named_axis_is_part_of_the_key():
    size = jc.jit(lambda: jnp.asarray(jax.lax.psum(1, "i")))
    for n in (2, 5):
        with core.extend_axis_env("i", n):
            assert jc.StatefulFunction(size)() == n
    with pytest.raises(NameError):
        jax.lax.psum(1, "i")


def test_abstracted_axes_work_or_are_refused():
    model = Counter()

    def f(x):
        model.add(1.0)
        return jax.lax.sin(x)

    if not jc.features.abstracted_axes:
        with pytest.raises(jc.UnsupportedFeatureError, match=rf"{jax.__version__}.*0\.8\.0"):
            jc.make_jaxpr(f, abstracted_axes=("n",))
        return
    for axes in (("n",), {0: "n"}, ({0: "n"},)):
        stateful = jc.StatefulFunction(f, abstracted_axes=axes)
        record = stateful.make_jaxpr(jnp.ones(3))
        size, x, _ = record.jaxpr.jaxpr.invars
        assert x.aval.shape == (size,)
        assert record.states == (model.total,)
    assert_close(stateful(jnp.ones(4)), np.sin(np.ones(4)))
    assert model.total.value == 1


@pytest.mark.parametrize("wrap", [jc.make_jaxpr, jc.jit, jc.checkpoint])
def test_jax_errors_name_the_function_and_the_argument(wrap):
    def my_step(mode, model, gate):
        return 1 if gate["open"] else 0

    with pytest.raises(jax.errors.ConcretizationTypeError, match=r"(?s)my_step.*gate\['open'\]"):
        wrap(my_step, static_argnums=0)("train", Counter(), {"a": 1, "open": True})


def test_jax_errors_name_the_state():
    state = jc.State(1.0, name="threshold")
    with pytest.raises(jax.errors.ConcretizationTypeError, match="'threshold'"):
        jc.jit(lambda: 1 if state.value > 0 else 0)()


def test_equations_point_at_the_users_line():
    rng = jc.RandomState(0)
    closed, _ = jc.make_jaxpr(lambda: rng.split_key())()
    text = closed.jaxpr.pretty_print(source_info=True)
    assert "test_make_jaxpr.py" in text
    assert "random_state.py" not in text


def test_a_state_may_first_be_read_under_a_custom_derivative():
    w = jc.State(jnp.float32(3))
    scaled = jax.custom_jvp(lambda x: x * w.value)
    scaled.defjvps(lambda t, y, x: t)
    f = jc.jit(lambda x: scaled(x) + w.value)
    assert f(2.0) == 9
    w.value = jnp.float32(4)
    assert f(2.0) == 12


def test_jaxs_own_checks_accept_the_jaxpr(parts):
    with jax.enable_checks(True):
        assert_close(jc.jit(lambda x: parts[2](x * np.ones(3)))(2.0), {"y": 6.0})


def test_jaxpr_call_refuses_an_order_of_states_that_it_cannot_know():
    states = [jc.State(float(i)) for i in range(3)]
    stateful = jc.StatefulFunction(lambda x: [states[(x.ndim + i) % 3].value for i in range(3)])
    stateful.make_jaxpr(jnp.ones(())), stateful.make_jaxpr(jnp.ones(1))
    with pytest.raises(ValueError, match="order that depends on its arguments"):
        stateful.jaxpr_call([0.0, 1.0, 2.0], jnp.ones((1, 1)))


def test_a_copy_of_a_stateful_function_has_the_copy_of_its_model():
    model = Scale(2)
    model.stateful = jc.StatefulFunction(model)
    model.stateful.make_jaxpr(1.0)
    twin = copy.deepcopy(model)
    twin.w.value += 1
    assert (model.stateful(1.0), twin.stateful(1.0)) == (2, 3)
