"""Train an ensemble with `vmap`: one model whose States each have a leading axis of members."""

import jax
import jax.numpy as jnp

import jaxcompat as jc


class Regressor:
    """Written for one member. It knows nothing of the ensemble."""

    def __init__(self, width):
        self.width = width
        self.w_in, self.bias, self.w_out = jc.State(None), jc.State(None), jc.State(None)

    def initialise(self, rng):
        self.w_in.value, self.bias.value = jax.random.normal(rng.split_key(), (2, self.width))
        self.w_out.value = jnp.zeros(self.width)

    def __call__(self, x):
        return jnp.tanh(x[:, None] * self.w_in.value + self.bias.value) @ self.w_out.value


def main(members=8, steps=3000, width=16):
    rng, model = jc.RandomState(0), Regressor(width)
    params = jc.states(model)
    # Each lane draws its own numbers, so the members start apart and see different data.
    jc.vmap(lambda: model.initialise(rng), axis_size=members, out_states=params)()

    def train_step():
        x = jax.random.uniform(rng.split_key(), (32,), minval=-3, maxval=3)
        grads = jc.grad(lambda: jnp.mean((model(x) - jnp.sin(x)) ** 2), wrt=params)()
        for path, gradient in grads.items():
            params[path].value -= 0.05 * gradient

    jc.for_loop(jc.vmap(train_step, in_states=params), length=steps)

    predict = jc.jit(jc.vmap(model, in_axes=None, in_states=params))
    seen, unseen = jnp.linspace(-3, 3, 50), jnp.linspace(5, 8, 50)
    results = {
        "error": float(jnp.mean((predict(seen).mean(axis=0) - jnp.sin(seen)) ** 2)),
        "spread_on_seen": float(predict(seen).std(axis=0).mean()),
        "spread_on_unseen": float(predict(unseen).std(axis=0).mean()),
    }
    print(results)
    return results


if __name__ == "__main__":
    main()
