import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from jaxcompat import ir, sharding
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from tests.adapters.programs import W, X, close, trace

SCALAR = jax.ShapeDtypeStruct((), np.float32)


def add(x, y, **options):
    return jc.pure_callback(lambda a, b: np.asarray(a) + np.asarray(b), x, x, y, **options)


@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["jit", "eager"])
def test_trees_and_keywords_reach_the_callback_as_jax_arrays(wrap):
    seen = []

    def callback(pair, *, scale):
        seen.extend([*pair, scale])
        return {"sum": (np.asarray(pair[0]) + np.asarray(pair[1])) * np.asarray(scale)}

    out = wrap(lambda x: jc.pure_callback(callback, {"sum": X}, (x, W), scale=2.0))(X)
    close(out["sum"], (X + W) * 2)
    assert [isinstance(x, jax.Array) for x in seen] == [True] * 3


@pytest.mark.parametrize(
    ("method", "calls"),
    [
        ("sequential", [((3,), (3,))] * 2),
        ("sequential_unrolled", [((3,), (3,))] * 2),
        ("expand_dims", [((2, 3), (1, 3))]),
        ("broadcast_all", [((2, 3), (2, 3))]),
        ("legacy_vectorized", [((2, 3), (3,))]),
    ],
)
def test_what_each_method_passes(method, calls):
    seen = []

    def callback(a, b):
        seen.append((a.shape, b.shape))
        return np.asarray(a) - np.asarray(b)

    xs = np.stack([X, 2 * X], axis=1)
    fun = lambda x: jc.pure_callback(callback, X, x, W, vmap_method=method)
    close(jax.jit(jax.vmap(fun, in_axes=1))(xs), xs.T - W)
    assert seen == calls


@pytest.mark.parametrize("method", ["sequential", "expand_dims", "broadcast_all"])
def test_two_vmaps_over_different_operands(method):
    fun = jax.jit(lambda x, y: add(x, y, vmap_method=method))
    close(jax.vmap(jax.vmap(fun, (None, 0)), (0, None))(X, W[:2]), X[:, None] + W[:2])


def test_vmap_needs_a_method_only_for_batched_operands():
    with pytest.raises(NotImplementedError, match="vmap_method"):
        jax.vmap(lambda x: add(x, x))(X)
    close(jax.vmap(lambda x: x * add(W, W))(X), X[:, None] * 2 * W)


def test_derivatives_need_a_custom_rule():
    fun = lambda x: add(x, x, vmap_method="expand_dims")
    with pytest.raises(ValueError, match="JVP"):
        jax.grad(fun)(X[0])
    ruled = jax.custom_jvp(fun)
    ruled.defjvps(lambda tangent, y, x: y * tangent)
    close(jax.vmap(jax.grad(ruled))(X), 2 * X)


def test_it_is_one_pure_equation():
    jaxpr = trace(lambda x: add(x, x, vmap_method="sequential"))
    assert [ir.kind(eqn) for eqn in jaxpr.eqns] == ["pure_callback"]
    assert not ir.dce_jaxpr(jaxpr, False)[0].eqns


@pytest.mark.usefixtures("on_cpu")
def test_with_several_devices():
    devices, P = jax.devices("cpu")[:3], sharding.P
    mesh = sharding.make_mesh((3,), ("i",), devices=devices)
    fun = lambda x: add(x, x) + jc.pure_callback(lambda: np.float32(1), SCALAR)
    close(
        jax.jit(sharding.shard_map(fun, mesh=mesh, in_specs=P("i"), out_specs=P("i")))(X), 2 * X + 1
    )
    where = sharding.make_single_device_sharding(devices[1])
    spread = jax.device_put(X, sharding.NamedSharding(mesh, P("i")))
    seen = []
    record = lambda x: seen.append(np.array(x)) or x
    jax.jit(lambda x: jc.pure_callback(record, x, x, sharding=where))(spread).block_until_ready()
    close(seen, [X])


def test_64_bit_values():
    wide = np.float64(1 + 1e-12)
    echo = jax.jit(lambda x: jc.pure_callback(np.asarray, wide, x))
    with jc.enable_x64():
        assert echo(wide) == wide
    with pytest.raises(ValueError, match="64-bit"):
        echo(wide)


def test_bad_input():
    with pytest.raises(InvalidTypeError, match="vmap_method='legacy_vectorized'"):
        add(jnp.ones(3), W, vectorized=True)
    with pytest.raises(InvalidValueError, match=r"'expand_dims'.*but got 'expand'"):
        add(X, W, vmap_method="expand")
