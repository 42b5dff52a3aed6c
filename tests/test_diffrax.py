"""A model as the vector field of a real solver, whose own `jit` and loops read its States."""

import itertools
import math
import types

import jax.numpy as jnp
import pytest

import jaxcompat as jc
from tests.helpers import Scale, assert_close

THEIRS = "(equinox|diffrax|lineax|optimistix|jaxtyping)"
pytestmark = [
    pytest.mark.installs,
    pytest.mark.filterwarnings(f"ignore::DeprecationWarning:{THEIRS}"),
]


def solve(field):
    import diffrax

    term = diffrax.ODETerm(field)
    return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 1, 0.1, jnp.float32(1)).ys[0]


@pytest.mark.parametrize("order", [*itertools.permutations(["eager", "grad", "jit"])], ids="-".join)
def test_the_gradient_is_right_in_every_order_of_calls(order):
    model = Scale(0)
    field = lambda t, y, _: model(y)
    gradient = jc.value_and_grad(lambda: solve(field), wrt=model.w)
    ways = {"grad": gradient, "jit": jc.jit(gradient)}
    for step, way in enumerate([*order, "jit", "grad"], 1):
        w = model.w.value = jnp.float32(step / 4)
        if way == "eager":
            assert_close(solve(field), jnp.exp(w), 1e-4)
        else:
            assert_close(ways[way](), (jnp.exp(w), jnp.exp(w)), 1e-4)


def test_a_frameworks_own_reflection_does_not_make_an_epoch_counter_count():
    import diffrax

    trainer, runs = types.SimpleNamespace(rate=1.0, epoch=0), []

    def solve(trainer, y):
        term = diffrax.ODETerm(lambda t, y, _: -rate_of(trainer) * y)
        return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 1, 0.1, y).ys[0]

    rate_of = lambda trainer: trainer.rate
    f = jc.jit(lambda trainer, y: (runs.append(None), solve(trainer, y))[1])
    f(trainer, 1.0), f(trainer, 1.0)  # The first may fill the framework's caches.
    settled = len(runs)
    for trainer.epoch in range(1, 4):
        assert f(trainer, 1.0) == pytest.approx(math.exp(-1), rel=1e-4)
    assert len(runs) == settled
    trainer.rate = 2.0
    assert f(trainer, 1.0) == pytest.approx(math.exp(-2), rel=1e-4)
