import jax.numpy as jnp
import lineax as lx

assert jnp.allclose(
    lx.linear_solve(lx.MatrixLinearOperator(2 * jnp.eye(2)), jnp.ones(2)).value, 0.5
)
