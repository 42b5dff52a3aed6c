"""Functions of one f32[3], with each kind of nested jaxpr, that the IR tests share."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxcompat import core

X = np.array([0.5, 1.5, 2.5], np.float32)
W = np.array([2.0, 3.0, 5.0], np.float32)


# Both rules are wrong on purpose: a derivative shows whether the rule was kept.
@jax.custom_jvp
def with_jvp(x):
    return jnp.sin(x)


with_jvp.defjvps(lambda tangent, y, x: 7 * tangent)


@jax.custom_vjp
def with_vjp(x):
    return jnp.sin(x)


with_vjp.defvjp(lambda x: (jnp.sin(x), None), lambda _, cotangent: (9 * cotangent,))


def scan(x):
    def step(carry, pair):
        return (carry[1], carry[0] * x + lax.sin(pair[0])), carry[0].sum() * pair[1]

    (a, b), ys = lax.scan(step, (x, 2 * x), (x, W), reverse=True)
    return a + b + ys


def while_loop(x):
    limit, step, scale = x.sum(), x[0], x[1]
    return lax.while_loop(lambda y: y[0] < limit, lambda y: y * scale + lax.sin(step), x)


def switch(x):
    return lax.switch(x[1].astype(int), [lax.cos, lambda y: lax.sin(y) * x, lax.neg], x * W)


# Keyed by the kind of the equation that holds the `sin`.
PROGRAMS = {
    "jit": jax.jit(lambda x: lax.sin(x) * W),
    "scan": scan,
    "while": while_loop,
    "cond": switch,
    "remat2": jax.checkpoint(lambda x: lax.sin(x) * W),
    "custom_jvp_call": lambda x: with_jvp(x) * W,
    "custom_vjp_call": lambda x: with_vjp(x) * W,
}


def trace(fun, x=X):
    return jax.make_jaxpr(fun)(x)


def run(jaxpr, *args):
    return core.eval_jaxpr(jaxpr.jaxpr, jaxpr.consts, *args)


def gradient(fun):
    return jax.grad(lambda x: fun(x).sum())(X)


def close(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
