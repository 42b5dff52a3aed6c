import jax
import jax.numpy as jnp
from penzai import pz
from penzai.example_models import simple_mlp

model = pz.nn.initialize_parameters(simple_mlp.MLP.from_config([2, 4, 1]), jax.random.key(0))
x = pz.nx.wrap(jnp.ones((3, 2))).tag("batch", "features")
gradient = jax.jit(jax.grad(lambda model: model(x).unwrap("batch", "features").sum()))(model)
biases = pz.select(gradient).at_instances_of(pz.nn.AddBias).get_sequence()
assert biases[-1].bias.value.unwrap("features").tolist() == [3]
assert pz.nx.nmap(jnp.sum)(x.untag("features")).unwrap("batch").tolist() == [2, 2, 2]
assert "Linear" in pz.ts.render_to_text(model)
