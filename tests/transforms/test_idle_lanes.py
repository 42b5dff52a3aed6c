"""Under `vmap`, a check fails only in a lane that the Python loop would have brought to it."""

import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import jaxcompat as jc
from tests.helpers import assert_close


def root(x):
    jc.jit_error_if(x < 0, "root of {}", x)
    jc.jit_error_if(x == 7, "unlucky {}", x)
    return jnp.sqrt(x + 1)


def lower(x):
    return x - 1 - 0 * root(x)


def steps(x):
    return jnp.int32(jnp.maximum(jnp.floor(x) + 1, 0))


def by_python(name, x):
    """The value and the slope."""
    if name in LOOPS:
        return x - max(np.floor(x) + 1, 0), 1.0
    return (np.sqrt(x + 1), 0.5 / np.sqrt(x + 1)) if x >= 0 else (-x, -1.0)


BRANCHES = {
    "cond": lambda x: jc.cond(x >= 0, root, jnp.negative, x),
    "closure": lambda x: jc.cond(x < 0, lambda: -x, lambda: jc.jit(root)(x)),
    "switch": lambda x: jc.switch(jnp.where(x < 0, -3, 9), [jnp.negative, root], x),
    "ifelse": lambda x: jc.ifelse(
        [x < 0], [jnp.negative, lambda x: jc.ifelse([x >= 0], [root], x)], x
    ),
    "inner loop": lambda x: jc.cond(
        x < 0, jnp.negative, lambda x: jc.for_loop(root, x[None])[0], x
    ),
}
LOOPS = {
    "bounded": lambda x: jc.bounded_while_loop(lambda x: x >= 0, lower, x, max_steps=9, base=3),
    "while": lambda x: jc.while_loop(lambda x: x >= 0, lower, x),
    "fori": lambda x: jc.fori_loop(0, steps(x), lambda i, x: lower(x), x),
}
GUARDED = BRANCHES | LOOPS


@pytest.mark.parametrize("name", GUARDED)
def test_only_the_lanes_that_reach_a_check_can_fail_it(name):
    f = jc.jit(jc.vmap(jc.vmap(GUARDED[name])))
    for rows in ([[-1, 3], [2, -4]], [[-1, -2], [-3, 1]], [[-1, -2], [-3, -4]]):
        expected = [[by_python(name, x)[0] for x in row] for row in rows]
        assert_close(f(np.float32(rows)), np.array(expected))
    with pytest.raises(jc.CheckError, match="unlucky 7"):
        f(np.float32([[-1, -2], [-3, 7]]))


@pytest.mark.parametrize("name", ["cond", "inner loop", "bounded"])
@pytest.mark.parametrize(
    "slopes",
    [lambda f: jc.vmap(jc.grad(f)), lambda f: jc.grad(lambda xs: jc.vmap(f)(xs).sum())],
    ids=["vmap of grad", "grad of vmap"],
)
def test_gradients_pass_the_idle_lanes(name, slopes):
    f, xs = jc.jit(slopes(GUARDED[name])), np.float32([-3, 3, 0.5])
    with jax.checking_leaks():
        assert_close(f(xs), np.array([by_python(name, x)[1] for x in xs]))
    with pytest.raises(jc.CheckError, match="unlucky 7"):
        f(np.float32([-3, 7, 0.5]))


def test_a_checked_branch_leaves_the_states_and_keys_of_idle_lanes_alone():
    def run(check):
        rng, total = jc.RandomState(0), jc.State(jnp.zeros(3))

        def draw(x):
            check(x)
            total.value += x + jax.random.uniform(rng.split_key())

        def f(x):
            jc.cond(x >= 0, draw, lambda x: None, x)
            return jax.random.uniform(rng.split_key())

        return jc.vmap(f, in_states=total)(np.float32([-1, 2, 3])), total.value

    assert_close(run(root), run(lambda x: None))


def test_a_while_condition_may_hold_a_check():
    f = jc.vmap(lambda x: jc.while_loop(lambda x: root(x) > 1.5, lambda x: x - 1, x))
    assert_close(f(np.float32([0, 4])), np.array([0, 1]))
    with pytest.raises(jc.CheckError, match="unlucky 7"):
        f(np.float32([0, 9]))


def test_a_check_keeps_a_weak_type_and_takes_no_lanes_at_all():
    branch = lambda x: (root(x), 2.0)[1]
    assert jc.core.typeof(jc.cond(True, branch, lambda x: 3.0, 1.0)).weak_type
    assert jc.vmap(BRANCHES["cond"])(jnp.zeros(0)).shape == (0,)


@pytest.mark.parametrize("name", ["cond", "inner loop", "bounded"])
def test_checks_work_inside_shard_map(name):
    mesh = jc.sharding.make_mesh((jax.device_count(),), ("x",))
    xs = np.linspace(-2, 2, jax.device_count(), dtype="f")

    def sharded(f):
        body = lambda x: f(x[0])[None]
        return jc.jit(jc.sharding.shard_map(body, mesh=mesh, in_specs=P("x"), out_specs=P("x")))

    try:
        sharded(lambda x: jax.lax.cond(x < 0, jnp.negative, jnp.sqrt, x))(xs)
    except NotImplementedError:
        pytest.skip("this JAX's shard_map cannot check a branch")
    assert_close(sharded(GUARDED[name])(xs), np.array([by_python(name, x)[0] for x in xs]))


def test_checks_and_bars_need_no_implicit_promotion():
    def f(x):
        x = jc.cond(x >= 0, root, jnp.negative, x)
        bar = jc.ProgressBar(file=io.StringIO())
        x = jc.fori_loop(0, steps(x), lambda i, x: lower(x), x, pbar=bar)
        return BRANCHES["ifelse"](LOOPS["bounded"](x + 2))

    xs = np.float32([-1.5, 3])
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        assert_close(jc.jit(jc.vmap(f))(xs), np.array([0.5, 1]))
