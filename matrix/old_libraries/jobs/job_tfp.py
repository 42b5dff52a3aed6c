import jax
from tensorflow_probability.substrates import jax as tfp

tfd = tfp.distributions

d = tfd.TransformedDistribution(tfd.Normal(0.0, 1.0), tfp.bijectors.Exp())
assert abs(jax.jit(d.log_prob)(1.0) + 0.9189) < 1e-3
assert tfd.Gamma(2.0, 1.0).sample(3, seed=jax.random.PRNGKey(0)).shape == (3,)
