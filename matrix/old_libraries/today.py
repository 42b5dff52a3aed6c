"""Print what today's flax, Equinox and optax compute. `enable()` must not change it."""

import contextlib
import importlib
import pkgutil

import equinox as eqx
import flax
import jax
import jax.numpy as jnp
import optax
from flax import linen, nnx

# Most probes of JAX run as a module is imported.
for package in eqx, flax, optax:
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.", lambda _: None):
        if "test" not in module.name:
            with contextlib.suppress(ImportError):  # It needs an optional package.
                print(importlib.import_module(module.name).__name__)

key = jax.random.key(0)
x = jax.random.normal(key, (3, 5, 2))


def show(label, tree):
    print(
        label, [leaf.tolist() for leaf in jax.tree.leaves(eqx.filter(tree, eqx.is_inexact_array))]
    )


rnn = linen.RNN(linen.remat(linen.GRUCell)(3))
params = rnn.init(key, x)
gradient = jax.jit(jax.grad(lambda params: rnn.apply(params, x).sum()))(params)
for optimizer in optax.adamw(0.1), optax.MultiSteps(optax.lion(0.1), 1), optax.adafactor(0.1):
    show("linen", optimizer.update(gradient, optimizer.init(params), params))

rngs = nnx.Rngs(0)
model = nnx.Sequential(
    nnx.Linear(2, 4, rngs=rngs), nnx.BatchNorm(4, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)
)
trainer = nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param)


@nnx.jit
def step(model, trainer):
    trainer.update(model, nnx.grad(lambda model: (model(x) ** 2).sum())(model))


step(model, trainer)
show("nnx", nnx.state(model, nnx.Any(nnx.Param, nnx.BatchStat)))

ensemble = eqx.filter_vmap(lambda key: eqx.nn.MLP(2, 2, 4, 1, key=key))(jax.random.split(key, 3))


def loss(mlp, start):
    body = lambda carry: (carry[0] + 1, mlp(carry[1]))
    loop = eqx.internal.while_loop
    _, end = loop(lambda carry: carry[0] < 3, body, (0, start), max_steps=4, kind="checkpointed")
    return eqx.error_if(end, jnp.isnan(end), "not a number").sum()


show("equinox", eqx.filter_jit(eqx.filter_vmap(eqx.filter_grad(loss)))(ensemble, x[:, 0]))
show("jvp", eqx.filter_jvp(jnp.sin, (x,), (x,)))
