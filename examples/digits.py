"""Print a stateful model's jaxpr, then train the model on scikit-learn's handwritten digits."""

import jax
import jax.numpy as jnp
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import jaxcompat as jc


class Param(jc.State):
    """The kind of State that training changes."""


class Linear:
    def __init__(self, rng, inputs, outputs, name):
        weights = jax.random.normal(rng.split_key(), (inputs, outputs)) / inputs**0.5
        self.w = Param(weights, name=f"{name}.w")
        self.b = Param(jnp.zeros(outputs), name=f"{name}.b")

    def __call__(self, x):
        return x @ self.w.value + self.b.value


class Classifier:
    def __init__(self, rng):
        self.hidden = Linear(rng, 64, 128, "hidden")
        self.output = Linear(rng, 128, 10, "output")
        self.images_seen = jc.State(jnp.int32(0), name="images_seen")

    def __call__(self, images):
        self.images_seen.value += len(images)
        return self.output(jnp.tanh(self.hidden(images)))


def main():
    images, labels = load_digits(return_X_y=True)
    split = train_test_split((images / 16).astype("float32"), labels, random_state=0)
    train_images, test_images, train_labels, test_labels = map(jnp.asarray, split)
    rng = jc.RandomState(0)
    model = Classifier(rng)
    params = jc.states(model, Param)

    traced = jc.StatefulFunction(model).make_jaxpr(test_images)
    print(traced.jaxpr)
    print("read:   ", [state.name for state in traced.read_states])
    print("written:", [state.name for state in traced.write_states])

    def loss(batch):
        log_probs = jax.nn.log_softmax(model(train_images[batch]))
        return -jnp.take_along_axis(log_probs, train_labels[batch, None], axis=1).mean()

    @jc.jit
    def step():
        batch = jax.random.randint(rng.split_key(), (64,), 0, len(train_images))
        for path, gradient in jc.grad(loss, wrt=params)(batch).items():
            params[path].value -= 0.3 * gradient

    for _ in range(2000):
        step()

    print(f"JAX {jc.jax_version}: trained on {model.images_seen.value} images")
    accuracy = (jc.jit(model)(test_images).argmax(axis=1) == test_labels).mean()
    print(f"held-out accuracy: {accuracy:.1%}")
    return float(accuracy)


if __name__ == "__main__":
    main()
