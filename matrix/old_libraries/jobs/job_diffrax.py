import diffrax as d
import jax.numpy as jnp

s = d.diffeqsolve(d.ODETerm(lambda t, y, a: -y), d.Tsit5(), 0, 1, 0.1, jnp.array(1.0))
assert abs(s.ys[0] - 0.36788) < 1e-4
