"""The compiled code, beside twins that thread their state by hand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

import jaxcompat as jc
from benchmarks import transformer_twin
from benchmarks.timing import Figure, compare, figure
from examples import transformer
from jaxcompat.sharding import NamedSharding, P

WIDTH, BATCH, LENGTH, NEURONS, STEPS = 128, 32, 64, 1000, 10_000


def _cell(params: Any, h: Any, x: Any, key: Any) -> Any:
    keep = jax.random.bernoulli(key, 0.9, h.shape)
    return jnp.tanh((h * keep) @ params["hidden"] + x @ params["input"])


def _training() -> tuple[Any, ...]:
    hidden, inputs = jax.random.normal(jax.random.key(0), (2, WIDTH, WIDTH)) / WIDTH
    first, h0 = {"hidden": hidden, "input": inputs}, jnp.zeros((BATCH, WIDTH))
    xs = jax.random.normal(jax.random.key(1), (LENGTH, BATCH, WIDTH))

    def twin_loss(params: Any, h: Any, key: Any, xs: Any) -> Any:
        def step(carry: Any, x: Any) -> Any:
            key, drawn = jax.random.split(carry[1])
            h = _cell(params, carry[0], x, drawn)
            return (h, key), jnp.mean(h**2)

        carry, losses = jax.lax.scan(step, (h, key), xs)
        return losses.sum(), carry

    @jax.jit
    def twin(state: Any, xs: Any) -> Any:
        (loss, carry), grads = jax.value_and_grad(twin_loss, has_aux=True)(*state, xs)
        return (jax.tree_util.tree_map(lambda p, g: p - 0.01 * g, state[0], grads), *carry), loss

    params, h, rng = jc.State(first), jc.State(h0), jc.RandomState(2)

    def step(x: Any) -> Any:
        h.value = _cell(params.value, h.value, x, rng.split_key())
        return jnp.mean(h.value**2)

    @jc.jit
    def ours(xs: Any) -> Any:
        loss, grads = jc.value_and_grad(lambda: jc.for_loop(step, xs).sum(), wrt=params)()
        params.value = jax.tree_util.tree_map(lambda p, g: p - 0.01 * g, params.value, grads)
        return loss

    return twin, (first, h0, jax.random.key(2)), ours, xs


def _integrate(v: Any, gain: Any, current: Any) -> tuple[Any, Any]:
    v = 0.95 * v + gain * current
    return jnp.where(v > 1, 0.0, v), jnp.sum(v > 1)


def _simulation() -> tuple[Any, ...]:
    v0, gains = jnp.zeros(NEURONS), jnp.linspace(0.0, 0.2, NEURONS)

    @jax.jit
    def twin(state: Any, currents: Any) -> Any:
        v, spikes = jax.lax.scan(lambda v, i: _integrate(v, state[1], i), state[0], currents)
        return (v,), spikes

    v, gain = jc.State(v0), jc.State(gains)

    def step(current: Any) -> Any:
        v.value, spikes = _integrate(v.value, gain.value, current)
        return spikes

    return twin, (v0, gains), jc.jit(lambda xs: jc.for_loop(step, xs)), jnp.ones(STEPS)


def _ensemble() -> tuple[Any, ...]:
    """Eight networks under `vmap`, each with its own weights and hidden state."""
    ws = jax.random.normal(jax.random.key(0), (8, WIDTH, WIDTH)) / WIDTH
    hs = jnp.zeros((8, BATCH, WIDTH))

    @jax.jit
    def twin(state: Any, x: Any) -> Any:
        def member(h: Any, w: Any) -> Any:
            h = jnp.tanh(h @ w + x)
            return (h,), h.mean()

        return jax.vmap(member)(*state)

    h, w = jc.State(hs), jc.State(ws)

    def member(x: Any) -> Any:
        h.value = jnp.tanh(h.value @ w.value + x)
        return h.value.mean()

    return twin, (hs, ws), jc.jit(jc.vmap(member, None, in_states=[h, w])), jnp.ones(WIDTH)


def _layers() -> tuple[Any, ...]:
    ws = jax.random.normal(jax.random.key(0), (16, WIDTH, WIDTH)) / WIDTH**0.5
    w = jc.State(ws)

    @jax.jit
    def twin(state: Any, x: Any) -> Any:
        return (), jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, state[0])[0]

    ours = jc.jit(lambda x: jc.scan(lambda x, _: (jnp.tanh(x @ w.value), None), x, in_states=w)[0])
    return twin, (ws,), ours, jnp.ones((BATCH, WIDTH))


def _batch_statistics(mesh: Any) -> tuple[Any, ...]:
    def normalise(mean: Any, x: Any) -> Any:
        mean = 0.9 * mean + 0.1 * jax.lax.pmean(x.mean(0), "data")
        return (mean,), jnp.tanh(x - mean)

    rows, zeros = P("data"), jax.device_put(jnp.zeros(WIDTH), NamedSharding(mesh, P()))
    mapped = jc.sharding.shard_map(
        normalise, mesh=mesh, in_specs=(P(), rows), out_specs=(P(), rows)
    )
    mean = jc.State(zeros)

    @jc.jit
    @jc.shard_map(mesh=mesh, in_specs=rows, out_specs=rows)
    def ours(x: Any) -> Any:
        (mean.value,), y = normalise(mean.value, x)
        return y

    x = jax.device_put(jnp.ones((4096, WIDTH)), NamedSharding(mesh, rows))
    return jax.jit(lambda state, x: mapped(*state, x)), (zeros,), ours, x


def _transformer(mesh: Any) -> tuple[Any, ...]:
    model = transformer.build(mesh, width=64, depth=4)
    first = jc.get_values((jc.states(model, transformer.Param), model.rng, model.tokens_seen))
    tokens = jax.device_put(transformer.counting(64), NamedSharding(mesh, P("data")))
    return transformer_twin.make_step(mesh), first, transformer.make_step(model, mesh), tokens


def _bytes(case: str, ours: int, twin: int, what: str) -> Iterator[Figure]:
    if twin:  # XLA's CPU backend reports nothing in the older releases.
        yield figure(case, "jaxcompat", [ours / twin], f"{twin:,} bytes {what}".strip())


def _beside_twin(case: str, twin: Any, first: Any, ours: Any, xs: Any) -> Iterator[Figure]:
    state = list(first)

    def by_hand() -> Any:
        new, out = twin(tuple(state), xs)
        state[: len(new)] = new
        return jax.block_until_ready(out)

    contender = {"jaxcompat": lambda: jax.block_until_ready(ours(xs))}
    yield from compare(f"{case}: time", by_hand, contender, rounds=101, sample=0.03)
    mine, theirs = (f.compile().memory_analysis() for f in (ours.lower(xs), twin.lower(first, xs)))
    yield from _bytes(
        f"{case}: XLA temporaries", mine.temp_size_in_bytes, theirs.temp_size_in_bytes, ""
    )


def _copies_of_parameters() -> Iterator[Figure]:
    w, frozen = jc.State(jnp.ones(1 << 20)), jc.State(jnp.ones(1 << 20))

    @jc.jit(donate_states=True)
    def step() -> None:
        w.value -= 0.1 * jc.grad(lambda: jnp.sum((w.value * frozen.value) ** 2), wrt=w)()

    memory = step.lower().compile().memory_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    size = (w.value.nbytes + frozen.value.nbytes) * bool(held)
    case = "Memory of a step with donate_states"
    yield from _bytes(case, held - memory.alias_size_in_bytes, size, "of States")


def run() -> Iterator[Figure]:
    yield from _beside_twin("Recurrent training step", *_training())
    yield from _beside_twin(f"Simulation of {STEPS:,} steps", *_simulation())
    yield from _beside_twin("Ensemble under vmap", *_ensemble())
    yield from _beside_twin("Scan over 16 layers", *_layers())
    mesh = jc.sharding.make_mesh((jax.device_count(),), ("data",))
    yield from _beside_twin("Batch statistics in shard_map", *_batch_statistics(mesh))
    yield from _beside_twin("Transformer step", *_transformer(mesh))
    yield from _copies_of_parameters()
