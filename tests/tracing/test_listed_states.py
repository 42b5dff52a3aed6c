"""Options such as `wrt` list States. The function must not use others in their place."""

import copy
import pickle

import jax
import jax.numpy as jnp
import pytest

import jaxcompat as jc
from jaxcompat.sharding import P, make_mesh


class Layer:
    def __init__(self):
        self.w = jc.State(jnp.ones(1))


class Net:
    def __init__(self):
        self.layers, self.unused = [Layer()], Layer()
        self.params = [self.layers[0].w, self.unused.w]  # As an optimiser holds them.

    def loss(self):
        return 3 * self.layers[0].w.value.sum()


def sharded(f, states):
    mesh = make_mesh((1,), ("i",), devices=jax.devices()[:1])
    return jc.shard_map(f, mesh=mesh, in_specs=(), out_specs=P(), state_specs={P(): states})


def as_pure(f, states):
    pure = jc.pure(f, states)
    return lambda: pure(jc.get_values(states))


KEPT = {
    "grad": lambda f, states: jc.grad(f, wrt=states),
    "jit of grad": lambda f, states: jc.jit(jc.grad(f, wrt=states)),
    "grad of jit": lambda f, states: jc.grad(jc.jit(f), wrt=states),
    "jacfwd": lambda f, states: jc.jacfwd(f, wrt=states),
    "vmap": lambda f, states: jc.vmap(f, in_states=states),
    "shard_map": sharded,
    "pure": as_pure,
}
ALL = {**KEPT, "scan": lambda f, states: lambda: jc.for_loop(f, in_states=states)}

REPLACE = {
    "state": lambda net: setattr(net.layers[0], "w", jc.State(jnp.ones(1))),
    "layer": lambda net: net.layers.__setitem__(0, Layer()),
}


@pytest.mark.parametrize("change", REPLACE)
@pytest.mark.parametrize("listing", [jc.states, lambda net: net.params], ids=["found", "by hand"])
@pytest.mark.parametrize("transform", KEPT)
def test_a_listed_state_that_was_replaced_is_named_by_its_path(transform, listing, change):
    net = Net()
    f = KEPT[transform](net.loss, listing(net))
    f(), f()
    REPLACE[change](net)
    with pytest.raises(ValueError, match=r"was at layers\.0\.w.*make the transform again"):
        f()


def test_so_is_one_in_a_list_that_is_older_than_the_transform():
    net = Net()
    params = jc.states(net)
    REPLACE["state"](net)
    with pytest.raises(ValueError, match=r"was at layers\.0\.w"):
        jc.grad(Net.loss, wrt=params)(net)


@pytest.mark.parametrize("listing", [jc.states, lambda model: model["w"]], ids=["found", "by hand"])
def test_so_is_one_in_a_dict_that_is_an_argument(listing):
    model = {"w": jc.State(1.0)}
    gradient = jc.grad(lambda model: 3 * model["w"].value, wrt=listing(model))
    model["w"] = jc.State(2.0)
    with pytest.raises(ValueError, match="its replacement"):
        gradient(model)


GLOBAL_NET = Net()


def test_so_is_one_in_a_global_model(monkeypatch):
    gradient = jc.grad(lambda: GLOBAL_NET.loss(), wrt=GLOBAL_NET.layers[0].w)
    monkeypatch.setattr(GLOBAL_NET.layers[0], "w", jc.State(jnp.ones(1)))
    with pytest.raises(ValueError, match=r"was at GLOBAL_NET\.layers\.0\.w"):
        gradient()


TWINS = {
    "built": lambda net: Net(),
    "copied": copy.deepcopy,
    "loaded": lambda net: pickle.loads(pickle.dumps(net)),
}


@pytest.mark.parametrize("twin", TWINS)
@pytest.mark.parametrize("transform", ALL)
def test_the_states_of_another_copy_are_refused(transform, twin):
    net = Net()
    with pytest.raises(ValueError, match="another copy"):
        ALL[transform](net.loss, jc.states(TWINS[twin](net)))()


def test_a_copy_of_a_model_has_its_own_transform_or_refuses():
    net = Net()
    net.by_argument = jc.grad(Net.loss, wrt=net.params)
    net.by_method = jc.jit(jc.grad(net.loss, wrt=net.params))
    net.by_closure = jc.grad(lambda: net.loss(), wrt=net.params)
    twin = copy.deepcopy(net)
    assert twin.by_argument(twin) == twin.by_method() == [3, 0]
    with pytest.raises(ValueError, match="another copy"):  # Python copies no closure.
        twin.by_closure()


def test_a_state_that_is_really_not_used_gets_zero():
    net, teacher, apart = Net(), Net(), jc.State(jnp.ones(1))
    gradient = jc.grad(lambda: net.loss() + teacher.loss(), wrt=[*net.params, apart])
    assert gradient() == [3, 0, 0]
    net.layers.append(Layer())
    net.unused = Layer()
    assert gradient() == [3, 0, 0]
    assert jc.grad(net.loss, wrt=apart)() == 0
