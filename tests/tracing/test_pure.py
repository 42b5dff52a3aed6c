"""`pure` lets any transform go around stateful code."""

import jax
import jax.numpy as jnp
import pytest
from jax.experimental import checkify

import jaxcompat as jc
from tests.helpers import Counter, Scale, assert_close, key_bits


@pytest.mark.parametrize("bare", [jax.jit, jax.checkpoint, lambda f: checkify.checkify(f)])
def test_it_returns_the_new_values_and_changes_no_state(bare):
    counter = Counter(1)
    f = bare(jc.pure(counter.add, jc.states(counter)))
    with jax.checking_leaks():
        results = [f({"total": jnp.float32(start)}, 2.0) for start in (5, 7)]
    assert [jax.tree_util.tree_leaves(result)[-2:] for result in results] == [[7, 7], [9, 9]]
    assert counter.total.value == 1


def test_it_is_the_body_of_a_scan_and_of_a_pmap():
    counter, count = Counter(), jax.local_device_count()
    f = jc.pure(counter.add, counter.total)
    assert jax.lax.scan(f, jnp.float32(0), jnp.ones(3))[1].tolist() == [1, 2, 3]
    totals, _ = jax.pmap(f)(jnp.arange(float(count)), jnp.ones(count))
    assert totals.tolist() == list(range(1, count + 1))


def test_an_inner_loop_of_meta_learning_with_a_python_if():
    model = Scale(2)

    def loss(x):
        return model(x) ** 3 if model.w.value > 0 else model(x)

    def adapted(loss_of):
        return lambda w: loss_of(w - 0.01 * jax.grad(loss_of)(w))

    f = jc.pure(loss, model.w)
    got = jax.grad(adapted(lambda w: f(w, 1.5)[1]))(2.0)
    assert_close(got, jax.grad(adapted(lambda w: (1.5 * w) ** 3))(2.0))


def test_a_random_state_is_a_value_like_any_other():
    rng = jc.RandomState(0)
    draw = jc.pure(lambda: jax.random.normal(rng.split_key()), rng)
    keys = jax.random.split(jax.random.key(1), 3)
    new, numbers = jax.vmap(draw)(keys)
    for key, after, number in zip(keys, new, numbers, strict=True):
        twin = jc.RandomState(key)
        assert_close(number, jax.random.normal(twin.split_key()))
        assert key_bits(after) == key_bits(twin.value)
    shared = jc.vmap(lambda: draw(keys[0])[1], axis_size=2)()
    assert shared[0] == shared[1]
    assert key_bits(rng.value) == key_bits(jax.random.key(0))


def test_a_listed_static_state_takes_a_python_value():
    training = jc.StaticState(True)
    f = jc.pure(lambda x: x / 2 if training.value else x, [training])
    assert (f([False], 1.0), training.value) == (([False], 1.0), True)


def test_bad_input_names_the_state():
    counter, other = Counter(), jc.State(0, name="other")
    with pytest.raises(jc.TraceContextError, match=r"'total'.*List it"):
        jc.pure(counter.add, other)(1, 1.0)
    with pytest.raises(ValueError, match=r"'total'.* twice"):
        jc.pure(counter.add, [counter.total] * 2)
    with pytest.raises(ValueError, match="'total'"):
        jc.pure(counter.add, [counter.total])([1.0, 2.0], 1.0)
    assert counter.total.value == 0
