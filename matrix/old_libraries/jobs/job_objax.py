import jax.numpy as jnp
import objax

model = objax.nn.Sequential([objax.nn.Linear(2, 4), objax.functional.relu, objax.nn.Linear(4, 1)])
optimizer = objax.optimizer.Adam(model.vars())
x = jnp.arange(8.0).reshape(4, 2)
gradients = objax.GradValues(lambda x: ((model(x) - 1) ** 2).mean(), model.vars())


@objax.Function.with_vars(model.vars() + optimizer.vars())
def step(x):
    grads, (loss,) = gradients(x)
    optimizer(0.05, grads)
    return loss


step = objax.Jit(step)
losses = [step(x) for _ in range(40)]
assert losses[-1] < losses[0] / 2
assert objax.Vectorize(model)(x).shape == (4, 1)
