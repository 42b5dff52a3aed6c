"""Train a small flax model from a seed, as a paper of early 2024 would, and print its last loss."""

import flax.linen as nn
import jax
import optax


class Net(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = nn.Dropout(0.1, deterministic=False)(nn.relu(nn.Dense(32)(x)))
        return nn.Dense(1)(x)


key = jax.random.PRNGKey(0)
x = jax.random.normal(key, (64, 4))
y = jax.numpy.sin(x).sum(1, keepdims=True)
net, optimizer = Net(), optax.adam(0.01)
params = net.init({"params": key, "dropout": key}, x)
state = optimizer.init(params)


@jax.jit
def step(params, state, key):
    error = lambda params: ((net.apply(params, x, rngs={"dropout": key}) - y) ** 2).mean()
    loss, grads = jax.value_and_grad(error)(params)
    updates, state = optimizer.update(grads, state)
    return optax.apply_updates(params, updates), state, loss


for own_key in jax.random.split(key, 50):
    params, state, loss = step(params, state, own_key)
print(float(loss))
