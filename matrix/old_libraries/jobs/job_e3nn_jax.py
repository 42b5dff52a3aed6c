import e3nn_jax as e3nn
import jax
import jax.numpy as jnp

x = e3nn.IrrepsArray("1o", jnp.array([1.0, 2.0, 2.0]))
harmonics = jax.jit(lambda x: e3nn.spherical_harmonics("0e + 1o + 2e", x, True))(x)
assert abs((harmonics.array**2).sum() - 9) < 1e-4
assert abs(e3nn.tensor_product(x, x).filter("0e").array[0] - 9 / 3**0.5) < 1e-4
means = e3nn.scatter_mean(jnp.array([1.0, 3.0, 10.0]), nel=jnp.array([2, 1]))
assert means.tolist() == [2, 10]
linear = e3nn.flax.Linear("2x1o")
assert linear.apply(linear.init(jax.random.PRNGKey(0), x), x).shape == (6,)
