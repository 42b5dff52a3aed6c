import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO, autoguide


def m():
    numpyro.sample(
        "y",
        dist.Normal(
            numpyro.sample("mu", dist.Normal(0, 10)), numpyro.sample("s", dist.HalfNormal(1))
        ),
        obs=jnp.linspace(2, 4, 20),
    )


c = MCMC(NUTS(m), num_warmup=100, num_samples=100, progress_bar=False)
c.run(jax.random.PRNGKey(0))
assert abs(c.get_samples()["mu"].mean() - 3) < 0.3
SVI(m, autoguide.AutoNormal(m), numpyro.optim.Adam(0.1), Trace_ELBO()).run(
    jax.random.PRNGKey(0), 20, progress_bar=False
)
