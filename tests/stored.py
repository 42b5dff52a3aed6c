"""States of every kind, for the tests of pickles. `python -m tests.stored OUT` stores them."""

import pickle
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import jaxcompat as jc


class Param(jc.State):
    def __init__(self, value, mask):
        super().__init__(value, name="param")
        self.mask = mask


def make():
    arrays = {
        "matrix": jnp.arange(6.0).reshape(2, 3).T,
        "half": jnp.array([1.5, -2.0], jnp.bfloat16),
        "flags": jnp.array([True, False]),
        "weak": jnp.full((2,), 300.0),
        "empty": jnp.zeros((0, 2), jnp.int8),
        "numpy": [np.array([0.1, 1e300]), np.complex64(1j)],
        "python": (1, 2.5, None),
    }
    param = Param(jnp.ones(2), mask=jnp.array([1, 0]))
    return {
        "arrays": jc.State(arrays),
        "param": param,
        "alias": param,
        "rng": jc.RandomState(7, name="rng"),
        "rbg": jc.RandomState(jax.random.key(7, impl="rbg")),
        "mode": jc.StaticState(("train", 1.0)),
    }


def describe(states):
    """All that a pickle must keep, as plain values that compare with `==`."""

    def leaf(x):
        if isinstance(x, jax.Array):
            aval = jc.core.typeof(x)
            is_key = jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)
            data = np.asarray(jax.random.key_data(x) if is_key else x)
            return "jax", str(aval.dtype), aval.shape, aval.weak_type, data.tobytes()
        return type(x), np.asarray(x).dtype, np.asarray(x).tolist()

    return {
        path: (type(s), s.name, jax.tree_util.tree_map(leaf, (s.value, vars(s))))
        for path, s in states.items()
    } | {"aliased": states["alias"] is states["param"]}


if __name__ == "__main__":
    from tests import stored  # So that pickles name this module, and not __main__.

    Path(sys.argv[1]).write_bytes(pickle.dumps(stored.make(), protocol=4))
