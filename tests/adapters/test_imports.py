import subprocess
import sys
from pathlib import Path

USE_EVERYTHING = """
import sys
import jax, jax.numpy as jnp
import jaxcompat as jc

for face in [jc, jc.core, jc.ir, jc.rules, jc.sharding, jc.util]:
    [getattr(face, name) for name in face.__all__]
state = jc.State(jnp.zeros(2))

def step(x):
    state.value = state.value + x
    return jc.cond(x > 0, jnp.sin, jnp.cos, x)

total = lambda xs: jc.map(step, xs).sum() + jc.vmap(jnp.sin)(xs).sum()
jc.eval_shape(jc.jit(jc.grad(total)), jnp.ones(2))
print([name for name in sys.modules if name.startswith("jax.extend")])
"""


def test_nothing_imports_jax_extend():
    """It is slow, and from 0.12.0 importing it makes every warm `jit` compile again."""
    command = [sys.executable, "-W", "error", "-c", USE_EVERYTHING]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
