"""A function that leaves a traced value in a model, or that moves its States."""

import concurrent.futures
import functools
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import counted

ONE = jnp.ones(1)
LOSING = {
    "jit": lambda f: jc.jit(f)(1.0),
    "scan": lambda f: jc.for_loop(f, ONE),
    "cond": lambda f: jc.cond(True, f, f, 1.0),
    "checkpoint": lambda f: jc.checkpoint(f)(1.0),
    "vmap": lambda f: jc.vmap(f)(ONE),
    "pure": lambda f: jax.jit(jc.pure(f, ()))((), 1.0)[1],
    "jit of grad": lambda f: jc.jit(jc.value_and_grad(f))(1.0)[0],
    "bare vmap in jit": lambda f: jc.jit(jax.vmap(f))(ONE),
}
USES = [float, np.asarray, jnp.sin, lambda x: x + 1, lambda x: x == 2, lambda x: x.sum()]


class Net:
    def __init__(self):
        self.w, self.last = jc.State(jnp.float32(2)), None

    def __call__(self, x):
        self.last = self.w.value * x
        self.seen = {"all": [self.last]}
        self.w.grad = self.last
        return self.last + 1


@pytest.mark.parametrize("transform", LOSING)
def test_a_traced_value_in_an_attribute_raises_only_when_it_is_used(transform):
    net = Net()
    assert LOSING[transform](net) == LOSING[transform](net) == 3
    for name, left in [("last", net.last), ("seen", net.seen["all"][0]), ("grad", net.w.grad)]:
        for use in USES:
            with pytest.raises(jc.TraceContextError, match=rf"\.{name}.*Hold the value in a State"):
                use(left)


@pytest.mark.parametrize("first", [None, 0.0, ONE])
def test_an_attribute_may_be_used_as_scratch_and_the_function_is_then_cached(first):
    net = types.SimpleNamespace(last=first)

    @counted
    def step(x):
        net.last = 2 * x
        return net.last + 1

    f = jc.jit(step)
    assert [f(0.0), f(1.0)] == [1, 3]
    runs = len(step.runs)
    assert (f(2.0), len(step.runs)) == (5, runs)


def test_an_attribute_that_was_reset_does_not_keep_that_value_through_a_call():
    model = two_buffers()
    first = model.a

    @jc.jit
    def step(x):
        model.last = x

    @jc.jit
    def tie():
        model.a = model.b

    for _ in range(3):
        step(1.0), tie()
    model.last, model.a = 0.0, first
    step(2.0), tie()
    assert model.a is model.b
    with pytest.raises(jc.TraceContextError, match=r"model\.last"):
        float(model.last)


@pytest.mark.parametrize("transform", ["jit", "scan", "cond"])
def test_a_constant_that_is_made_at_first_use_is_kept(transform):
    class Masked:
        @functools.cached_property
        def mask(self):
            return jnp.arange(3.0) * 2

        def __call__(self, x):
            return (self.mask * x).sum()

    model = Masked()
    assert LOSING[transform](model) == LOSING[transform](model) == 6
    assert model.mask.tolist() == [0, 2, 4]


@pytest.mark.parametrize("derivative", [jc.grad, jc.jacfwd, jc.jacrev])
def test_a_derivative_leaves_the_value_itself(derivative):
    net = Net()
    assert derivative(net)(3.0) == 2
    left = [net.last, net.seen["all"][0], net.w.grad]
    assert left == [6] * 3
    assert not any(isinstance(x, jc.core.Tracer) for x in left)


def test_an_attribute_that_is_carried_from_call_to_call_is_refused():
    model = types.SimpleNamespace(stats=types.SimpleNamespace(calls=0.0))

    def step(x):
        model.stats.calls += x

    with pytest.raises(jc.TraceContextError, match=r"model\.stats\.calls"):
        jc.jit(step)(1.0)
    assert model.stats.calls == 0


def two_buffers():
    return types.SimpleNamespace(a=jc.State(1.0), b=jc.State(2.0), spare=[])


def swap(model):
    model.a, model.b = model.b, model.a


MOVES = {
    "swap": swap,
    "tie": lambda model: setattr(model, "a", model.b),
    "append": lambda model: model.spare.append(model.a),
}
REPEATED = {
    "loop": lambda f: jc.for_loop(f, length=3),
    "branch not taken": lambda f: jc.cond(False, f, lambda: None),
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("transform", REPEATED)
def test_a_loop_or_branch_that_moves_states_is_refused_and_moves_none(transform, move):
    model = two_buffers()
    before = jc.states(model)
    with pytest.raises(jc.TraceContextError, match=r"changes .*model\.(a|b|spare)"):
        REPEATED[transform](lambda: MOVES[move](model))
    assert jc.states(model) == before
    assert not model.spare


@pytest.mark.parametrize("transform", [jc.jit, jc.checkpoint, jc.StatefulFunction])
def test_a_container_of_states_that_is_an_argument_goes_by_reference(transform):
    def rotate(layers, named):
        layers.append(layers.pop(0))
        swap(named)
        return layers[0].value

    def exchange(table):
        table["a"], table["b"] = table["b"], table["a"]

    layers, model, f = [jc.State(x) for x in (1.0, 2.0, 3.0)], two_buffers(), transform(rotate)
    assert [(f(layers, model), model.a.value) for _ in range(3)] == [(2, 2), (3, 1), (1, 2)]
    table, g = {"a": jc.State(1.0), "b": jc.State(2.0)}, transform(exchange)
    assert [g(table) or table["a"].value for _ in range(3)] == [2, 1, 2]


def test_a_move_in_such_an_argument_is_refused_where_it_would_be_wrong():
    pair = [jc.State(1.0), jc.State(2.0)]
    with pytest.raises(jc.TraceContextError, match="argument pair"):
        jc.cond(False, lambda pair: pair.reverse(), lambda pair: None, pair)
    assert jc.get_values(pair) == [1, 2]
    for transform in (jc.jit, jc.vmap):
        with pytest.raises(jc.TraceContextError, match=r"argument mixed.*also holds arrays"):
            transform(lambda mixed: mixed.reverse())([*pair, ONE])


def test_a_worker_thread_reads_and_writes_states_at_each_call():
    gain, calls = jc.State(1.0), jc.State(0)

    def work():
        calls.value += 1
        return gain.value

    @jc.jit
    def scaled(x):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result() * x

    assert scaled(1.0) == 1
    gain.value = 2.0
    assert (scaled(1.0), calls.value) == (2, 2)
