import haiku as hk
import jax
import jax.numpy as jnp

f = hk.transform(lambda x: hk.nets.MLP([4, 1])(x))
x = jnp.ones((3, 2))
p = f.init(jax.random.PRNGKey(0), x)
g = jax.jit(jax.grad(lambda p: f.apply(p, None, x).sum()))(p)
assert g["mlp/~/linear_1"]["b"][0] == 3


def r(xs):
    c = hk.LSTM(3)
    return hk.dynamic_unroll(c, xs, c.initial_state(2))[0]


r = hk.transform(r)
xs = jnp.ones((5, 2, 2))
assert r.apply(r.init(jax.random.PRNGKey(0), xs), None, xs).shape == (5, 2, 3)
