import blackjax
import jax
import jax.numpy as jnp

ld = lambda x: -0.5 * ((x - 3) ** 2).sum()
(st, par), _ = blackjax.window_adaptation(blackjax.nuts, ld).run(
    jax.random.PRNGKey(0), jnp.zeros(2), 100
)
k = blackjax.nuts(ld, **par).step
_, xs = jax.lax.scan(
    lambda s, r: (lambda s: (s, s.position))(k(r, s)[0]),
    st,
    jax.random.split(jax.random.PRNGKey(1), 300),
)
assert abs(xs.mean() - 3) < 0.4
