import jax
import jax.numpy as jnp
import rlax

q = jnp.array([1.0, 2.0])
assert jax.jit(rlax.q_learning)(q, 0, 1.0, 0.5, q) == 1
ones = jnp.ones(3)
assert rlax.lambda_returns(ones, ones, 0 * ones, 1.0).tolist() == [3, 2, 1]
assert rlax.vtrace(0 * ones, 0 * ones, ones, ones, ones).tolist() == [3, 2, 1]
assert jnp.allclose(rlax.epsilon_greedy(0.2).probs(q), jnp.array([0.1, 0.9]))
assert rlax.transform_to_2hot(jnp.array(0.5), 0.0, 1.0, 3).round(3).tolist() == [0, 1, 0]
gradient = jax.grad(rlax.policy_gradient_loss)(jnp.zeros((3, 2)), jnp.zeros(3, int), ones, ones)
assert jnp.allclose(gradient[0], jnp.array([-1, 1]) / 6)
