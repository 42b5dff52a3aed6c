import collections
import copy
import dataclasses
import pickle
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import Counter, assert_close, key_bits


class Param(jc.State):
    def __init__(self, value, tag=None):
        super().__init__(value)
        self.tag = tag


class Slotted(jc.State):
    __slots__ = ("tag",)


class Doubled(jc.State):
    @property
    def value(self):
        return 2 * super().value


COPIERS = [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]


def test_states_compare_by_identity():
    a, b = jc.State(1.0), jc.State(1.0)
    assert a != b
    assert len({a, b, a}) == 2


def test_repr_shows_kind_value_and_name():
    assert repr(jc.State(1.5, name="w")) == "State(1.5, name='w')"
    assert repr(jc.StaticState("relu")) == "StaticState('relu')"


def test_unnamed_state_is_called_by_the_line_that_made_it():
    state, line = Param(0.0), __import__("sys")._getframe().f_lineno
    assert state.name is None
    with pytest.raises(jc.TraceContextError, match=rf"Param \(made at test_state.py:{line}\)"):
        jax.jit(lambda: setattr(state, "value", 1.0))()


@pytest.mark.parametrize("duplicate", COPIERS)
def test_copies_are_independent_and_whole(duplicate):
    state = Param({"w": jnp.arange(3.0), "n": 1}, tag="decay")
    state.name = "p"
    twin = duplicate(state)
    jc.jit(lambda: twin.value.update(n=5))()
    assert (type(twin), twin.name, twin.tag) == (Param, "p", "decay")
    assert_close(twin.value, {"w": np.arange(3.0), "n": 5})
    assert state.value["n"] == 1


@pytest.mark.parametrize("duplicate", COPIERS)
def test_copies_keep_slots_statics_keys_and_overridden_values(duplicate):
    slotted, rng = Slotted(1.0), jc.RandomState(3)
    slotted.tag = "t"
    assert duplicate(slotted).tag == "t"
    assert duplicate(jc.StaticState(("a", 1))).value == ("a", 1)
    assert duplicate(Doubled(1.0)).value == 2.0
    assert key_bits(duplicate(rng).split_key()) == key_bits(rng.split_key())


@pytest.mark.parametrize("duplicate", COPIERS[1:])
def test_deep_copies_keep_aliases_and_cycles(duplicate):
    model = Counter()
    model.again, model.total.model = model.total, model
    twin = duplicate(model)
    assert twin.total is twin.again is not model.total
    assert twin.total.model is twin


def test_a_copy_made_while_tracing_has_the_traced_value():
    state = jc.State(1.0)

    def f():
        state.value += 1
        return copy.deepcopy(state).value

    assert jc.jit(f)() == 2


def test_static_state_refuses_what_cannot_be_hashed():
    flag = jc.StaticState(True, name="flag")
    for bad in ([1], jnp.ones(2), np.ones(2), (1, [2])):
        with pytest.raises(TypeError, match=r"'flag'.*hashable"):
            flag.value = bad
    assert flag.value is True


def test_random_state_follows_plain_jax():
    rng = jc.RandomState(7)
    kept, drawn = jax.random.split(jax.random.key(7))
    assert key_bits(rng.split_key()) == key_bits(drawn)
    assert key_bits(rng.value) == key_bits(kept)
    assert rng.split_key(3).shape == (3,)
    assert rng.split_key(1).shape == (1,)


@pytest.mark.parametrize("make", [int, np.int32, jnp.int32, jax.random.key, jax.random.PRNGKey])
def test_random_state_takes_seeds_and_both_kinds_of_key(make):
    rng = jc.RandomState(0)
    rng.set_key(make(5))
    assert key_bits(rng.value) == key_bits(jc.RandomState(make(5)).value)
    assert key_bits(rng.value) == key_bits(jax.random.key(5))


def test_random_state_takes_any_seed_that_jax_does():
    assert key_bits(jc.RandomState(2**40).value) == key_bits(jax.random.key(2**40))


def test_random_state_refuses_bad_input_and_keeps_its_key():
    rng = jc.RandomState(0, name="rng")
    for bad in (1.5, "seed", None, True, jnp.ones(2)):
        with pytest.raises(TypeError, match=r"'rng'.*seed"):
            rng.set_key(bad)
    for bad in (-1, 1.5):
        with pytest.raises(ValueError, match="count of keys"):
            rng.split_key(bad)
    assert key_bits(rng.value) == key_bits(jax.random.key(0))


def test_states_finds_each_once_in_any_container():
    @dataclasses.dataclass(slots=True)
    class Layer:
        w: Param

    a, b, c, d = Param(1.0), jc.State(2.0), jc.RandomState(0), Param(3.0)
    pair = collections.namedtuple("Pair", "left right")(d, a)
    flag = jc.StaticState(True)
    model = types.SimpleNamespace(layers=[Layer(a), {"b": b, 1: (c,)}], pair=pair, flag=flag)
    model.me = model
    assert jc.states(model) == {"layers.0.w": a, "layers.1.b": b, "layers.1.1.0": c, "pair.left": d}
    assert list(jc.states(model, Param).values()) == [a, d]
    assert jc.states(model, jc.StaticState) == {"flag": flag}
    assert list(jc.states({1: a, "1": b}).values()) == [a, b]
    with pytest.raises(TypeError, match="kind must be"):
        jc.states(model, dict)


def test_states_has_no_depth_limit():
    nest = state = jc.State(0.0)
    for _ in range(3000):
        nest = [nest]
    assert list(jc.states(nest).values()) == [state]


def test_get_values_is_a_snapshot_that_set_values_restores():
    tree = {"a": jc.State({"n": 1}), "b": [jc.State(2.0), jc.StaticState("x")]}
    snapshot = jc.get_values(tree)
    for _ in range(2):
        tree["a"].value["n"] += 1
        tree["b"][1].value = "y"
        jc.set_values(tree, snapshot)
        assert jc.get_values(tree) == snapshot == {"a": {"n": 1}, "b": [2.0, "x"]}


def test_set_values_is_all_or_nothing():
    a, flag = jc.State(1.0), jc.StaticState(True)
    with pytest.raises(ValueError, match="one value for each of the 2"):
        jc.set_values([a, flag], [5.0])
    with pytest.raises(TypeError, match="hashable"):
        jc.set_values([a, flag], [5.0, []])
    with pytest.raises(TypeError, match=r"jaxcompat\.states"):
        jc.set_values([a, Counter()], [5.0, 6.0])
    assert (a.value, flag.value) == (1.0, True)


def test_track_states_sorts_by_first_touch():
    a, b, c, d = jc.State(1.0), jc.State(2.0), jc.State({"n": 0}), jc.State(0.0)
    with jc.track_states() as outer:
        b.value += a.value
        with jc.track_states() as inner:
            c.value["n"] += 1
    d.value = a.value = 5.0
    assert (outer.states, outer.read_states, outer.write_states) == ((b, a, c), (a,), (b, c))
    assert (inner.states, inner.read_states, inner.write_states) == ((c,), (), (c,))


def test_track_states_sees_warm_calls_and_not_mere_tracing():
    model, w = Counter(), jc.State(2.0)
    step = jc.jit(lambda: model.add(w.value))
    step()
    with jc.track_states() as warm:
        step()
    with jc.track_states() as traced:
        jc.make_jaxpr(step)()
    assert (warm.read_states, warm.write_states) == ((w,), (model.total,))
    assert traced.states == ()


def test_track_states_works_while_tracing():
    model, seen = Counter(), []

    def f():
        with jc.track_states() as record:
            model.jitted_add(1.0)
        seen.append(record.write_states)

    jc.jit(f)()
    assert seen == [(model.total,)]
