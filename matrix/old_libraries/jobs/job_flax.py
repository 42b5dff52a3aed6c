import flax.linen as nn
import jax
import jax.numpy as jnp


class M(nn.Module):
    @nn.compact
    def __call__(s, x):
        x = nn.relu(nn.Dense(4)(x))
        x = nn.LayerNorm()(x)
        return nn.Dense(1)(x)


x = jnp.ones((3, 2))
m = M()
p = m.init(jax.random.PRNGKey(0), x)
g = jax.jit(jax.grad(lambda p: m.apply(p, x).sum()))(p)
assert g["params"]["Dense_1"]["bias"][0] == 3
r = nn.RNN(nn.GRUCell(3))
xs = jnp.ones((2, 5, 2))
assert r.apply(r.init(jax.random.PRNGKey(0), xs), xs).shape == (2, 5, 3)
