"""Train a recurrent network by backpropagation through time, wholly under `checking_leaks`.

It has dropout and running statistics, and its step is a jitted method called inside a loop inside
`grad` inside `jit`. The task is to tell whether a noisy sequence drifts up or down.
"""

import jax
import jax.numpy as jnp
import optax

import jaxcompat as jc


class Param(jc.State):
    """The kind of State that training changes."""


class Network:
    def __init__(self, rng, width):
        self.rng = rng
        self.training = True
        self.w_in = Param(jax.random.normal(rng.split_key(), (width,)))
        self.w_hidden = Param(0.9 * jnp.eye(width))
        self.w_out = Param(jnp.zeros(width))
        self.stats = jc.State({"mean": jnp.float32(0), "variance": jnp.float32(1)})
        self.hidden = jc.State(None)

    def normalise(self, x):
        stats = self.stats.value
        if self.training:
            stats["mean"] += 0.02 * (x.mean() - stats["mean"])
            stats["variance"] += 0.02 * (x.var() - stats["variance"])
        return (x - stats["mean"]) / jnp.sqrt(stats["variance"])

    def dropout(self, x, rate=0.1):
        if not self.training:
            return x
        return x * jax.random.bernoulli(self.rng.split_key(), 1 - rate, x.shape) / (1 - rate)

    @jc.jit
    def step(self, x):
        drive = self.dropout(0.2 * self.normalise(x)[:, None] * self.w_in.value)
        self.hidden.value = jnp.tanh(self.hidden.value @ self.w_hidden.value + drive)

    def __call__(self, sequences):
        self.hidden.value = jnp.zeros((sequences.shape[1], len(self.w_in.value)))
        jc.for_loop(self.step, sequences)
        return self.hidden.value @ self.w_out.value


def sample(rng, length, batch):
    """Sequences of shape (length, batch) around 5, and whether each lies above it."""
    up = jax.random.bernoulli(rng.split_key(), 0.5, (batch,))
    return 5 + jnp.where(up, 1.0, -1.0) + 2 * jax.random.normal(
        rng.split_key(), (length, batch)
    ), up


def main(steps=500, length=32, width=32, batch=64):
    with jax.checking_leaks():
        rng = jc.RandomState(0)
        network = Network(rng, width)
        params = jc.states(network, Param)
        optimiser = optax.adam(0.01)
        optimiser_state = jc.State(optimiser.init(jc.get_values(params)))

        def loss(sequences, up):
            return optax.sigmoid_binary_cross_entropy(network(sequences), up * 1.0).mean()

        @jc.jit
        def train_step():
            value, grads = jc.value_and_grad(loss, wrt=params)(*sample(rng, length, batch))
            updates, optimiser_state.value = optimiser.update(grads, optimiser_state.value)
            jc.set_values(params, optax.apply_updates(jc.get_values(params), updates))
            return value

        # A loop carries the hidden state, so it must have its shape before the first step.
        network.hidden.value = jnp.zeros((batch, width))
        bar = jc.ProgressBar(count=10, desc="loss {y:.3f}")
        losses = jc.for_loop(train_step, length=steps, pbar=bar)

        network.training = False
        sequences, up = sample(rng, length, 512)
        predict = jc.jit(network)
        first, second = predict(sequences), predict(sequences)

    results = {
        "first_loss": float(losses[0]),
        "last_loss": float(losses[-1]),
        "running_mean": float(network.stats.value["mean"]),
        "accuracy": float(((first > 0) == up).mean()),
        "dropout_is_off": bool((first == second).all()),
    }
    print(results)
    return results


if __name__ == "__main__":
    main()
