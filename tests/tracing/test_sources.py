"""Iterators, queues and random generators move on at each call, as they do in eager Python."""

import collections
import functools
import io
import itertools
import queue
import random
import types

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

import jaxcompat as jc
from tests.helpers import assert_close

GAINS = [2, 2, 4, 8, 16, 32]

ITERATORS = {
    "generator": lambda: (gain for gain in GAINS),
    "list": lambda: iter(GAINS),
    "reversed": lambda: reversed(GAINS),
    "range": lambda: iter(range(9)),
    "dict": lambda: iter(dict(enumerate(GAINS)).values()),
    "deque": lambda: iter(collections.deque(GAINS)),
    "array": lambda: iter(np.array(GAINS)),
    "map": lambda: map(abs, GAINS),
    "chain": lambda: itertools.chain(GAINS, GAINS),
    "cycle": lambda: itertools.cycle([2, 2, 4]),
    "count": itertools.count,
}


def drawing(rng, method):
    return lambda: getattr(rng, method)()


def seeded(module, draw):
    module.seed(0)
    return draw


DRAWS = {
    "Generator": lambda: drawing(np.random.default_rng(0), "normal"),
    "RandomState": lambda: drawing(np.random.RandomState(0), "normal"),
    "bound method": lambda: np.random.default_rng(0).normal,
    "Random": lambda: drawing(random.Random(0), "random"),
    "gauss": lambda: functools.partial(random.Random(0).gauss, 0, 1),
    "np.random": lambda: seeded(np.random, lambda: np.random.normal()),
    "imported": lambda: seeded(np.random, np.random.rand),
    "passed module": lambda: seeded(np.random, lambda: (lambda xp: xp.random.rand())(np)),
    "SciPy": lambda: seeded(np.random, lambda: scipy.stats.norm.rvs()),
    "random": lambda: seeded(random, lambda: random.uniform(0, 1)),
}


@pytest.fixture(autouse=True)
def global_generators_are_put_back():
    states = random.getstate(), np.random.get_state()
    yield
    random.setstate(states[0])
    np.random.set_state(states[1])


def taker(name):
    if name in DRAWS:
        return DRAWS[name]()
    gains = ITERATORS[name]()
    return lambda: next(gains)


@pytest.mark.parametrize("name", [*ITERATORS, *DRAWS])
def test_each_call_takes_the_next_value(name):
    eager = taker(name)
    expected = [0.5 * eager() for _ in range(5)]
    take = taker(name)
    inner = jc.jit(lambda x: x * take())
    outer = jc.jit(lambda x: inner(x))
    assert_close([f(0.5) for f in (inner, inner, outer, outer, inner)], expected)


@pytest.mark.parametrize("make", [random.Random, np.random.default_rng])
def test_a_random_generator_may_be_an_argument(make):
    def f(x, rng):
        return x * rng.random()

    ours, eager, cached = make(0), make(0), jc.jit(f)
    found = [cached(0.5, ours), cached(0.5, ours), cached(0.5, rng=ours), cached(0.5, rng=ours)]
    assert_close(found, [f(0.5, eager) for _ in found])


@pytest.mark.parametrize("name", [*ITERATORS, *DRAWS])
def test_a_loop_cannot_take_a_value_at_each_step(name):
    take = taker(name)
    text = "changes gains" if name == "count" else "takes an item from gains"
    with pytest.raises(jc.TraceContextError, match="jax.random" if name in DRAWS else text):
        jc.for_loop(lambda x: x * take(), jnp.ones(3))


def test_a_loop_cannot_wait_for_a_queue():
    replies = queue.Queue()
    with pytest.raises(jc.TraceContextError, match="takes an item from a queue"):
        jc.for_loop(lambda x: (replies.put(1), x * replies.get())[1], jnp.ones(3))


def test_a_loop_may_draw_a_constant_at_first_use():
    model = types.SimpleNamespace(rng=np.random.default_rng(0), gain=None)

    def step(x):
        if model.gain is None:
            model.gain = model.rng.normal()
        return x * model.gain

    assert_close(jc.for_loop(step, jnp.ones(2)), np.full(2, np.random.default_rng(0).normal()))


def test_sources_that_the_function_makes_or_leaves_alone_cost_no_trace():
    rng, batches, runs = np.random.default_rng(0), iter(GAINS), []
    trainer = types.SimpleNamespace(rng=rng, batches=batches, epochs=itertools.cycle(GAINS))

    @jc.jit
    def f(x):
        runs.append(None)
        has_both = bool(trainer.rng and trainer.batches)
        return x * has_both * next(iter(GAINS)) * np.random.default_rng(1).normal()

    for _ in range(3):
        assert_close(f(0.5), np.random.default_rng(1).normal())
        rng.normal(), next(batches), next(trainer.epochs)
    assert len(runs) == 1


def test_to_write_to_a_stream_costs_no_trace():
    class Stream(io.StringIO):
        pass

    log = Stream()
    f = jc.jit(lambda x: (print("traced", file=log), 2 * x)[1])
    assert ([f(1.0), f(2.0)], log.getvalue()) == ([2, 4], "traced\n")


def test_a_loop_may_come_across_an_iterator():
    trainer = types.SimpleNamespace(gain=2, batches=itertools.cycle(GAINS))
    found = jc.for_loop(lambda x: x * next(iter(vars(trainer).values())), jnp.ones(2))
    assert_close(found, np.full(2, 2.0))
    with pytest.raises(jc.TraceContextError, match=r"takes an item from trainer\.batches"):
        jc.for_loop(lambda x: x * next(trainer.batches), jnp.ones(2))
