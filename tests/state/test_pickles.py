"""The files in tests/data were written under the oldest and the newest JAX. Never rewrite them."""

import pickle
import pickletools
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests import stored

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("release", ["0.4.25", "0.12.1"])
def test_format_1_opens_whole(release):
    loaded = pickle.loads((DATA / f"format-1-jax-{release}.pickle").read_bytes())
    assert stored.describe(loaded) == stored.describe(stored.make())
    assert jc.jit(lambda: loaded["arrays"].value["matrix"].sum())() == 15


def test_a_pickle_round_trips_and_names_nothing_in_jax_or_numpy():
    data = pickle.dumps(stored.make())
    assert stored.describe(pickle.loads(data)) == stored.describe(stored.make())
    words = {arg for _, arg, _ in pickletools.genops(data) if isinstance(arg, str)}
    assert {word for word in words if "." in word} == {"jaxcompat._state.storage", "tests.stored"}


def test_64_bits_are_kept_where_jax_would_cut_them():
    with jc.enable_x64():
        data = pickle.dumps(jc.State(jnp.array([0.1])))
        assert pickle.loads(data).value.dtype == jnp.float64
    value = pickle.loads(data).value
    assert (type(value), value.tolist()) == (np.ndarray, [0.1])


def test_a_later_format_is_refused():
    record = jc.State(1.0).__getstate__() | {"format": 2}
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        object.__new__(jc.State).__setstate__(record)
