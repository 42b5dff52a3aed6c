import chex
import jax
import jax.numpy as jnp


@chex.dataclass
class D:
    a: chex.Array


d = jax.jit(lambda d: D(a=d.a + 1))(D(a=jnp.zeros(2)))
chex.assert_trees_all_close(d, D(a=jnp.ones(2)))
chex.assert_shape(d.a, (2,))


@jax.jit
@chex.assert_max_traces(n=1)
def f(x):
    return x


f(1.0)
f(2.0)
with chex.fake_jit():
    assert jax.jit(lambda x: x + 1)(1) == 2
