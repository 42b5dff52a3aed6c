"""A user's file. A line with `type: ignore` must be an error, and no other may be."""

from typing import Any

import jax
import jax.numpy as jnp
from typing_extensions import assert_type

import jaxcompat as jc


class Param(jc.State[jax.Array]):
    pass


class Model:
    def __init__(self) -> None:
        self.w = Param(jnp.ones(2))
        self.training = jc.StaticState(True)

    @jc.jit
    def step(self, x: jax.Array, *, scale: float = 1.0) -> jax.Array:
        return self.w.value * x * scale


def double(x: jax.Array) -> jax.Array:
    return 2 * x


def body(carry: jax.Array, x: jax.Array) -> tuple[jax.Array, dict[str, jax.Array]]:
    return carry + x, {"x": x}


def is_small(x: jax.Array) -> jax.Array:
    return x < 1


model, x = Model(), jnp.ones(2)
assert_type(model.w.value, jax.Array)
assert_type(model.training.value, bool)
assert_type(model.step(x, scale=2.0), jax.Array)
assert_type(Model.step(model, x), jax.Array)
assert_type(jc.states(model, Param), dict[str, Param])
assert_type(jc.jit(double)(x), jax.Array)
assert_type(jc.jit(donate_states=True)(double)(x), jax.Array)
assert_type(jc.jit(double).lower(x).compile(), jc.Compiled)
assert_type(jc.vmap(double)(x), jax.Array)
assert_type(jc.checkpoint(double)(x), jax.Array)
assert_type(jc.value_and_grad(double)(x), tuple[jax.Array, Any])
assert_type(jc.pure(double, model.w)(x, x), tuple[Any, jax.Array])
assert_type(jc.scan(body, x, x), tuple[jax.Array, dict[str, jax.Array]])
assert_type(jc.while_loop(is_small, double, x), jax.Array)
assert_type(jc.cond(True, double, double, x), jax.Array)
assert_type(jc.StatefulFunction(double).make_jaxpr(x), jc.Traced)

jc.jitt(double)  # type: ignore[attr-defined]  # pyright: ignore
jc.jit(double)("wrong")  # type: ignore[arg-type]  # pyright: ignore
jc.jit(double, statc_argnums=1)  # type: ignore[call-overload]  # pyright: ignore
jc.vmap(double)("wrong")  # type: ignore[arg-type]  # pyright: ignore
model.step(x, scael=2.0)  # type: ignore[call-arg]  # pyright: ignore
model.w.value = "wrong"  # type: ignore[assignment]  # pyright: ignore
