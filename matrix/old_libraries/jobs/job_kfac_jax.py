import jax
import jax.numpy as jnp
import kfac_jax

x = jax.random.normal(jax.random.PRNGKey(0), (16, 2))
batch = x, x @ jnp.array([[1.0], [-2.0]])


def loss(params, batch):
    prediction = batch[0] @ params["w"] + params["b"]
    kfac_jax.register_squared_error_loss(prediction, batch[1])
    return ((prediction - batch[1]) ** 2).mean()


optimizer = kfac_jax.Optimizer(jax.value_and_grad(loss), l2_reg=0.0, multi_device=False)
params, key = {"w": jnp.zeros((2, 1)), "b": jnp.zeros(1)}, jax.random.PRNGKey(1)
state = optimizer.init(params, key, batch)
settings = {"learning_rate": 0.5, "momentum": 0.0, "damping": 0.01}
losses = []
for step in range(5):
    params, state, stats = optimizer.step(
        params, state, key, batch=batch, global_step_int=step, **settings
    )
    losses.append(stats["loss"])
assert losses[-1] < losses[0] / 2
