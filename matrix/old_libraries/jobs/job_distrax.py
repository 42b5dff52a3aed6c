import distrax
import jax.numpy as jnp

assert abs(distrax.Normal(0.0, 1.0).log_prob(0.0) + 0.9189) < 1e-3
t = distrax.Transformed(distrax.Normal(0.0, 1.0), distrax.Lambda(jnp.tanh))
assert abs(t.log_prob(jnp.array(0.0)) + 0.9189) < 1e-3
