"""Load a published GPT-2 into plain classes, fine-tune it with LoRA, save it, and decode.

It downloads distilbert/distilgpt2 (350 MB, Apache-2.0), and needs `huggingface_hub`, `optax`,
`safetensors` and `tokenizers>=1`. `nox -s gpt2` also checks its logits against Transformers.
"""

import pickle
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import jaxcompat as jc

NAME = "distilbert/distilgpt2"
LAYERS, HEADS, WIDTH, VOCABULARY, POSITIONS = 6, 12, 768, 50257, 1024
PROMPT, LESSON = "The capital of the moon is", " Tranquility Base, of course."


class Adapter(jc.State):
    """The only kind of State that is trained."""


class Norm:
    def __init__(self):
        self.weight, self.bias = jc.State(jnp.ones(WIDTH)), jc.State(jnp.zeros(WIDTH))

    def __call__(self, x):
        return jax.nn.standardize(x, epsilon=1e-5) * self.weight.value + self.bias.value


class Linear:
    def __init__(self, inputs, outputs):
        self.weight = jc.State(jnp.zeros((inputs, outputs)))
        self.bias = jc.State(jnp.zeros(outputs))
        self.lora = None

    def __call__(self, x):
        y = x @ self.weight.value + self.bias.value
        return y if self.lora is None else y + self.lora(x)


class LoRA:
    def __init__(self, rng, inputs, outputs, rank=4):
        self.down = Adapter(jax.random.normal(rng.split_key(), (inputs, rank)) / inputs**0.5)
        self.up = Adapter(jnp.zeros((rank, outputs)))

    def __call__(self, x):
        return x @ self.down.value @ self.up.value


class Cache:
    """The keys and values of one request. Each new one uses the same compiled code."""

    def __init__(self, length):
        empty = lambda: jc.State(jnp.zeros((2, length, HEADS, WIDTH // HEADS)))
        self.layers, self.filled = [empty() for _ in range(LAYERS)], jc.State(jnp.int32(0))


class Attention:
    def __init__(self):
        self.c_attn, self.c_proj = Linear(WIDTH, 3 * WIDTH), Linear(WIDTH, WIDTH)

    def __call__(self, x, positions, memory):
        qkv = self.c_attn(x).reshape(len(x), 3, HEADS, -1).swapaxes(0, 1)
        memory.value = memory.value.at[:, positions].set(qkv[1:])
        keys, values = memory.value
        scores = jnp.einsum("qhd,khd->hqk", qkv[0], keys) / keys.shape[-1] ** 0.5
        scores = jnp.where(jnp.arange(len(keys)) <= positions[:, None], scores, -jnp.inf)
        mixed = jnp.einsum("hqk,khd->qhd", jax.nn.softmax(scores), values)
        return self.c_proj(mixed.reshape(x.shape))


class Block:
    def __init__(self):
        self.ln_1, self.attn, self.ln_2 = Norm(), Attention(), Norm()
        self.mlp = {"c_fc": Linear(WIDTH, 4 * WIDTH), "c_proj": Linear(4 * WIDTH, WIDTH)}

    def __call__(self, x, positions, memory):
        x += self.attn(self.ln_1(x), positions, memory)
        return x + self.mlp["c_proj"](jax.nn.gelu(self.mlp["c_fc"](self.ln_2(x))))


class GPT2:
    """Its attributes have the names that the published file uses."""

    def __init__(self):
        self.wte = {"weight": jc.State(jnp.zeros((VOCABULARY, WIDTH)))}
        self.wpe = {"weight": jc.State(jnp.zeros((POSITIONS, WIDTH)))}
        self.h, self.ln_f = [jc.checkpoint(Block()) for _ in range(LAYERS)], Norm()

    @jc.jit
    def __call__(self, tokens, cache):
        positions = cache.filled.value + jnp.arange(len(tokens))
        cache.filled.value += len(tokens)
        x = self.wte["weight"].value[tokens] + self.wpe["weight"].value[positions]
        for block, memory in zip(self.h, cache.layers, strict=True):
            x = block(x, positions, memory)
        return self.ln_f(x) @ self.wte["weight"].value.T


def pretrained():
    model = jc.eval_shape(GPT2)  # Nothing is allocated until the file fills it.
    weights = load_file(hf_hub_download(NAME, "model.safetensors"))
    missing, unused = jc.load_values({"transformer": model}, weights)
    assert not missing, missing
    assert all(path.endswith(".attn.bias") for path in unused), unused  # These are causal masks.
    return model


def decode(model, tokens, count):
    cache, new = Cache(len(tokens) + count), []
    for _ in range(count):
        tokens = model(np.array(tokens), cache)[-1:].argmax(-1).tolist()
        new += tokens
    return new


def fine_tune(model, tokens, steps=25):
    adapters, optimizer = jc.states(model, Adapter), optax.adam(3e-3)
    moments = jc.State(optimizer.init(jc.get_values(adapters)))

    def loss():
        logits = model(tokens[:-1], Cache(len(tokens) - 1))
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[1:]).mean()

    @jc.jit
    def step():
        value, grads = jc.value_and_grad(loss, wrt=adapters)()
        updates, moments.value = optimizer.update(grads, moments.value)
        jc.set_values(adapters, optax.apply_updates(jc.get_values(adapters), updates))
        return value

    return [float(step()) for _ in range(steps)]


def main(reference=None):
    """`reference` is a .npy file with another implementation's logits for the prompt."""
    tokenizer = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json")).compile()
    prompt, lesson = tokenizer.encode(PROMPT).ids, tokenizer.encode(LESSON).ids
    model = pretrained()
    if reference:
        error = np.abs(model(np.array(prompt), Cache(len(prompt))) - np.load(reference)).max()
        print(f"The logits are within {error:.1e} of the reference.")
        assert error < 1e-3
    print("Before:", repr(tokenizer.decode(decode(model, prompt, len(lesson)))))

    rng = jc.RandomState(0)
    for block in model.h:  # The model has been compiled already. Its next call sees these.
        block.attn.c_attn.lora = LoRA(rng, WIDTH, 3 * WIDTH)
    losses = fine_tune(model, np.array(prompt + lesson))
    print(f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}.")
    assert decode(model, prompt, len(lesson)) == lesson

    model = pickle.loads(pickle.dumps(model))
    answer = decode(model, prompt, len(lesson))
    print("After, from a saved copy:", repr(tokenizer.decode(answer)))
    assert answer == lesson


if __name__ == "__main__":
    main(*sys.argv[1:])
