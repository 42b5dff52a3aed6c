"""A custom derivative's rule sees the value that a State had at the call, or names the State."""

import jax
import jax.numpy as jnp
import pytest

import jaxcompat as jc
from tests.helpers import assert_close


def spike_by_jvp(slope):
    spike = jax.custom_jvp(lambda x: jnp.float32(x > 0))
    spike.defjvp(lambda xs, ts: (spike(*xs), slope() * xs[0] * ts[0]))
    return spike


def spike_by_vjp(slope):
    spike = jax.custom_vjp(lambda x: jnp.float32(x > 0))
    spike.defvjp(lambda x: (spike(x), x), lambda x, g: (slope() * x * g,))
    return spike


both_kinds = pytest.mark.parametrize("make", [spike_by_jvp, spike_by_vjp])

STAGED = {
    "jit": jc.jit,
    "checkpoint": jc.checkpoint,
    "scan": lambda f: lambda x: jc.for_loop(f, x[None])[0],
    "cond": lambda f: lambda x: jc.cond(x > -9, f, jnp.sin, x),
    "jit of jit": lambda f: jc.jit(jc.jit(f)),
}


@both_kinds
@pytest.mark.parametrize("inner", ["direct", *STAGED])
def test_a_surrogate_gradient_follows_its_state(make, inner):
    beta, x = jc.State(jnp.float32(0), name="beta"), jnp.float32(0.5)
    spike = make(lambda: beta.value)
    f = STAGED.get(inner, lambda f: f)(lambda x: 3 * spike(x))
    ways = [jc.grad(f), jc.jit(jc.grad(f)), jax.grad(f), lambda x: jc.vmap(jc.grad(f))(x[None])[0]]
    for value in (2.0, 5.0):
        beta.value = jnp.float32(value)
        assert f(x) == 3
        assert [way(x) for way in ways] == [3 * value * 0.5] * 4


@pytest.mark.parametrize("inner", STAGED)
def test_second_derivatives(inner):
    beta = jc.State(jnp.float32(0))
    spike = spike_by_jvp(lambda: beta.value)
    f = jc.jit(jc.hessian(STAGED[inner](lambda x: x * spike(x))))
    for value in (2.0, 5.0):
        beta.value = jnp.float32(value)
        twin = spike_by_jvp(lambda value=value: value)
        plain = lambda x, twin=twin: x * twin(x)
        if inner == "scan":  # Some releases drop the rule from a scan's second derivative.
            plain = lambda x, body=plain: jax.lax.map(body, x[None])[0]
        assert_close(f(jnp.float32(0.5)), jax.hessian(plain)(jnp.float32(0.5)))


@both_kinds
@pytest.mark.parametrize("inner", STAGED)
def test_a_state_that_the_rule_reads_and_the_function_writes_is_named(make, inner):
    beta = jc.State(jnp.float32(2), name="beta")
    spike = make(lambda: beta.value)

    def step(x):
        y = spike(x)
        beta.value += 1
        return y

    f = STAGED[inner](step)
    with pytest.raises(jc.TraceContextError, match=r"'beta'.*pass its value as an argument"):
        jc.jit(jc.grad(f))(jnp.float32(0.5))
    assert beta.value == 2
    assert (f(jnp.float32(0.5)), beta.value) == (1, 3)  # With no derivative, no rule runs.


@pytest.mark.parametrize("outer", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_a_backward_rule_does_not_see_a_later_write(outer):
    beta = jc.State(jnp.float32(2), name="beta")
    spike = spike_by_vjp(lambda: beta.value)

    def f(x):
        y = jc.jit(spike)(x) + spike(x)
        beta.value += 1
        return y

    with pytest.raises(jc.TraceContextError, match="'beta'"):
        outer(jc.grad(f))(0.5)
    assert beta.value == 2


@pytest.mark.parametrize("outer", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_a_forward_rule_that_runs_at_once_sees_the_value_at_its_call(outer):
    beta = jc.State(jnp.float32(2))
    spike = spike_by_jvp(lambda: beta.value)

    def f(x):
        first = spike(x)
        beta.value *= 10
        return first + spike(x)

    assert (outer(jc.grad(f))(0.5), beta.value) == (11, 20)


def test_a_rule_cannot_give_the_gradient_of_a_state_that_its_function_reads():
    gain = jc.State(jnp.float32(2), name="gain")
    scaled = jax.custom_jvp(lambda x: gain.value * x)
    scaled.defjvp(lambda xs, ts: (scaled(*xs), gain.value * ts[0]))
    f = jc.jit(lambda x: scaled(x))
    assert jc.grad(f)(3.0) == 2
    with pytest.raises(jc.TraceContextError, match=r"'gain' .* is being differentiated"):
        jc.grad(f, wrt=gain)(3.0)


def test_the_cure_works():
    beta = jc.State(jnp.float32(2))
    spike = jax.custom_jvp(lambda x, beta: jnp.float32(x > 0))
    spike.defjvp(lambda xs, ts: (spike(*xs), xs[1] * ts[0]))

    def step(x):
        beta.value += 1
        return spike(x, beta.value)

    assert jc.jit(jc.grad(lambda xs: jc.for_loop(step, xs).sum()))(jnp.ones(2)).tolist() == [3, 4]


def reading(state, kind, in_function):
    function = lambda v: v * (state.value if in_function else 1.0)
    if kind == "jvp":
        f = jax.custom_jvp(function)
        f.defjvp(lambda vs, ts: (f(*vs), ts[0] * state.value))
    else:
        f = jax.custom_vjp(function)
        f.defvjp(lambda v: (f(v), state.value), lambda saved, g: (g * saved,))
    return f


@pytest.mark.parametrize("outer", [lambda f: f, jc.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("in_function", [True, False])
@pytest.mark.parametrize("kind", ["jvp", "vjp"])
def test_a_rule_that_reads_the_differentiated_state_names_it(kind, in_function, outer):
    w = jc.State(4.0, name="w")
    f = reading(w, kind, in_function)
    for loss in [lambda: f(w.value), lambda: f(2.0)][: 1 + in_function]:
        with pytest.raises(jc.TraceContextError, match=r"'w'.*being differentiated"):
            outer(jc.grad(loss, wrt=w))()


def test_a_write_in_a_forward_rule_is_refused():
    peak = jc.State(0.0, name="peak")
    f = jax.custom_vjp(lambda x: jnp.round(x))
    f.defvjp(lambda x: (jnp.round(x), setattr(peak, "value", x)), lambda _, g: (g,))
    for gradient in (jc.grad(f), jc.jit(jc.grad(f))):
        with pytest.raises(jc.TraceContextError, match="'peak'"):
            gradient(2.5)
    assert peak.value == 0


@pytest.mark.parametrize("outer", [lambda f: f, jc.jit], ids=["eager", "jit"])
def test_a_backward_rule_may_read_a_temporary_state(outer):
    def run(x):
        slope = jc.State(jnp.float32(2))
        spike = jax.custom_vjp(lambda v: jnp.float32(v > 0))
        spike.defvjp(lambda v: (jnp.float32(v > 0), None), lambda _, g: (g * slope.value,))
        return spike(x)

    assert outer(jc.grad(run))(1.0) == 2


def test_a_custom_vmap_rule_reads_the_present_value_or_names_the_state():
    gain = jc.State(2.0, name="gain")
    f = jax.custom_batching.custom_vmap(lambda x: gain.value * x)
    f.def_vmap(lambda size, batched, x: (gain.value * x, batched[0]))
    plain, x = lambda x: f(x), jnp.ones(1)
    for mapped in (jc.jit(jc.vmap(plain)), jc.jit(jc.vmap(jc.checkpoint(plain)))):
        for value in (2.0, 3.0):
            gain.value = value
            assert mapped(x) == value
    with pytest.raises(jc.TraceContextError, match=r"'gain'.*custom_vmap"):
        jc.jit(jc.vmap(jc.jit(plain)))(x)


def test_a_third_derivative_that_reads_a_state_has_its_value_or_names_it():
    top = jc.State(5.0, name="top")

    def flat(order):
        if not order:
            return lambda x: top.value + 0 * x
        f, below = jax.custom_jvp(lambda x: 0 * x), flat(order - 1)
        f.defjvp(lambda xs, ts: (f(*xs), below(*xs) * ts[0]))
        return lambda x: f(x)

    third = lambda: jc.grad(jc.grad(jc.grad(jc.jit(flat(3)))))
    assert third()(1.0) == 5
    with pytest.raises(jc.TraceContextError, match=r"'top'.*third or higher"):
        jc.jit(third())(1.0)
