import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jaxcompat as jc
from tests.helpers import OURS, Counter, apart, assert_close, key_bits

N = jax.device_count()
ROWS = np.arange(2.0 * N * 3, dtype="f").reshape(-1, 3) / 10
needs_shards = pytest.mark.skipif(N < 2, reason="one device has no second shard")


@pytest.fixture
def mesh():
    return jc.sharding.make_mesh((N,), ("x",))


def over(mesh, f, in_specs=P("x"), out_specs=P("x"), **options):
    return jc.shard_map(f, mesh=mesh, in_specs=in_specs, out_specs=out_specs, **options)


@pytest.mark.parametrize("check_vma", [True, False])
@pytest.mark.parametrize("outer", [jc.jit, lambda f: f], ids=["jit", "eager"])
def test_sharded_and_replicated_states(mesh, outer, check_vma):
    rows, stats, mode = jc.State(ROWS), jc.State({"mean": 0.0, "n": 0}), jc.StaticState("new")

    def f(x):
        assert rows.value.shape == (2, 3)
        rows.value = rows.value + x
        stats.value["mean"] = lax.pmean(x.mean(), "x")
        stats.value["n"] += 1
        mode.value = "used"
        return rows.value

    out = outer(over(mesh, f, state_specs={P("x"): rows}, check_vma=check_vma))(ROWS)
    assert_close((out, rows.value), (2 * ROWS, 2 * ROWS))
    assert_close(stats.value, {"mean": ROWS.mean(), "n": 1})
    assert mode.value == "used"
    assert rows.value.sharding.is_equivalent_to(NamedSharding(mesh, P("x")), 2)


@pytest.mark.parametrize("explicit", [False, True], ids=["Auto", "Explicit"])
@pytest.mark.parametrize("name", ["jit", "grad", "vmap", "scan", "checkpoint"])
def test_it_nests_with_the_others(name, explicit):
    if explicit and not jc.features.explicit_sharding:
        pytest.skip("this JAX has no Explicit axes")
    options = {"axis_types": (jax.sharding.AxisType.Explicit,)} if explicit else {}
    mesh = jc.sharding.make_mesh((N,), ("x",), **options)
    with jc.sharding.set_mesh(mesh):
        rows = jc.State(jax.device_put(ROWS, NamedSharding(mesh, P("x"))))
        total = jc.State(jax.device_put(np.float32(1), NamedSharding(mesh, P())))

        def f():
            rows.value *= total.value + 1
            total.value += lax.psum(rows.value.sum(), "x")

        sharded = jc.shard_map(
            lambda: (OURS[name](f), None)[1], in_specs=(), out_specs=P(), state_specs={P("x"): rows}
        )
        jc.jit(lambda: OURS[name](sharded))()
    assert_close((rows.value, total.value), (2 * ROWS, 1 + 2 * ROWS.sum()))


def test_gradients_of_both_kinds_of_state(mesh):
    rows, scale, calls = jc.State(ROWS), jc.State(np.float32(2)), Counter()

    def loss(x):
        calls.add(1)
        return lax.psum((scale.value * x * rows.value**2).sum(), "x")

    f = over(mesh, loss, out_specs=P(), state_specs={P("x"): rows})
    got = jc.jit(jc.grad(f, wrt=(rows, scale)))(ROWS)
    assert_close(got, (4 * ROWS**2, (ROWS**3).sum()), 1e-4)
    assert calls.total.value == 1


@pytest.mark.parametrize("check_vma", [True, False])
@pytest.mark.parametrize("name", ["jit", "scan", "vmap", "plain"])
def test_each_shard_draws_its_own_numbers(mesh, name, check_vma):
    rng, twin = jc.RandomState(0), jc.RandomState(0)
    draw = lambda: jax.random.bits(rng.split_key())
    inner = {
        "jit": jc.jit(draw),
        "scan": lambda: jc.for_loop(draw, length=1),
        "vmap": jc.vmap(draw, axis_size=1),
        "plain": draw,
    }[name]
    both = lambda: jnp.stack([inner(), inner()]).ravel()
    f = jc.jit(over(mesh, both, in_specs=(), check_vma=check_vma))
    assert len({*f().tolist(), *f().tolist()}) == 4 * N
    twin.split_key(), twin.split_key()
    assert key_bits(rng.value) == key_bits(twin.value)


def test_a_listed_key_is_the_same_in_every_shard(mesh):
    rng = jc.RandomState(0)
    draw = lambda: jax.random.bits(rng.split_key(), (1,))
    got = jc.jit(over(mesh, draw, in_specs=(), state_specs={P(): rng}))()
    assert got.tolist() == jax.random.bits(jc.RandomState(0).split_key(), (1,)).tolist() * N


@needs_shards
@pytest.mark.parametrize(("name", "check_vma"), [("jit", True), ("plain", True), ("jit", False)])
@apart
def test_a_varying_write_to_a_replicated_state_is_refused(name, check_vma):
    mesh = jc.sharding.make_mesh((N,), ("x",))
    rows, shared = jc.State(ROWS), jc.State(np.zeros(N, "f"), name="shared")

    def f():
        rows.value = rows.value + 1
        shared.value = 1.0 * (jnp.arange(N) == lax.axis_index("x"))  # The sums are equal.

    body = jc.jit(f) if name == "jit" else f
    g = over(mesh, body, in_specs=(), state_specs={P("x"): rows}, check_vma=check_vma)
    with pytest.raises(jc.BatchAxisError, match=r"'shared'.*pmean"):
        jc.jit(g)()
    assert_close((rows.value, shared.value), (ROWS, np.zeros(N)))


@pytest.mark.skipif(N % 4 != 0, reason="a mesh of two axes needs four devices")
def test_a_write_may_vary_only_along_its_own_axes():
    mesh = jc.sharding.make_mesh((2, N // 2), ("x", "y"))
    rows = jc.State(ROWS, name="rows")

    def add(axis):
        rows.value += lax.axis_index(axis).astype("f")

    f = jc.jit(over(mesh, add, in_specs=(None,), state_specs={P("x"): rows}), static_argnums=0)
    f("x")
    assert_close(rows.value, ROWS + np.repeat([0, 1], N)[:, None])
    with pytest.raises(jc.BatchAxisError, match=r"'rows'.*\['y'\]"):
        f("y")


def test_a_model_goes_by_reference_and_the_decorator_form_works(mesh):
    @jc.shard_map(mesh=mesh, in_specs=P("x"), out_specs=P("x"))
    def f(model, batch):
        return batch["x"] * model.add(2.0)

    assert_close(jc.jit(f)(Counter(), {"x": ROWS}), 2 * ROWS)


@needs_shards
@pytest.mark.parametrize(
    ("value", "spec", "message"),
    [
        (ROWS, P("y"), "no axis 'y'"),
        (np.ones(N + 1), P("x"), "cannot split"),
        (1.0, P("x"), "cannot split"),
        (ROWS, P("x"), r"shape \(\)"),
    ],
)
def test_a_state_that_does_not_fit_is_named(mesh, value, spec, message):
    state = jc.State(value, name="culprit")
    f = over(mesh, lambda: state.__setattr__("value", 0.0), (), state_specs={spec: state})
    with pytest.raises(jc.BatchAxisError, match=f"'culprit'.*{message}"):
        f()
    assert state.value is value


def test_bad_options(mesh):
    state = jc.State(ROWS, name="culprit")
    with pytest.raises(jc.BatchAxisError, match="'culprit'"):
        over(mesh, abs, state_specs={P("x"): state, P(): state})
    with pytest.raises(TypeError, match="PartitionSpecs to States"):
        over(mesh, abs, state_specs=[state])
    with pytest.raises(ValueError, match="each of the 1 arguments"):
        over(mesh, abs, in_specs=(P(), P()))(ROWS)
    with pytest.raises(ValueError, match="no mesh"):
        over(None, abs)(ROWS)


@needs_shards
@pytest.mark.skipif(not jc.features.explicit_sharding, reason="this JAX has no Explicit axes")
def test_keys_and_unlisted_states_on_an_explicit_mesh():
    mesh = jc.sharding.make_mesh((N,), ("x",), axis_types=(jax.sharding.AxisType.Explicit,))
    with jc.sharding.set_mesh(mesh):
        rng = jc.RandomState(jax.device_put(jax.random.key(0), NamedSharding(mesh, P())))
        rows = jc.State(jax.device_put(ROWS, NamedSharding(mesh, P("x"))), name="rows")
        f = jc.jit(over(mesh, jc.jit(lambda: jax.random.bits(rng.split_key(), (1,))), ()))
        assert len({*f().tolist(), *f().tolist()}) == 2 * N
        with pytest.raises(jc.BatchAxisError, match=r"'rows'.*state_specs"):
            jc.jit(over(mesh, lambda: rows.value, ()))()
