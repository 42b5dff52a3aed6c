"""Loops over stacked layers."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import assert_close

WEIGHTS = jnp.asarray(np.random.default_rng(0).normal(size=(5, 16, 16)) / 4, jnp.float32)
X = jnp.ones(16)


class Stack:
    def __init__(self):
        self.w, self.mean = jc.State(WEIGHTS, name="w"), jc.State(jnp.zeros(5), name="mean")
        self.calls = jc.State(0)

    def step(self, x, _):
        self.calls.value += 1
        self.mean.value += x.mean()
        return jnp.tanh(self.w.value @ x), None


def python_loop(weights, order):
    x, means = X, {}
    for i in order:
        x, means[i] = jnp.tanh(weights[i] @ x), x.mean()
    return x.sum(), jnp.stack([means[i] for i in sorted(means)])


@pytest.mark.parametrize(
    ("scan", "reverse", "context"),
    [
        (jc.scan, False, jax.checking_leaks),
        (jc.scan, True, jax.disable_jit),
        (functools.partial(jc.checkpointed_scan, base=2), True, jax.checking_leaks),
    ],
    ids=["scan", "disable_jit", "checkpointed"],
)
def test_each_step_sees_one_layer(scan, reverse, context):
    stack = Stack()
    loss = lambda: scan(stack.step, X, reverse=reverse, in_states=[stack.w, stack.mean])[0].sum()
    with context():
        got = jc.value_and_grad(loss, wrt=stack.w)()
    order = range(5)[:: -1 if reverse else 1]
    (value, means), grads = jax.value_and_grad(python_loop, has_aux=True)(WEIGHTS, order)
    assert_close((got, stack.mean.value), ((value, grads), means))
    assert (stack.w.value is WEIGHTS, stack.calls.value) == (True, 5)


@pytest.mark.parametrize("loop", [jc.for_loop, jc.checkpointed_for_loop])
def test_stacked_keys_advance_apart(loop):
    keys = jax.random.split(jax.random.key(0), 3)
    rng = jc.RandomState(keys)
    got = loop(lambda: jax.random.normal(rng.split_key()), in_states=rng)
    assert_close(got, jnp.stack([jax.random.normal(jc.RandomState(k).split_key()) for k in keys]))
    assert rng.value.shape == (3,)


def test_layers_that_are_only_read_are_not_copied():
    w = jc.State(WEIGHTS)
    ours = jc.jit(lambda x: jc.scan(lambda x, _: (jnp.tanh(w.value @ x), None), x, in_states=w)[0])
    twin = jax.jit(lambda ws, x: jax.lax.scan(lambda x, w: (jnp.tanh(w @ x), None), x, ws)[0])
    mine, theirs = (f.compile().memory_analysis() for f in (ours.lower(X), twin.lower(WEIGHTS, X)))
    for size in ("temp_size_in_bytes", "output_size_in_bytes"):
        assert getattr(mine, size) == getattr(theirs, size)
    assert_close(ours(X), twin(WEIGHTS, X))


@pytest.mark.parametrize("mean", [jnp.zeros(4), jnp.zeros(())], ids=["length", "no axis"])
def test_a_state_that_does_not_fit_is_named(mean):
    stack = Stack()
    stack.mean.value = mean
    with pytest.raises(ValueError, match=r"'mean'.* of length 5, as State 'w'"):
        jc.scan(stack.step, X, in_states=[stack.w, stack.mean])
    assert stack.calls.value == 0


def test_a_state_that_only_gives_the_length_is_not_read():
    layers, steps = jc.State(jnp.zeros(2)), jc.State(0)

    def step():
        steps.value += 1

    run = jc.jit(lambda: jc.for_loop(step, in_states=layers))
    with jc.track_states() as record:
        run(), run()
    layers.value = jnp.zeros(5)
    run()
    assert (record.states, steps.value) == ((steps,), 9)
