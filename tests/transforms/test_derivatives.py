"""`jvp`, `vjp`, Jacobians and Hessians, beside JAX's own of a pure twin."""

import inspect

import jax
import jax.numpy as jnp
import pytest

import jaxcompat as jc
from tests.helpers import assert_close

X = jnp.array([0.5, -1.0])
VALUES = {"b": jnp.float32(0.3), "w": jnp.array([[1.0, 2.0], [0.5, -1.0]])}

eager_and_jitted = pytest.mark.parametrize("outer", [lambda f: f, jc.jit], ids=["eager", "jit"])


def twin(values, x):
    return jnp.tanh(values["w"] @ x + values["b"]) * values["b"]


class Model:
    def __init__(self):
        self.params = {name: jc.State(value, name=name) for name, value in VALUES.items()}
        self.calls = jc.State(0, name="calls")

    def __call__(self, x):
        self.calls.value += 1
        return twin({name: state.value for name, state in self.params.items()}, x)


@eager_and_jitted
@pytest.mark.parametrize("name", ["jacfwd", "jacrev", "hessian"])
def test_jacobians(name, outer):
    model, ours, theirs = Model(), getattr(jc, name), getattr(jax, name)
    assert_close(outer(ours(model))(X), theirs(twin, 1)(VALUES, X))
    assert_close(outer(ours(model, wrt=model.params))(X), theirs(twin)(VALUES, X))
    both, aux = outer(ours(lambda x: (model(x), x), 0, True, wrt=model.params))(X)
    assert_close((both, aux), (theirs(twin, (0, 1))(VALUES, X), X))
    assert model.calls.value == 3


@eager_and_jitted
def test_jvp(outer):
    model = Model()
    f = lambda: jc.jvp(
        lambda model, x: model(x), (model, X), (None, X), wrt=model.params, state_tangents=VALUES
    )
    assert_close(outer(f)(), jax.jvp(twin, (VALUES, X), (VALUES, X)))
    assert model.calls.value == 1


@eager_and_jitted
def test_vjp_writes_once_however_often_it_is_pulled_back(outer):
    model = Model()

    def f():
        out, pullback, aux = jc.vjp(lambda x: (model(x), 7), X, has_aux=True, wrt=model.params)
        return out, pullback(X), jax.jit(lambda pull: pull(2 * X))(pullback), aux

    out, pullback = jax.vjp(twin, VALUES, X)
    by_state = lambda found: (found[0], (found[1],))
    assert_close(outer(f)(), (out, by_state(pullback(X)), by_state(pullback(2 * X)), 7))
    assert model.calls.value == 1


def test_forward_mode_goes_through_while_loop():
    rate, level = jc.State(jnp.float32(2)), jc.State(jnp.float32(1))

    def grow():
        def step(_):
            level.value *= rate.value

        jc.while_loop(lambda _: level.value < 5, step, None)
        return level.value

    assert (jc.jacfwd(grow, wrt=rate)(), level.value) == (3 * 2**2, 8)


def test_bad_tangents_name_the_state_and_change_nothing():
    model = Model()
    jvp = lambda tangents: jc.jvp(model, (X,), (X,), wrt=model.params, state_tangents=tangents)
    with pytest.raises(
        TypeError, match=r"'w'.* is float32\[2,2\], and its tangent is float32\[2\]"
    ):
        jvp({**VALUES, "w": X})
    with pytest.raises(ValueError, match="'b'"):
        jvp([X])
    with pytest.raises(ValueError, match="together"):
        jvp(None)
    with pytest.raises(TypeError, match="'calls'"):
        jc.jacrev(model, wrt=model.calls)(X)
    assert model.calls.value == 0


@pytest.mark.parametrize("transform", [jc.vmap, jc.grad])
def test_an_option_that_jax_lacks_is_refused(transform):
    with pytest.raises(TypeError, match="no option 'in_axis'"):
        transform(jnp.sin, in_axis=0)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vmap", {"sum_match": True, "out_axes": None}),
        ("grad", {"with_logs": True}),
        ("grad", {"with_logs": True, "has_aux": True}),
        ("value_and_grad", {"with_logs": True, "has_aux": True}),
    ],
)
def test_the_newest_options_go_to_jax(name, options):
    f = lambda x: (jnp.sum(x**2), x) if "has_aux" in options else jnp.sum(x**2)
    if options.keys() <= inspect.signature(getattr(jax, name)).parameters.keys():
        assert_close(getattr(jc, name)(f, **options)(X), getattr(jax, name)(f, **options)(X))
    else:
        with pytest.raises(TypeError, match="has no option"):
            getattr(jc, name)(f, **options)
