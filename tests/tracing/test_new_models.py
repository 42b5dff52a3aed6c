"""`jit`, `eval_shape` and `vmap` may build a model and return it."""

import threading
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.helpers import Scale, assert_close, compilations


class Param(jc.State):
    def __init__(self, value, axes):
        super().__init__(value)
        self.axes = axes


class Layer:
    def __init__(self, rng, width=2, place=lambda x: x):
        self.w = Param(place(jax.random.normal(rng.split_key(), (width, width))), ("in", "out"))
        self.tied, self.training = [self.w], jc.StaticState(True)
        self.rng, self.activation, self.me = jc.RandomState(rng.split_key()), jnp.tanh, self

    def __call__(self, x):
        return self.activation(x @ self.tied[0].value)


def test_each_call_of_a_jitted_constructor_gives_a_new_model_like_the_eager_one():
    rng, twin_rng, build = jc.RandomState(0), jc.RandomState(0), lambda rng: Layer(rng)
    jitted = jc.jit(build)
    with jax.checking_leaks():
        models = [jitted(rng)]
        with compilations() as compiled:
            models += jitted(rng), jitted(rng)
    assert (compiled, len({id(model.w) for model in models})) == ([], 3)
    for model in models:
        assert_close(model.w.value, Layer(twin_rng).w.value)
        assert (model.tied[0] is model.w, model.me is model) == (True, True)
        assert (type(model.w), model.w.axes, model.training.value) == (Param, ("in", "out"), True)
        assert_close(jc.jit(model)(jnp.ones(2)), model(jnp.ones(2)))


def test_states_from_outside_stay_themselves():
    shared = Scale(2)
    made, number = jc.jit(lambda x: ({"new": Scale(x)}, shared(x)))(3.0)
    assert (made["new"].w.value, number) == (3, 6)

    def build(x):
        model = Scale(x)
        model.embedding = shared
        return model

    assert jc.jit(build)(1.0).embedding is shared


def test_eval_shape_allocates_nothing():
    model = jc.eval_shape(lambda: Layer(jc.RandomState(0), 160_000))  # 102 GB
    assert isinstance(model.w.value, jax.ShapeDtypeStruct)
    assert jc.eval_shape(model, jnp.ones(160_000)).shape == (160_000,)


def test_an_abstract_model_can_be_filled():
    build = lambda: Layer(jc.RandomState(0))
    model, real = jc.eval_shape(build), build()
    jc.set_values(jc.states(model), jc.get_values(jc.states(real)), strict=True)
    assert_close(jc.jit(model)(jnp.ones(2)), real(jnp.ones(2)))


def test_a_constraint_in_the_constructor_places_the_parameter():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))
    sharding = jax.sharding.NamedSharding(mesh, jc.sharding.P("i"))
    place = lambda x: jax.lax.with_sharding_constraint(x, sharding)
    model = jc.jit(lambda: Layer(jc.RandomState(0), 8, place))()
    assert model.w.value.sharding.is_equivalent_to(sharding, 2)


@pytest.mark.parametrize("outer", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_vmap_stacks_the_states(outer):
    keys = jax.random.split(jax.random.key(0), 3)
    stack = outer(jc.vmap(lambda key: Layer(jc.RandomState(key))))(keys)
    assert_close(stack.w.value, jnp.stack([Layer(jc.RandomState(key)).w.value for key in keys]))
    assert stack.rng.value.shape == (3,)


def test_disable_jit_changes_nothing():
    with jax.disable_jit():
        assert jc.jit(Scale)(2.0)(3.0) == 6


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jc.checkpoint(f)(1.0),
        lambda f: jc.for_loop(f, jnp.ones(2)),
        lambda f: jc.cond(True, f, f, 1.0),
    ],
    ids=["checkpoint", "loop", "cond"],
)
def test_other_transforms_refuse_to_return_a_model(transform):
    with pytest.raises(TypeError, match=r"'w'.*Only jit, vmap and eval_shape"):
        transform(lambda x: Scale(x))


def test_a_model_that_is_returned_and_also_kept_is_one_model():
    kept = []
    model = jc.jit(lambda x: kept.append(Scale(x)) or kept[0])(2.0)
    assert (model is kept[0], model(3.0)) == (True, 6)


@pytest.mark.parametrize("transform", [jc.jit, jc.vmap])
def test_the_objects_are_those_that_the_function_made(transform):
    registry = {i: [i] for i in range(5000)}

    def build(x):
        model, gain = Scale(1), 2 * x
        model.mask, model.entry, model.lock = np.ones(2), registry[4999], threading.Lock()
        model.pair, model.act, model.default = (gain, [gain]), lambda: gain, lambda g=gain: g
        return model

    f = transform(build)
    with jax.checking_leaks():
        one, other = f(jnp.ones(1)), f(jnp.ones(1))
    one.mask[0] = 0
    assert (other.mask.tolist(), one.entry is registry[4999]) == ([1, 1], True)
    assert [x.tolist() for x in (one.pair[0], one.pair[1][0], one.act(), one.default())] == [
        [2]
    ] * 4


def test_each_built_model_has_a_numpy_generator_of_its_own():
    build = jc.jit(lambda: types.SimpleNamespace(w=jc.State(1.0), rng=np.random.default_rng(0)))
    assert build().rng.random() == build().rng.random()
