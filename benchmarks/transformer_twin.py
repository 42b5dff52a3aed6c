"""The training step of examples/transformer.py, with its state threaded by hand."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from examples.transformer import DROPOUT, LENGTH, RATE, VOCABULARY, norm
from jaxcompat.sharding import P, shard_map


def _gathered(w: Any) -> Any:
    return jax.lax.all_gather(w, "data", axis=1, tiled=True)


def _layer(carry: Any, weights: Any) -> Any:
    (x, key), (qkv, up, down) = carry, map(_gathered, weights)
    q, k, v = jnp.split(norm(x) @ qkv, 3, -1)
    scores = q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
    x += jax.nn.softmax(jnp.where(jnp.tri(LENGTH, dtype=bool), scores, -1e9)) @ v
    key, drawn = jax.random.split(key)
    hidden = jnp.tanh(norm(x) @ up)
    hidden = hidden * jax.random.bernoulli(drawn, 1 - DROPOUT, hidden.shape) / (1 - DROPOUT)
    return (x + hidden @ down, key), None


def _loss(params: Any, key: Any, tokens: Any) -> Any:
    key = jax.random.fold_in(key, jax.lax.axis_index("data"))
    stacked = [params[f"blocks.{name}"] for name in ("qkv", "up", "down")]
    x = _gathered(params["embed"])[tokens[:, :-1]]
    (x, _), _ = jax.lax.scan(jax.checkpoint(_layer, prevent_cse=False), (x, key), stacked)
    chances = jax.nn.log_softmax(norm(x) @ _gathered(params["unembed"]))
    wanted = jax.nn.one_hot(tokens[:, 1:], VOCABULARY)
    return jax.lax.pmean(-jnp.mean(jnp.sum(chances * wanted, -1)), "data")


def make_step(mesh: Any) -> Any:
    """From `((params, key, tokens_seen), tokens)` to the new state and the loss."""

    @jax.jit
    def step(state: Any, tokens: Any) -> Any:
        params, key, seen = state
        key, drawn = jax.random.split(key)
        specs = {path: P(*[None] * (w.ndim - 1), "data") for path, w in params.items()}
        loss = shard_map(_loss, mesh=mesh, in_specs=(specs, P(), P("data")), out_specs=P())
        value, grads = jax.value_and_grad(loss)(params, drawn, tokens)
        params = {path: w - RATE * grads[path] for path, w in params.items()}
        return (params, key, seen + tokens.size), value

    return step
