"""An edit in place to a State's container reaches all who hold that container."""

import collections
import types

import jax
import jax.numpy as jnp
import pytest

import jaxcompat as jc
from tests.helpers import OURS

Stats = collections.namedtuple("Stats", "table")


def count(state):
    state.value["n"] += 1


@pytest.mark.parametrize("transform", OURS)
def test_whoever_holds_the_container_sees_the_edit(transform):
    inner, untouched, replaced = [0], {"lr": 0.5}, [7]
    shared = {"n": 0, "inner": Stats(inner), "config": untouched, "replaced": replaced}
    one, other = jc.State(shared), jc.State(shared)

    def step():
        count(one)
        one.value["inner"].table[0] += 2
        one.value["replaced"] = [one.value["replaced"][0] + 1]

    for calls in (1, 2, 3):
        OURS[transform](step)
        assert one.value is other.value is shared
        assert (shared["n"], inner, shared["replaced"]) == (calls, [2 * calls], [7 + calls])
    assert shared["config"] is untouched
    assert untouched == {"lr": 0.5}
    assert replaced == [7]


def test_warm_and_nested_calls_edit_in_place_too():
    shared = {"n": jnp.int32(0)}
    state = jc.State(shared)
    inner = jc.jit(lambda: count(state))
    outer = jc.jit(lambda: jc.for_loop(inner, length=2))
    for _ in range(3):
        inner(), outer()
    assert state.value is shared
    assert shared == {"n": 9}


def test_an_assignment_leaves_the_old_container_alone():
    old = {"n": 0}
    state = jc.State(old)
    jc.jit(lambda: setattr(state, "value", {"n": state.value["n"] + 1}))()
    assert (old, state.value) == ({"n": 0}, {"n": 1})


@pytest.mark.parametrize("first", [True, False])
def test_branches_may_edit_different_parts(first):
    a, b = [0], [0]
    state = jc.State({"a": a, "b": b})
    bump = lambda key: lambda: state.value[key].__setitem__(0, state.value[key][0] + 1)
    jc.cond(first, bump("a"), bump("b"))
    assert (a, b) == ([first], [not first])


@pytest.mark.parametrize("transform", OURS)
def test_a_container_that_the_function_meets_twice_is_refused(transform):
    shared = {"n": 0}
    one, other = jc.State(shared, name="one"), jc.State(shared, name="other")
    with pytest.raises(jc.TraceContextError, match=r"'one'.*'other'"):
        OURS[transform](lambda: count(one) or other.value["n"])
    tied = jc.State({"a": shared, "b": shared}, name="tied")
    with pytest.raises(jc.TraceContextError, match=r"'tied'.*part of itself"):
        OURS[transform](lambda: tied.value["a"].update(n=1))
    assert shared == {"n": 0}


def test_so_is_one_that_is_shared_later_or_with_a_plain_attribute():
    one, other = (jc.State({"n": jnp.int32(0)}) for _ in range(2))
    step = jc.jit(lambda: count(one) or other.value["n"])
    assert step() == step() == 0
    other.value = one.value
    with pytest.raises(jc.TraceContextError, match="shares that container"):
        step()
    model = types.SimpleNamespace(stats=one.value)
    with pytest.raises(jc.TraceContextError, match=r"model\.stats"):
        jc.jit(lambda: count(one) or model.stats["n"])()
    assert one.value == {"n": 2}


def test_under_a_bare_transform_two_reads_give_one_copy_and_an_edit_to_it_is_refused():
    state = jc.State({"n": 0}, name="stats")

    def step(x):
        assert state.value is state.value
        count(state)
        return x * state.value["n"]

    with pytest.raises(jc.TraceContextError, match=r"'stats'.*edited in place"):
        jax.grad(step)(1.0)
    assert state.value == {"n": 0}
