import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxcompat as jc
from tests.helpers import Counter, assert_close, counted, key_bits

X = np.array([1.0, -2.0], "f")


def pure_loss(w, b, x):
    return jnp.sum(jnp.tanh(w["kernel"] * x + b))


@pytest.fixture
def parts():
    w, b = jc.State({"kernel": jnp.array([0.5, 0.25])}), jc.State(0.1)
    return w, b, lambda x: pure_loss(w.value, b.value, x)


@pytest.mark.parametrize("wrap", [lambda f: f, jc.jit])
def test_gradients_have_the_shape_of_wrt_and_match_plain_jax(parts, wrap):
    w, b, loss = parts
    value, (dw, db, dx) = jax.value_and_grad(pure_loss, (0, 1, 2))(w.value, b.value, X)
    unused = jc.State(jnp.ones(3))
    assert_close(wrap(jc.grad(loss, wrt=w))(X), dw)
    assert_close(wrap(jc.grad(loss))(X), dx)
    assert_close(
        wrap(jc.value_and_grad(loss, 0, wrt={"p": [w, b, w], "u": unused}))(X),
        (value, ({"p": [dw, db, dw], "u": np.zeros(3)}, dx)),
    )
    assert_close(wrap(jc.grad(loss, (-1, 0), wrt=[]))(X), ([], (dx, dx)))


def test_aux_and_keywords_pass_through():
    w = jc.State(3.0)
    f = lambda x, *, mode: (w.value * x, {"mode": mode, "x": x})
    assert jc.grad(f, wrt=w, has_aux=True)(2.0, mode=1) == (2, {"mode": 1, "x": 2})
    assert jc.value_and_grad(f, has_aux=True)(2.0, mode=1) == ((6, {"mode": 1, "x": 2}), 3)


def test_un_jitted_grad_allows_python_control_flow_and_sees_python_values():
    w, config = jc.State(3.0), {"scale": 1.0}
    slope = jc.grad(lambda x: config["scale"] * w.value * (x if x > 0 and w.value > 0 else 0.0))
    assert [slope(1.0), slope(-1.0)] == [3, 0]
    config["scale"] = 2.0
    assert slope(1.0) == 6


def test_states_are_written_once_even_at_second_order():
    w, model, rng, twin = jc.State(2.0), Counter(), jc.RandomState(0), jc.RandomState(0)

    @counted
    def loss():
        rng.split_key()
        model.add(w.value)
        return w.value**3

    with jax.checking_leaks():
        assert jc.grad(jc.grad(loss, wrt=w), wrt=w)() == 12
    twin.split_key()
    assert (len(loss.runs), model.total.value, w.value) == (1, 2, 2)
    assert key_bits(rng.value) == key_bits(twin.value)


def test_the_gradient_flows_through_writes_and_is_taken_at_the_first_value():
    w, h = jc.State(2.0), jc.State(0.0)

    def loss():
        w.value = w.value**2
        h.value = 3 * w.value
        return h.value

    assert (jc.grad(loss, wrt=[w, h])(), w.value, h.value) == ([12, 0], 4, 12)


def test_an_outer_gradient_sees_an_inner_update():
    w = jc.State(2.0)

    def after_one_step(rate):
        w.value -= rate * jc.grad(lambda: w.value**2, wrt=w)()
        return w.value

    assert_close(jc.grad(after_one_step)(0.1), -4.0)


@pytest.mark.parametrize("outer", [lambda f: f, jc.jit])
@pytest.mark.parametrize(
    "inner",
    [jc.jit, lambda f: jc.jit(f, keep_unused=True), lambda f: lambda x: jc.switch(0, [f], x)],
)
def test_values_that_only_pass_through_a_jitted_function_leave_its_gradient_right(outer, inner):
    def slopes(outer, inner):
        w, last, h, g = (jc.State(jnp.float32(v)) for v in (0.3, 0.5, 0.7, 0.9))

        @inner
        def step(x):
            scale, last.value = w.value, x
            h.value = jnp.tanh(scale * h.value + x)
            g.value = jnp.exp(-x * g.value)

        def loss(x):
            step(x)
            step(x * h.value)
            return h.value + 2 * g.value + 3 * last.value

        return outer(jc.grad(loss, 0, wrt=[w, h, g]))(jnp.float32(0.2))

    assert_close(slopes(outer, inner), slopes(lambda f: f, lambda f: f))


def test_complex_and_integer_states_follow_jaxs_options():
    z, n = jc.State(1 + 2j), jc.State(3, name="steps")
    assert jc.grad(lambda: z.value**2, wrt=z, holomorphic=True)() == 2 + 4j
    assert jc.grad(lambda: 1.0 * n.value, wrt=n, allow_int=True)().dtype == jax.dtypes.float0
    with pytest.raises(TypeError, match=r"'steps'.*int.*no gradient"):
        jc.grad(lambda: 1.0 * n.value, wrt=n)()


def test_custom_derivatives_survive_every_staged_transform():
    double_slope = jax.custom_vjp(lambda x: x)
    double_slope.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))
    w = jc.State(1.0)
    f = jc.checkpoint(jc.jit(lambda: double_slope(w.value)))
    assert jc.grad(lambda: jc.for_loop(lambda: jc.cond(True, f, f), length=3).sum(), wrt=w)() == 6


def test_an_optax_state_lives_in_a_state(parts):
    w, b, loss = parts
    optimiser, params = optax.adam(0.1), jc.get_values([w, b])
    held, by_hand = jc.State(optimiser.init(params)), optimiser.init(params)

    def update(grads, state, params):
        updates, state = optimiser.update(grads, state)
        return optax.apply_updates(params, updates), state

    @jc.jit
    def step():
        new, held.value = update(jc.grad(loss, wrt=[w, b])(X), held.value, jc.get_values([w, b]))
        jc.set_values([w, b], new)

    step_by_hand = jax.jit(lambda p, s: update(list(jax.grad(pure_loss, (0, 1))(*p, X)), s, p))
    jc.for_loop(step, length=3)
    for _ in range(3):
        params, by_hand = step_by_hand(params, by_hand)
    assert_close((jc.get_values([w, b]), held.value), (params, by_hand))


def test_bad_input_changes_nothing():
    model = Counter()
    cases = [
        (lambda: jc.grad(model.add, wrt=[1.0]), r"wrt must be.*jaxcompat\.states"),
        (lambda: jc.grad(model.add, wrt=jc.StaticState(1)), "wrt must be"),
        (lambda: jc.grad(model.add, wrt=type("Empty", (), {})())(1.0), "no State that holds"),
        (lambda: jc.grad(Counter.add)(model, 1.0), "holds States.*wrt="),
        (lambda: jc.grad(model.add, 1)(1.0), "out of range"),
        (lambda: jc.grad(model.add, has_aux=True)(1.0), "must return a pair"),
        (lambda: jc.grad(model.add)(X), "scalar"),
    ]
    for call, message in cases:
        with pytest.raises(TypeError, match=message):
            call()
    assert model.total.value == 0


def test_checkpoint_recomputes_with_the_same_random_numbers():
    def run(wrap):
        w, rng = jc.State(jnp.ones(4)), jc.RandomState(0)
        noisy = wrap(lambda: jnp.sin(w.value * jax.random.normal(rng.split_key(), (4,))).sum())
        return jc.grad(noisy, wrt=w)(), key_bits(rng.value)

    assert_close(run(jc.remat), run(lambda f: f))


def test_checkpoint_obeys_its_policy():
    w = jc.State(1.0)

    def sines(policy):
        f = jc.checkpoint(lambda: jnp.sin(jnp.sin(w.value)), policy=policy)
        closed, _ = jc.make_jaxpr(jc.grad(f, wrt=w))()
        return sum(jc.ir.kind(eqn) == "sin" for eqn in jc.ir.walk(closed))

    assert (sines(None), sines(jax.checkpoint_policies.everything_saveable)) == (3, 2)


def test_eval_shape_matches_jax_and_changes_nothing():
    model, x = Counter(), jax.ShapeDtypeStruct((2, 3), jnp.float16)
    shapes = jc.eval_shape(lambda m, x, k: {"y": m.add(x), "k": k}, model, x, k=1)
    assert shapes == jax.eval_shape(lambda x, k: {"y": jnp.float32(0) + x, "k": k}, x, k=1)
    assert model.total.value.shape == ()
