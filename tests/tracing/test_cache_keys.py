"""Whatever can change a trace must change the key, on the warm path and the checked one."""

import dataclasses
import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import Counter, compilations, counted

cached = pytest.mark.parametrize("wrap", [jc.jit, jc.StatefulFunction, jc.checkpoint])


@dataclasses.dataclass(frozen=True)
class Config:
    k: object


@cached
@pytest.mark.parametrize(
    ("box", "unbox"),
    [
        (lambda k: k, lambda k: k),
        (lambda k: ("a", (k,)), lambda k: k[1][0]),
        (lambda k: frozenset([k]), min),
        (Config, lambda config: config.k),
    ],
)
def test_equal_static_values_of_different_types_differ(wrap, box, unbox):
    body = counted(lambda k: jnp.asarray(unbox(k)))
    f = wrap(body, static_argnums=0)
    for k in (1, 1.0, True, 0.0, -0.0) * 2:
        assert f(box(k)).dtype == jnp.asarray(k).dtype
        assert np.signbit(f(box(k))) == np.signbit(k)
    assert len(body.runs) == 5


def test_a_static_dataclass_is_keyed_by_the_identity_of_its_states():
    a, b, body = jc.State(1.0), jc.State(2.0), counted(lambda config: config.k.value)
    f = jc.jit(body, static_argnums=0)
    assert [f(Config(state)) for state in (a, b, a, b)] == [1, 2, 1, 2]
    assert len(body.runs) == 2


def test_a_static_nan_is_traced_once():
    body = counted(jnp.asarray)
    f = jc.jit(lambda k: body(k), static_argnames="k")
    assert all(np.isnan(f(k=float("nan"))) for _ in range(3))
    assert len(body.runs) == 1


@cached
def test_a_weak_state_that_turns_strong_is_traced_again(wrap):
    gain = jc.State(300.0)
    f = wrap(lambda: gain.value * jnp.float16(300))
    assert f().dtype == jnp.float16
    gain.value = jnp.float32(300)
    assert (f(), f().dtype) == (90000, jnp.float32)


@cached
def test_a_weak_argument_that_turns_strong_is_traced_again(wrap):
    f = wrap(lambda x: x * jnp.float16(300))
    assert [f(300.0).dtype, f(jnp.float32(300)).dtype] == [jnp.float16, jnp.float32]


@cached
def test_a_state_may_change_shape_and_structure(wrap):
    state = jc.State(None)
    body = counted(lambda: sum(map(jnp.size, jax.tree_util.tree_leaves(state.value))))
    f = wrap(body)
    for value, size in [(None, 0), (jnp.ones(2), 2), (jnp.ones(3), 3), ({"a": 1, "b": 2}, 2)] * 2:
        state.value = value
        assert f() == size
    assert len(body.runs) == 4


@cached
def test_x64_between_calls(wrap):
    f = wrap(lambda: jnp.zeros(1))
    assert f().dtype == jnp.float32
    with jc.enable_x64():
        assert f().dtype == jnp.float64
    assert f().dtype == jnp.float32


@cached
def test_rank_promotion_and_precision_between_calls(wrap):
    body = counted(lambda: jnp.ones((2, 2)) + jnp.ones(2))
    f = wrap(body)
    f()
    with jax.default_matmul_precision("bfloat16"):
        f()
    assert len(body.runs) == 2
    with jax.numpy_rank_promotion("raise"), pytest.raises(ValueError, match="rank_promotion"):
        f()


@cached
@pytest.mark.parametrize(
    "inner", [lambda f: f, jc.jit, lambda f: lambda: jc.for_loop(f, length=1)[0]]
)
def test_a_training_flag_stops_dropout(wrap, inner):
    training, rng = jc.StaticState(True), jc.RandomState(0)

    @counted
    def dropout():
        return jax.random.bernoulli(rng.split_key(), 0.5, (32,)) if training.value else jnp.ones(32)

    nested = inner(dropout)
    f = wrap(lambda: nested())
    for flag in (True, False, True, False):
        training.value = flag
        assert bool(f().all()) is not flag
    assert len(dropout.runs) == 2


def test_static_states_are_keyed_by_type_and_their_writes_are_replayed():
    k, mode = jc.StaticState(1), jc.StaticState("a")

    @jc.jit
    def f():
        mode.value = {"a": "b", "b": "a"}[mode.value]
        return jnp.asarray(k.value)

    for value, after in zip((1, 1.0, True, 1, 1.0, True, 1), "bababab", strict=True):
        k.value = value
        assert (f().dtype, mode.value) == (jnp.asarray(value).dtype, after)


def test_signatures_that_touch_different_states_take_turns():
    small, large = Counter(), Counter()
    body = counted(lambda x: (small if x.size < 3 else large).add(x.sum()))
    f, inputs = jc.jit(body), (jnp.ones(2), jnp.ones(3))
    for x in inputs:
        f(x)
    with compilations() as compiled:
        for x in inputs * 8:
            f(x)
    assert (small.total.value, large.total.value, len(body.runs), compiled) == (18, 27, 2, [])


@cached
def test_a_replaced_state_is_picked_up(wrap):
    model = Counter()
    f = wrap(lambda: model.add(1.0))
    assert [f(), f()] == [1, 2]
    model.total = jc.State(jnp.float32(10))
    assert [f(), model.total.value] == [11, 11]


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.jitted_add(1.0),
        lambda model, f=jc.jit(lambda m: m[0].add(1.0)): f([model]),
        lambda model, f=jc.jit(Counter.add, static_argnums=0): f(model, 1.0),
        lambda model, f=jc.jit(lambda add: add(1.0)): f(model.add),
        lambda model, f=jc.jit(lambda c: c.k.add(1.0), static_argnums=0): f(Config(model)),
        lambda model, f=jc.StatefulFunction(Counter.add): f(model, 1.0),
        lambda model: jc.for_loop(model.jitted_add, np.ones(1, "f"))[0],
        lambda model: jc.cond(True, model.add, model.add, 1.0),
    ],
)
def test_caches_tell_models_apart_and_keep_none_alive(use):
    gc.disable()  # Counting references must be enough.
    try:
        for start in (0.0, 10.0):
            Counter().jitted_add(np.int8(1))  # A warm call then tries what does not fit it.
            model = Counter(start)
            assert [use(model), use(model)] == [start + 1, start + 2]
            model_ref, state_ref = weakref.ref(model), weakref.ref(model.total)
            array_ref = weakref.ref(model.total.value)
            del model
            assert (model_ref(), state_ref()) == (None, None)
            gc.collect(0)  # JAX's own cycles may hold the last result.
            assert array_ref() is None
    finally:
        gc.enable()


@cached
def test_where_a_model_is_passed_is_part_of_the_key(wrap):
    model = Counter(1.0)
    f = wrap(lambda plus, minus: plus.total.value if minus is None else -minus.total.value)
    nested = wrap(lambda pair: f(*pair))
    for _ in range(2):
        assert [f(model, None), f(None, model)] == [1, -1]
        assert [f(plus=model, minus=None), f(plus=None, minus=model)] == [1, -1]
        assert [nested([model, None]), nested([None, model])] == [1, -1]


def test_models_that_compare_equal_are_still_two_models():
    class Same(Counter):
        __eq__, __hash__ = lambda a, b: True, lambda a: 0

    a, b = Same(), Same()
    for f in (jc.jit(Counter.add), jc.jit(Counter.add, static_argnums=0)):
        f(a, 1.0)
        f(b, 5.0)
    assert (a.total.value, b.total.value) == (2, 10)


def test_a_new_model_at_a_dead_ones_address_is_traced_anew():
    class Scale:
        def __init__(self, factor):
            self.factor = factor

    f = jc.jit(lambda model: model.factor)
    assert [int(f(Scale(factor))) for factor in range(4)] == [0, 1, 2, 3]


@pytest.mark.parametrize("outer", [jc.jit, jc.checkpoint, jc.vmap])
def test_the_body_runs_once_however_deep_the_nesting(outer):
    model = Counter()
    f = body = counted(lambda x: x + model.add(1.0))
    for _ in range(4):
        f = outer(f)
    f(jnp.ones((1, 1, 1, 1)))
    assert (len(body.runs), model.total.value) == (1, 1)


def test_one_trace_serves_plain_and_nested_calls():
    model = Counter()
    body = counted(model.add)
    inner, x = jc.jit(body), jnp.float32(1)
    inner(x)
    jc.jit(lambda: inner(x) + inner(x))()
    jc.grad(inner)(x)
    assert (len(body.runs), model.total.value) == (1, 4)


def test_a_function_that_closes_over_a_tracer_is_traced_once_and_forgotten():
    box = {}
    body = counted(lambda: box["x"] * 2)
    inner = jc.jit(body)

    def outer(x):
        box["x"] = x
        try:
            return inner() + inner()
        finally:
            box.clear()

    with jax.checking_leaks():
        assert [jc.jit(outer)(1.0), len(body.runs)] == [4, 1]
        assert [jc.jit(outer)(2.0), jax.grad(outer)(3.0)] == [8, 4]


def test_clearing_the_caches_of_jax_clears_ours():
    total, plain = jc.State(0.0), {"step": 1.0}

    def add():
        total.value += plain["step"]

    calls = [jc.jit(add), jc.StatefulFunction(add), lambda: jc.for_loop(add, length=1)]
    for step in (1.0, 10.0, 100.0):
        plain["step"] = step
        jax.clear_caches()
        for call in calls * 2:
            call()
    assert total.value == 6 * 111
