"""A library's bare `jit` or `scan` that reads a State neither goes stale nor leaks a tracer."""

import concurrent.futures
import itertools
import threading
import warnings

import jax
import jax.numpy as jnp
import pytest

import jaxcompat as jc
from tests.helpers import Scale, compilations, in_a_new_process


def bare_scan(model):
    body = lambda x, _: (model(x), None)
    return lambda x: jax.lax.scan(body, x, None, 1)[0]


LIBRARIES = {
    "jit": lambda model: jax.jit(lambda x: model(x)),
    "scan": bare_scan,
    "checkpoint": lambda model: jax.checkpoint(lambda x: model(x)),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_order_of_calls(library):
    x = jnp.float32(3)
    for order in itertools.permutations(["eager", "grad", "jit"]):
        model = Scale(1)
        solve = LIBRARIES[library](model)
        gradient = jc.value_and_grad(lambda solve=solve: solve(x) ** 2, wrt=model.w)
        ways = {"grad": gradient, "jit": jc.jit(gradient)}
        for w, way in enumerate(order, 2):
            model.w.value = jnp.float32(w)
            if way == "eager":
                assert solve(x) == 3 * w
            else:
                assert ways[way]() == (9 * w * w, 18 * w), order
        model.w.value = jnp.float32(7)
        assert ways["jit"]() == ways["grad"]() == (9 * 49, 18 * 7), order


@pytest.mark.parametrize("library", LIBRARIES)
def test_under_vmap_with_no_jit(library):
    model = Scale(0)
    solve = LIBRARIES[library](model)
    mapped = jc.vmap(lambda: solve(jnp.float32(2)), in_states=model.w)
    for values in ([1.0, 2.0], [3.0, 4.0]):
        model.w.value = jnp.array(values)
        assert mapped().tolist() == [2 * value for value in values]


def add_one(state):
    state.value += 1


WRITES = {
    "eager": lambda state: lambda: add_one(state),
    "set_values": lambda state: lambda: jc.set_values(state, state.value + 1),
    "jit": lambda state: jc.jit(lambda: add_one(state)),
    "donating": lambda state: jc.jit(lambda: add_one(state), donate_states=True),
    "compiled": lambda state: jc.jit(lambda: add_one(state)).lower().compile(),
    "loop": lambda state: lambda: jc.for_loop(lambda: add_one(state), length=1),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_bare_jit_sees_each_write(write):
    model = Scale(0)
    solve, step = LIBRARIES["jit"](model), WRITES[write](model.w)
    step(), step()
    for expected in (2, 3):
        assert solve(1.0) == solve(1.0) == expected
        step()
    assert solve(1.0) == 4


@pytest.mark.parametrize("library", ["scan", "pmap"])
def test_so_do_the_other_bare_transforms(library):
    model = Scale(1)
    solve = bare_scan(model) if library == "scan" else jax.pmap(lambda x: model(x))
    assert solve(jnp.ones(1)) == 1
    model.w.value += 1
    assert solve(jnp.ones(1)) == 2


def test_a_bare_jit_sees_edits_in_place_and_static_states():
    table, flag = jc.State({"w": 1.0}), jc.StaticState(True)
    bare = jax.jit(lambda: table.value["w"] * (2 if flag.value else 3))
    assert bare() == 2
    table.value["w"] = 5.0
    assert bare() == 10
    flag.value = False
    assert bare() == 15


def test_a_bare_jit_keeps_no_value_that_a_transform_lent_it():
    model = Scale(1)
    solve = LIBRARIES["jit"](model)
    assert [jc.pure(solve, model.w)(w, 1.0)[1] for w in (5.0, 6.0)] == [5, 6]
    assert solve(1.0) == 1

    def twice(x):
        first = solve(1.0)
        model.w.value += 1
        return x * first * solve(1.0)

    assert [jc.grad(twice)(1.0), jc.grad(twice)(1.0), solve(1.0)] == [2, 6, 3]


def test_inference_under_a_bare_jit_compiles_once_and_training_there_warns_of_speed():
    model, other = Scale(1), jc.State(0.0)
    solve = LIBRARIES["jit"](model)
    solve(1.0)
    with compilations() as seen:
        other.value = model.w.value
        assert solve(1.0) == 1
    assert not seen
    with pytest.warns(jc.RetraceWarning, match=r"'w'.*jaxcompat\.jit") as caught:
        got = [add_one(model.w) or solve(1.0) for _ in range(4)]
    assert got == [2, 3, 4, 5]
    assert len(caught) == 1


def test_threads_do_not_see_each_others_traces():
    scale, together = jc.StaticState(2.0), threading.Barrier(2)
    bare = jax.jit(lambda x: x * scale.value)

    def first(x):
        together.wait(60)
        y = bare(x)
        together.wait(60)
        return y

    with concurrent.futures.ThreadPoolExecutor(2) as pool, warnings.catch_warnings():
        for value in (2.0, 5.0):
            scale.value = value
            calls = [pool.submit(jc.jit(lambda x: first(x)), 1.0) for _ in range(2)]
            assert [call.result() for call in calls] == [value] * 2


def test_in_a_fresh_process():
    in_a_new_process("""
        # A program that reads no State under a bare transform is left alone.
        runs, w = [], jc.State(jnp.float32(2))
        warm = jax.jit(lambda x: runs.append(None) or x + 1)
        warm(1.0)
        jc.jit(jc.grad(lambda x: jc.for_loop(jc.vmap(jnp.sin), x).sum()))(jnp.ones((1, 1)))
        jc.jit(lambda x: warm(x) * w.value)(1.0), jc.shard_map, jc.core, jc.ir, warm(1.0)
        assert len(runs) == 1

        # The first such read leaves no tracer for an eager call, and keeps the user's options.
        body = lambda x, _: (x * w.value, None)
        solve = lambda x: jax.lax.scan(body, x, None, 1)[0]
        if hasattr(jax, "make_user_context"):
            jax.config.update("jax_xla_profile_version", 7)
            solve = lambda x, solve=solve: solve(x) * jax.config.jax_xla_profile_version / 7
        assert jc.jit(solve)(jnp.float32(1)) == 2
        assert solve(jnp.float32(1)) == 2
    """)
