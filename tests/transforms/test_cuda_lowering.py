"""Each transform's program can be lowered for CUDA. Nothing is run, so this is no test on a GPU."""

import jax
import jax.numpy as jnp
import pytest

import jaxcompat as jc
from jaxcompat.sharding import P, make_mesh
from tests.helpers import OURS

pytestmark = pytest.mark.skipif(
    jax.__version_info__ < (0, 4, 30), reason="JAX cannot lower for another platform."
)


def sharded(f):
    mesh = make_mesh((1,), ("i",), devices=jax.devices()[:1])
    return jc.shard_map(f, mesh=mesh, in_specs=(), out_specs=P())()


def counting(f):
    return lambda i: i + 1 + 0 * jnp.int32(f())


TRANSFORMS = {
    **OURS,
    "checkpointed_for_loop": lambda f: jc.checkpointed_for_loop(f, length=5, base=2),
    "fori_loop": lambda f: jc.fori_loop(0, 2, lambda _, i: counting(f)(i), 0),
    "while_loop": lambda f: jc.while_loop(lambda i: i < 2, counting(f), 0),
    "bounded": lambda f: jc.bounded_while_loop(lambda i: i < 2, counting(f), 0, max_steps=3),
    "switch": lambda f: jc.switch(1, [f, f]),
    "map": lambda f: jc.map(lambda _: f(), jnp.ones(3), batch_size=2),
    "hessian": lambda f: jc.hessian(lambda x: x * x * f())(1.0),
    "shard_map": sharded,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_it_lowers_for_cuda(name):
    total = jc.State(jnp.float32(1))

    def step():
        total.value += jnp.sin(total.value)
        return total.value

    lowered = jc.jit(lambda: TRANSFORMS[name](step)).trace().lower(lowering_platforms=("cuda",))
    assert "stablehlo.sine" in lowered.as_text()
