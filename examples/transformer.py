"""A small transformer, built as a large one would be, that learns to count.

It is built abstractly and then initialised sharded. Its layers are stacked, scanned and
checkpointed. Its loss runs in `shard_map`, where each device gathers one layer's weights at a
time. It decodes with a cache held in States, and is exported through `pure`.
"""

import jax
import jax.numpy as jnp
import numpy as np

import jaxcompat as jc
from jaxcompat.sharding import NamedSharding, P

VOCABULARY, LENGTH, DROPOUT, RATE = 16, 8, 0.1, 0.5


class Param(jc.State):
    """A matrix that is trained. Its columns are spread over the devices."""

    def __init__(self, rng, rows, columns):
        super().__init__(jax.random.normal(rng.split_key(), (rows, columns)) / rows**0.5)

    @property
    def whole(self):
        if not jc.core.axis_is_bound("data"):
            return self.value
        return jax.lax.all_gather(self.value, "data", axis=1, tiled=True)


class Cache(jc.State):
    """The keys and values of the tokens that have been decoded."""


def norm(x):
    return x * jax.lax.rsqrt(jnp.mean(x**2, -1, keepdims=True) + 1e-6)


class Block:
    def __init__(self, rng, width):
        self.qkv = Param(rng, width, 3 * width)
        self.up, self.down = Param(rng, width, 2 * width), Param(rng, 2 * width, width)
        self.cache = Cache(jnp.zeros((2, LENGTH, width)))

    def __call__(self, x, dropout, position=None):
        q, k, v = jnp.split(norm(x) @ self.qkv.whole, 3, -1)
        visible = jnp.tri(LENGTH, dtype=bool)
        if position is not None:
            self.cache.value = self.cache.value.at[:, position].set(jnp.stack([k, v]))
            (k, v), visible = self.cache.value, visible[position]
        scores = q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
        x += jax.nn.softmax(jnp.where(visible, scores, -1e9)) @ v
        return x + dropout(jnp.tanh(norm(x) @ self.up.whole)) @ self.down.whole


class Transformer:
    def __init__(self, width, depth):
        self.rng, self.training = jc.RandomState(0), jc.StaticState(True)
        self.embed = Param(self.rng, VOCABULARY, width)
        self.unembed = Param(self.rng, width, VOCABULARY)
        self.blocks = jc.vmap(lambda: Block(self.rng, width), axis_size=depth)()
        self.position, self.tokens_seen = jc.State(jnp.int32(0)), jc.State(jnp.int32(0))

    def dropout(self, x):
        if not self.training.value:
            return x
        return x * jax.random.bernoulli(self.rng.split_key(), 1 - DROPOUT, x.shape) / (1 - DROPOUT)

    def __call__(self, tokens, position=None):
        layer = jc.checkpoint(
            lambda x, _: (self.blocks(x, self.dropout, position), None), prevent_cse=False
        )
        x, _ = jc.scan(layer, self.embed.whole[tokens], in_states=jc.states(self.blocks))
        return norm(x) @ self.unembed.whole

    def decode(self, token):
        logits = self(token, self.position.value)
        self.position.value += 1
        return logits


def spec_of(param):
    return P(*[None] * (len(param.value.shape) - 1), "data")


def build(mesh, width, depth):
    """No device ever holds a whole parameter."""
    abstract = jc.eval_shape(lambda: Transformer(width, depth))
    specs = {path: spec_of(param) for path, param in jc.states(abstract, Param).items()}

    @jc.jit
    def initialise():
        model = Transformer(width, depth)
        for path, state in jc.states(model).items():
            sharding = NamedSharding(mesh, specs.get(path, P()))
            if not isinstance(state, jc.RandomState):
                state.value = jax.lax.with_sharding_constraint(state.value, sharding)
        return model

    return initialise()


def make_step(model, mesh):
    params = jc.states(model, Param)
    state_specs = {}
    for param in params.values():
        state_specs.setdefault(spec_of(param), []).append(param)

    @jc.shard_map(mesh=mesh, in_specs=P("data"), out_specs=P(), state_specs=state_specs)
    def loss(tokens):
        model.tokens_seen.value += tokens.size * mesh.size
        chances = jax.nn.log_softmax(model(tokens[:, :-1]))
        wanted = jax.nn.one_hot(tokens[:, 1:], VOCABULARY)
        return jax.lax.pmean(-jnp.mean(jnp.sum(chances * wanted, -1)), "data")

    @jc.jit
    def step(tokens):
        value, grads = jc.value_and_grad(loss, wrt=params)(tokens)
        for path, param in params.items():
            param.value -= RATE * grads[path]
        return value

    return step


@jc.jit
def generate(model, first):
    def next_token(token, _):
        token = jnp.argmax(model.decode(token))
        return token, token

    model.position.value = jnp.int32(0)
    return jc.scan(next_token, jnp.int32(first), length=LENGTH)[1]


def export(model):
    """The model as a function of its parameters and tokens, which runs with no Python."""
    params = jc.states(model, Param)
    pure = jc.pure(model, (params, model.training))
    logits = jax.jit(lambda values, tokens: pure((values, False), tokens)[1])
    shapes = {k: jax.ShapeDtypeStruct(p.value.shape, p.value.dtype) for k, p in params.items()}
    return jax.export.export(logits)(shapes, jax.ShapeDtypeStruct((LENGTH,), jnp.int32))


def counting(batch):
    return (np.arange(batch, dtype="int32")[:, None] + np.arange(LENGTH + 1)) % VOCABULARY


def main(steps=40):
    mesh = jc.sharding.make_mesh((jax.device_count(),), ("data",))
    model = build(mesh, width=16, depth=3)
    step = make_step(model, mesh)
    losses = [float(step(counting(16))) for _ in range(steps)]
    model.training.value = False
    print(f"loss {losses[0]:.2f} to {losses[-1]:.2f}; after 3 come", generate(model, 3).tolist())
    return model, losses


if __name__ == "__main__":
    jc.sharding.set_cpu_device_count(4)
    main()
