import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

import jaxcompat as jc
from tests.helpers import OURS, assert_close, key_bits

ROWS = np.arange(2.0 * jax.device_count() * 3, dtype="f").reshape(-1, 3) / 10

THROUGH = OURS | {
    "checkpointed_scan": lambda f: jc.checkpointed_for_loop(f, length=1),
    "fori_loop": lambda f: jc.fori_loop(0, 1, lambda i, _: f(), None),
    "while_loop": lambda f: jc.while_loop(lambda i: i < 1, lambda i: (f(), i + 1)[1], 0),
    "bounded_while_loop": lambda f: jc.bounded_while_loop(
        lambda i: i < 1, lambda i: (f(), i + 1)[1], 0, max_steps=3, base=2
    ),
}


@pytest.fixture(params=["Auto", "Explicit"])
def mesh(request):
    options = {}
    if request.param == "Explicit":
        if not jc.features.explicit_sharding:
            pytest.skip("this JAX has no Explicit axes")
        options["axis_types"] = (jax.sharding.AxisType.Explicit,)
    mesh = jc.sharding.make_mesh((jax.device_count(),), ("x",), **options)
    with jc.sharding.set_mesh(mesh):
        yield mesh


def placed(mesh, value, *axes):
    return jax.device_put(value, NamedSharding(mesh, P(*axes)))


def is_placed(array, mesh, *axes):
    return array.sharding.is_equivalent_to(NamedSharding(mesh, P(*axes)), array.ndim)


@pytest.mark.parametrize("through", THROUGH.values(), ids=THROUGH.keys())
def test_states_keep_their_sharding(mesh, through):
    rows, scale = jc.State(placed(mesh, ROWS, "x")), jc.State(placed(mesh, np.float32(2)))

    def f():
        rows.value -= jc.grad(lambda: (scale.value * rows.value**2).sum(), wrt=rows)()
        scale.value += 1

    through(f)
    assert_close((rows.value, scale.value), (-3 * ROWS, 3.0))
    assert is_placed(rows.value, mesh, "x")
    assert is_placed(scale.value, mesh)


def test_a_loop_takes_sharded_rows_and_vmap_maps_a_sharded_axis(mesh):
    rows = jc.State(placed(mesh, ROWS, "x"))

    def add(x):
        rows.value += x

    jc.checkpointed_for_loop(
        jc.vmap(add, in_states=rows), placed(mesh, np.stack([ROWS] * 3), None, "x"), base=2
    )
    assert_close(rows.value, 4 * ROWS)
    assert is_placed(rows.value, mesh, "x")


def test_sharded_lanes_draw_their_own_numbers(mesh):
    rng, lanes = jc.RandomState(0), placed(mesh, np.arange(len(ROWS)), "x")
    plain = jax.vmap(lambda i: jax.random.uniform(jax.random.fold_in(jax.random.key(0), i)))
    try:
        jax.jit(plain)(lanes)
    except ValueError:
        pytest.skip("JAX before 0.7.0 cannot draw from one key along an Explicit axis")
    draws = jc.jit(jc.vmap(lambda _: jax.random.uniform(rng.split_key())))(lanes)
    assert len(set(draws.tolist())) == len(ROWS)


def test_in_and_out_shardings_apply_to_arguments_and_outputs():
    mesh = jc.sharding.make_mesh((jax.device_count(),), ("x",))
    split, whole = NamedSharding(mesh, P("x")), NamedSharding(mesh, P())
    last = jc.State(jnp.zeros_like(ROWS))

    def f(n, x, state):
        state.value = x * n
        return x

    for in_shardings in (split, (split, None)):
        g = jc.jit(f, static_argnums=0, in_shardings=in_shardings, out_shardings=whole)
        for _ in range(2):
            assert is_placed(g(2, ROWS, last), mesh)
        assert is_placed(last.value, mesh, "x")
    with pytest.raises(ValueError, match="1 entries for 2"):
        jc.jit(f, static_argnums=0, in_shardings=(split,))(2, ROWS, last)


def test_a_state_may_be_read_inside_shard_map():
    mesh = jc.sharding.make_mesh((jax.device_count(),), ("x",))
    scale = jc.State(jnp.float32(2), name="scale")
    over = lambda f: jc.sharding.shard_map(f, mesh=mesh, in_specs=P("x"), out_specs=P("x"))
    f = jc.jit(over(lambda x: jc.jit(lambda x: x * scale.value)(x) + 0 * scale.value))
    for value in (2, 3):
        scale.value = jnp.float32(value)
        assert_close(f(ROWS), value * ROWS)
    with pytest.raises(jc.TraceContextError, match="'scale'"):
        jc.jit(over(lambda x: (setattr(scale, "value", x), x)[1]))(ROWS)


def test_a_checked_branch_may_return_sharded_arrays_and_keys(mesh):
    keys = placed(mesh, jax.random.split(jax.random.key(0), len(ROWS)), "x")
    rows = jc.State(placed(mesh, ROWS, "x"))

    def double(keys):
        jc.jit_error_if(rows.value < 0, "negative")
        rows.value *= 2
        return keys

    assert key_bits(jc.cond(True, double, lambda keys: keys, keys)) == key_bits(keys)
    assert_close(rows.value, 2 * ROWS)
    assert is_placed(rows.value, mesh, "x")
