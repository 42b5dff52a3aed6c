import jax
import jax.numpy as jnp
from folx import forward_laplacian

weights = jnp.arange(6.0).reshape(3, 2) / 6
f = lambda x: (jnp.tanh(x @ weights) ** 2).sum() + jnp.exp(x).sum()
x = jnp.array([0.1, 0.2, 0.3])
result = jax.jit(forward_laplacian(f))(x)
assert jnp.allclose(result.laplacian, jnp.trace(jax.hessian(f)(x)), atol=1e-4)
assert jnp.allclose(result.dense_jacobian, jax.grad(f)(x), atol=1e-4)
