"""From training to serving: paths, loading, saving and exporting."""

import copy
import itertools
import pickle
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from jaxcompat.sharding import NamedSharding, P, make_mesh


class Linear:
    def __init__(self, w=2.0):
        self.w, self.training = jc.State(jnp.float32(w)), True

    def __call__(self, x):
        return self.w.value * x * (1 if self.training else 10)


class Net:
    def __init__(self, wrap=lambda layer: layer):
        self.layers = [wrap(Linear(i + 1)) for i in range(4)]
        self.calls, self.rng = jc.State(0), jc.RandomState(0)
        self.step = jc.jit(self._step)

    def _step(self, x):
        self.calls.value += 1
        for layer in self.layers:
            x = layer(x)
        return x


class Holding:
    def __init__(self, held):
        self.p, self.rate = held, jc.State(0.1)


@pytest.mark.parametrize(
    "held", [lambda net: net, jc.states, lambda net: [net.layers[0].w]], ids=["net", "dict", "list"]
)
def test_a_path_does_not_depend_on_the_order_of_a_dict(held):
    net = Net()
    for pairs in itertools.permutations([("adam", Holding(held(net))), ("net", net)]):
        paths = {"adam.rate", *(f"net.{path}" for path in jc.states(net))}
        assert jc.states(dict(pairs)).keys() == paths


def test_any_path_that_leads_to_a_state_loads():
    net = Net(jc.checkpoint)
    both = {"opt": Holding(net), "net": net, "flat": Holding(jc.states(net))}
    saved = {
        "opt.p.layers.0.w": 5.0,
        "flat.p.layers.1.w": 6.0,
        "net": {"layers": {"2": {"w": 7.0}}},
    }
    missing, unused = jc.load_values(both, saved | {"net.layers.9.w": 0.0, "net.layers": 0.0})
    assert net.step(1.0) == 5 * 6 * 7 * 4
    assert unused == ("net.layers.9.w", "net.layers")
    assert {*missing} == {"opt.rate", "flat.rate", "net.layers.3.w", "net.calls", "net.rng"}


def test_what_was_saved_under_the_first_path_still_loads_whole():
    layer = Linear()
    both = {"opt": Holding(layer), "net": layer}
    jc.set_values(jc.states(both), {"opt.p.w": 3.0, "opt.rate": 1.0}, strict=True)
    assert layer(1.0) == 3


def test_a_load_that_fails_changes_nothing_and_names_the_path():
    net = Net()
    net.last = net.layers[3]
    with pytest.raises(TypeError, match=r"layers\.3\.w"):
        jc.load_values(net, {"layers.0.w": 9.0, "layers.3.w": np.ones(3)})
    with pytest.raises(ValueError, match="different values"):
        jc.load_values(net, {"layers.0.w": 9.0, "layers.3.w": 1.0, "last.w": 2.0})
    assert net.step(1.0) == 24
    assert jc.load_values(net, {"layers.3.w": np.float32(1), "last.w": 1.0}).unused == ()


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("is_abstract", [False, True])
def test_a_loaded_array_takes_the_place_of_the_old_one(strict, is_abstract):
    over = NamedSharding(make_mesh((jax.device_count(),), ("i",)), P("i"))
    old = (
        jax.ShapeDtypeStruct((8,), "f", sharding=over)
        if is_abstract
        else jax.device_put(jnp.zeros(8), over)
    )
    model = {
        "sharded": jc.State(old),
        "free": jc.State(jnp.zeros(8)),
        "numpy": jc.State(np.zeros(8, "f")),
    }
    jc.set_values(model, dict.fromkeys(model, np.ones(8, "f")), strict=strict)
    assert model["sharded"].value.sharding.is_equivalent_to(over, 1)
    assert (model["sharded"].value + model["free"].value.at[0].set(3)).tolist() == [4] + [2] * 7
    assert type(model["numpy"].value) is np.ndarray


@pytest.mark.parametrize("wrap", [jc.jit, jc.checkpoint, lambda x: jc.jit(jc.checkpoint(x))])
def test_a_wrapped_layer_is_still_the_layer_and_can_be_pickled(wrap):
    net = Net(wrap)
    first = jc.jit(lambda: net.layers[0].w.value * (1 if net.layers[0].training else -1))
    assert (net.step(1.0), first()) == (24, 1)
    net.layers[0].w, net.layers[0].training = jc.State(2.0), False
    assert (net.step(1.0), first()) == (480, -2)
    twin = pickle.loads(pickle.dumps(net))
    twin.layers[1].w.value *= 2
    assert (twin.step(1.0), twin.calls.value, net.step(1.0)) == (960, 3, 480)
    assert pickle.loads(pickle.dumps(net.step))(1.0) == 480
    assert not hasattr(jc.grad(net.step), "lower")


@pytest.mark.parametrize("around", [lambda f: f, jc.jit])
def test_a_model_as_wrt_stands_for_the_floats_that_it_has_now(around):
    net = Net()
    net.gradient = around(jc.grad(net.step, wrt=net))
    assert net.gradient(1.0) == {f"layers.{i}.w": 24 / (i + 1) for i in range(4)}
    net.layers[1:] = [Linear(5)]
    assert net.gradient(1.0) == {"layers.0.w": 5, "layers.1.w": 1}
    twin = copy.deepcopy(net)
    twin.layers[0].w.value = jnp.float32(7)
    assert twin.gradient(1.0) == {"layers.0.w": 5, "layers.1.w": 7}


def test_an_error_names_a_state_by_its_path():
    net = Net()
    net.layers[3].w.value = "text"
    with pytest.raises(TypeError, match=r"State at layers\.3\.w \(made at"):
        net.step(1.0)


def test_a_shared_table_is_not_sliced_with_the_layers():
    table = jc.State(jnp.arange(3.0))
    blocks = jc.jit(jc.vmap(lambda: Holding(table), axis_size=3))()
    look = lambda: blocks.p.value.sum()
    for loop in lambda x: jc.for_loop(look, in_states=x), lambda x: jc.vmap(look, in_states=x)():
        with pytest.raises(ValueError, match="All the lanes shared"):
            loop(jc.states(blocks))
        assert loop(blocks.rate).tolist() == [3, 3, 3]
        assert loop([blocks.rate, table]).tolist() == [0, 1, 2]


def test_jit_nests_nearly_as_deeply_as_jaxs():
    total, limit = jc.State(0), sys.getrecursionlimit()

    def nested(depth):
        if depth:
            return jc.jit(lambda: nested(depth - 1))()
        total.value += 1

    def plain(depth):
        reached.append(depth)
        return jax.jit(lambda: plain(depth + 1))()

    reached = []
    with pytest.raises(RecursionError):
        jax.eval_shape(lambda: plain(0))
    jc.eval_shape(lambda: nested(max(70, reached[-1] * 4 // 5)))
    # These two releases crash when they run 50 levels, even of their own `jit`.
    nested(30 if jax.__version__ in ("0.9.1", "0.9.2") else 70)
    assert (total.value, sys.getrecursionlimit()) == (1, limit)


@pytest.fixture
def export():
    if jax.__version_info__ < (0, 4, 30):
        pytest.skip("This JAX has no jax.export.")
    return pytest.importorskip("jax.export", reason="JAX's own needs absl-py.")


def test_export_refuses_our_jit_and_shows_a_way_that_works(export):
    f, scalar = jc.jit(layer := Linear()), jax.ShapeDtypeStruct((), "f")
    with pytest.raises(TypeError, match=r"jaxcompat\.pure"):
        export.export(f)(scalar)
    assert export.export(jax.jit(lambda x: f(x)))(scalar).call(np.float32(3)) == 6
    exported = export.export(jax.jit(jc.pure(f, layer.w)))(scalar, scalar)
    assert exported.call(np.float32(4), np.float32(3)) == (4, 12)


def test_symbolic_sizes(export):
    def f(x):
        keys = jc.RandomState(0).split_key(len_x := x.shape[0])
        total = jc.fori_loop(0, len_x, lambda i, total: total + x[i], jnp.float32(0))
        return total, jax.random.key_data(keys)

    exported = export.export(jax.jit(f))(jax.ShapeDtypeStruct(export.symbolic_shape("b"), "f"))
    total, keys = exported.call(np.ones(3, "f"))
    assert (total, keys.tolist()) == (3, f(jnp.ones(3))[1].tolist())
