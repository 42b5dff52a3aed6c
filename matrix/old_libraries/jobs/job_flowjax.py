import jax
import jax.numpy as jnp
from flowjax.bijections import RationalQuadraticSpline
from flowjax.distributions import Normal
from flowjax.flows import masked_autoregressive_flow
from flowjax.train import fit_to_data

key = jax.random.PRNGKey(0)
x = 0.3 * jax.random.normal(key, (200, 2)) + 1
spline = RationalQuadraticSpline(knots=4, interval=3)
flow = masked_autoregressive_flow(
    key, base_dist=Normal(jnp.zeros(2)), transformer=spline, flow_layers=1, nn_width=8
)
fitted, _ = fit_to_data(key, flow, x, learning_rate=0.05, max_epochs=20, show_progress=False)
assert fitted.log_prob(x).mean() > flow.log_prob(x).mean() + 1
assert abs(fitted.sample(key, (200,)).mean() - 1) < 0.3
