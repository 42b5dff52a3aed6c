import jax
import jax.numpy as jnp
from evosax import CMA_ES, OpenES

key = jax.random.PRNGKey(0)
for kind in CMA_ES, OpenES:
    strategy = kind(popsize=20, pholder_params={"w": jnp.zeros(2)})
    state = strategy.initialize(key)
    for step in range(60):
        candidates, state = strategy.ask(jax.random.fold_in(key, step), state)
        state = strategy.tell(candidates, ((candidates["w"] - 0.5) ** 2).sum(1), state)
    assert state.best_fitness < 0.01
