import jax
import jax.numpy as jnp
from dynamax.hidden_markov_model import GaussianHMM
from dynamax.linear_gaussian_ssm import LinearGaussianSSM

key = jax.random.PRNGKey(0)
hmm = GaussianHMM(2, 1)
params, properties = hmm.initialize(key)
emissions = jnp.repeat(jnp.array([-3.0, 3.0]), 20)[:, None] + jax.random.normal(key, (40, 1))
params, likelihoods = hmm.fit_em(params, properties, emissions, num_iters=5, verbose=False)
assert likelihoods[-1] > likelihoods[0]
model = LinearGaussianSSM(2, 1)
assert model.smoother(model.initialize(key)[0], emissions).smoothed_means.shape == (40, 2)
