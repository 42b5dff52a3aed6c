"""With `donate_states=True` memory is used again, and no array is lost."""

import collections
import copy
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import assert_close

Pair = collections.namedtuple("Pair", "mean rest")


def stepper(state):
    def step():
        state.value = jax.tree_util.tree_map(lambda x: x + 1, state.value)

    return jc.jit(step, donate_states=True)


def addresses(state):
    return [x.unsafe_buffer_pointer() for x in jax.tree_util.tree_leaves(state.value)]


VALUES = {
    "array": lambda: jnp.ones(64),
    "tree": lambda: {"a": Pair(jnp.ones(64), ()), "b": [jnp.ones(32), None]},
}


@pytest.mark.parametrize("ahead_of_time", [False, True])
@pytest.mark.parametrize("kind", VALUES)
def test_each_call_writes_into_the_memory_of_the_last(kind, ahead_of_time):
    state = jc.State(VALUES[kind]())
    step = stepper(state).lower().compile() if ahead_of_time else stepper(state)
    first = addresses(state)
    for _ in range(3):
        step()
        assert addresses(state) == first
    assert_close(state.value, jax.tree_util.tree_map(lambda x: x + 3, VALUES[kind]()))


HOLDERS = {
    "variable": lambda state: state.value,
    "snapshot": jc.get_values,
    "leaves": lambda state: jax.tree_util.tree_leaves(state.value),
    "copy": copy.copy,
    "device_put": lambda state: jax.device_put(state.value, jax.devices()[0]),
    "numpy": lambda state: jax.tree_util.tree_map(np.asarray, state.value),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("kind", VALUES)
def test_an_array_that_something_else_holds_is_kept(kind, holder):
    state = jc.State(VALUES[kind]())
    step = stepper(state)
    for expected in range(1, 12):
        held = HOLDERS[holder](state)
        step()
        for leaf in jax.tree_util.tree_leaves(held.value if holder == "copy" else held):
            assert (np.asarray(leaf) == expected).all()


def test_a_sharded_array_is_donated_unless_a_shard_is_held():
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), ("i",))
    spread = jax.sharding.NamedSharding(mesh, jc.sharding.P("i"))
    state = jc.State(jax.device_put(np.zeros(64, "f"), spread) + 1)
    step, first = stepper(state), state.value.addressable_data(0).unsafe_buffer_pointer()
    step()
    shard = state.value.addressable_data(0)
    assert shard.unsafe_buffer_pointer() == first
    step()
    assert (shard[0], state.value[0]) == (2, 3)


def test_the_data_of_a_key_is_kept():
    rng = jc.RandomState(0)
    draw = jc.jit(rng.split_key, donate_states=True)
    for _ in range(3):
        data = jax.random.key_data(rng.value)
        draw()
        assert not data.is_deleted()


def test_states_that_share_an_array_may_be_donated():
    a = jc.State(jnp.zeros(4))
    b, frozen = jc.State(a.value), jc.State(a.value)

    @jc.jit(donate_states=True)
    def f():
        a.value += 1 + frozen.value
        b.value += 2

    for _ in range(2):
        f()
        b.value = a.value
    f()
    assert_close([a.value[0], b.value[0], frozen.value[0]], [3, 4, 0])


def test_a_container_that_is_edited_in_place_may_be_donated():
    held = {"n": jnp.zeros(4), "a": jnp.ones(4)}
    states = jc.State(held), jc.State({"n": jnp.zeros(4), "a": jnp.ones(4)})
    step = jc.jit(lambda s: s.value.update(n=s.value["n"] + s.value["a"]), donate_states=True)
    for state in states * 3:
        step(state)
    for value in (held, *jc.get_values(states)):
        assert [(key, x[0]) for key, x in value.items()] == [("n", 3), ("a", 1)]


@pytest.mark.parametrize("ahead_of_time", [False, True])
def test_states_are_not_donated_under_a_transform_that_may_yet_fail(ahead_of_time):
    state = jc.State(jnp.ones(4))
    step = stepper(state).lower().compile() if ahead_of_time else stepper(state)
    with pytest.raises(TypeError):
        jc.grad(lambda x: step())(1.0)
    assert_close(state.value, np.ones(4))


def test_a_call_that_fails_keeps_the_old_values():
    w = jc.State(jnp.ones(4))

    def checked(x):
        jc.jit_error_if(x < 0, "negative")
        w.value += x

    checked = jc.jit(checked, donate_states=True)
    root = jc.jit(lambda x: setattr(w, "value", w.value + jnp.sqrt(x)), donate_states=True)
    checked(1.0), checked(1.0)
    with pytest.raises(jc.CheckError):
        checked(-1.0)
    with jax.debug_nans(True):
        root(1.0), root(1.0)
        with pytest.raises(FloatingPointError):
            root(-1.0)
    assert w.value.tolist() == [5] * 4


@jax.tree_util.register_pytree_node_class
class Interrupting:
    """JAX builds this result in Python, after the call has run."""

    signals = ()

    def tree_flatten(self):
        return (), None

    @classmethod
    def tree_unflatten(cls, *_):
        for number in cls.signals:
            signal.raise_signal(number)
        return cls()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_waits_until_the_new_values_are_stored(number, monkeypatch):
    w = jc.State(jnp.zeros(4))
    step = jc.jit(lambda: setattr(w, "value", w.value + 1) or Interrupting(), donate_states=True)
    step(), step()
    before = signal.signal(number, signal.default_int_handler)
    try:
        monkeypatch.setattr(Interrupting, "signals", [number])
        with pytest.raises(KeyboardInterrupt):
            step()
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    assert w.value.tolist() == [3] * 4
