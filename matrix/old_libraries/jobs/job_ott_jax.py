import jax
import jax.numpy as jnp
from ott.geometry import pointcloud
from ott.solvers import linear

x = jnp.arange(4.0)[:, None]


def cost(y):
    return linear.solve(pointcloud.PointCloud(x, y, epsilon=0.1)).reg_ot_cost


value, gradient = jax.jit(jax.value_and_grad(cost))(x + 1)
assert 1 <= value < 1.2
assert abs(gradient.sum() - 2) < 0.05
