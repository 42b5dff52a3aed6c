import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from jaxcompat import sharding
from jaxcompat.sharding import P
from tests.adapters.programs import X, close


def mesh():
    return sharding.make_mesh((2, 2), ("i", "j"), devices=jax.devices("cpu"))


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.usefixtures("on_cpu")
def test_varying_axes(check):
    seen = []

    def body(a, b):
        seen.extend(map(sharding.varying_axes, [a, a + b, lax.psum(a + b, "i"), 1.0]))
        return a + b

    specs = {"in_specs": (P("i"), P("j")), "out_specs": P(("i", "j"))}
    mapped = sharding.shard_map(body, mesh=mesh(), check_vma=check, **specs)
    jax.eval_shape(mapped, X[:2], X[:2])
    assert seen == ([{"i"}, {"i", "j"}, {"j"}, set()] if check else [set()] * 4)
    assert sharding.varying_axes(X) == frozenset()


@pytest.mark.usefixtures("on_cpu")
def test_a_carry_can_start_by_varying_like_an_operand():
    def body(xs):
        start = sharding.vary_like({"sum": jnp.float32(0), "first": xs[0]}, xs)
        step = lambda c, x: ({**c, "sum": c["sum"] + x}, None)
        return lax.scan(step, start, xs)[0]["sum"][None]

    mapped = sharding.shard_map(body, mesh=mesh(), in_specs=P("i"), out_specs=P("i"))
    close(jax.jit(mapped)(jnp.arange(4.0)), [1, 5])
    assert sharding.vary_like(X, X) is X


def test_unspecified_is_what_jit_has_for_no_sharding():
    (eqn,) = jax.make_jaxpr(jax.jit(lax.sin))(X).eqns
    assert eqn.params["in_shardings"] == (sharding.UNSPECIFIED,)


@pytest.mark.usefixtures("on_cpu")
def test_the_cpu_is_split_before_jax_starts():
    code = "import jax, jaxcompat as jc\n"
    code += "jc.sharding.set_cpu_device_count(3); print(jax.device_count())"
    env = os.environ | {"JAX_PLATFORMS": "cpu"}  # XLA_FLAGS asks for four
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[3], env=env, capture_output=True
    )
    assert done.stdout.strip() == b"3", done.stderr


@pytest.mark.usefixtures("on_cpu")
def test_the_cpu_cannot_be_split_afterwards():
    count = len(jax.devices("cpu"))
    sharding.set_cpu_device_count(count)
    with pytest.raises(ValueError, match=f"already started with {count} CPU devices"):
        sharding.set_cpu_device_count(count + 1)
    with pytest.raises(ValueError, match="positive int"):
        sharding.set_cpu_device_count(0)
