import equinox as eqx
import jax
import jax.numpy as jnp

m = eqx.nn.MLP(2, 1, 4, 1, key=jax.random.PRNGKey(0))
x = jnp.ones((3, 2))
g = eqx.filter_jit(eqx.filter_grad(lambda m: jax.vmap(m)(x).sum()))(m)
assert g.layers[-1].bias[0] == 3
assert eqx.filter_jit(lambda x: eqx.error_if(x, x < 0, "neg"))(jnp.array(1.0)) == 1
