"""Everyday programs in old spellings. See old_spellings.py."""

import io
import typing
from importlib.util import find_spec

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.legacy.cases import X, native


@native("0.5.3")
def tree_functions_at_the_top():
    from jax import tree_leaves

    assert jax.tree_map(lambda a, b: a + b, {"a": 1}, {"a": 2}) == {"a": 3}
    assert tree_leaves([1, (2,)]) == [1, 2]
    assert jax.tree_unflatten(jax.tree_structure([0, 0]), [3, 4]) == [3, 4]


@native("0.4.33")
def none_in_the_first_tree_matches_anything():
    for tree_map in jax.tree_util.tree_map, jax.tree.map, jax.tree_map:
        assert tree_map(lambda a, b: a + b, [1, None], [2, (3, 4)]) == [3, None]
        assert tree_map(lambda a, b: (a, b), [None], [5], is_leaf=lambda x: x is None) == [
            (None, 5)
        ]
        with np.testing.assert_raises(ValueError):
            tree_map(lambda a, b: a, [1, None], [1, 2, 3])


@native("0.4.35")
def two_ways_to_flatten_that_disagree():
    class Box(dict):
        pass

    jax.tree_util.register_pytree_with_keys(
        Box,
        lambda box: (list(box.items()), ("wrong",) * len(box)),
        lambda keys, values: Box(zip(keys, values, strict=True)),
        lambda box: (list(box.values()), tuple(box)),
    )
    for box in Box(), Box(a=1), Box(b=2):
        assert jax.tree_util.tree_map_with_path(lambda _, x: x, box) == box
        assert jax.jit(lambda box: box)(box) == box


@native("0.6.2")
def build_tree():
    treedef = jax.tree_util.tree_structure({"a": (0, 0), "b": 0})
    assert jax.tree_util.build_tree(treedef, [[1, 2], 3]) == {"a": (1, 2), "b": 3}


@native("0.9.2")
def arrays_for_pmap():
    devices = jax.devices()
    copies = jax.device_put_replicated(X, devices)
    assert_array_equal(jax.pmap(jnp.sum)(copies), [6] * len(devices))
    assert_array_equal(jax.device_put_sharded([X] * len(devices), devices), copies)
    assert not isinstance(jnp.zeros(1).sharding, jax.sharding.PmapSharding)


@native("0.6.2")
def positional_sharding():
    grid = jax.sharding.PositionalSharding(jax.devices("cpu")[:4]).reshape(2, 2)
    whole = np.arange(4).reshape(2, 2)

    def pieces(sharding):
        placed = jax.device_put(whole, sharding)
        shards = sorted(placed.addressable_shards, key=lambda shard: shard.device.id)
        return [shard.data.ravel().tolist() for shard in shards]

    assert (grid.shape, grid.replicate(0).shape) == ((2, 2), (1, 2))
    assert pieces(grid) == [[0], [1], [2], [3]]
    assert pieces(grid.T) == [[0], [2], [1], [3]]
    assert pieces(grid.replicate(0)) == [[0, 2], [1, 3], [0, 2], [1, 3]]
    assert pieces(grid.replicate(1)) == [[0, 1], [0, 1], [2, 3], [2, 3]]
    assert jax.jit(jnp.sum, in_shardings=grid)(jax.device_put(whole, grid)) == 6


@native("0.4.25")
def array_methods():
    x = jnp.asarray(X)
    assert {x.device()} == x.devices()
    assert_array_equal(x.device_buffer, X)
    assert_array_equal(x.device_buffers, [X])


@native("0.4.25")
def numpy_keywords():
    assert_array_equal(jnp.clip(a=X, a_min=1, a_max=2), [1, 1, 2, 2])
    assert jnp.reshape(X, newshape=(2, 2)).shape == (2, 2)
    assert_array_equal(jnp.where(condition=X > 1, y=0, x=X), [0, 0, 2, 3])
    assert_array_equal(jnp.argsort(-X, kind="stable"), [3, 2, 1, 0])
    assert jnp.quantile(X, 0.5, interpolation="lower") == 1
    assert jnp.nanpercentile(X, 50, interpolation="higher") == 2
    assert_allclose(jax.nn.softmax(X, where=X < 1, initial=0), [1, 0, 0, 0])


@native("0.4.28")
def beta_keywords():
    import jax.scipy.special

    assert_allclose(jax.scipy.special.beta(x=1.0, y=4.0), 0.25, rtol=1e-5)


@native("0.4.30")
def transform_keywords():
    assert jax.jit(fun=abs, abstracted_axes=None)(-1) == 1
    assert jax.make_jaxpr(abs, abstracted_axes=None)(1).out_avals[0].shape == ()
    assert jax.remat(abs, concrete=False)(-1) == jax.checkpoint(abs, concrete=False)(-1) == 1
    assert jax.lax.cond(True, abs, abs, -1, linear=None) == 1
    assert jax.pmap(abs, global_arg_shapes=None)(-X[1:2]) == 1


@native("0.11.0", first="0.4.35")
def make_mesh_keywords():
    mesh = jax.make_mesh(axis_shapes=(4,), axis_names=("x",), devices=jax.devices("cpu"))
    assert mesh.shape == {"x": 4}


@native("0.5.3")
def callbacks_under_vmap():
    shapes = []

    def double(x):
        shapes.append(x.shape)
        return np.add(x, x)

    for options, seen in (
        ({"vectorized": True}, [(4,)]),
        ({"vectorized": False}, [()] * 4),
        ({}, [()] * 4),
    ):
        shapes.clear()
        each = lambda x, options=options: jax.pure_callback(double, x, x, **options)
        assert_array_equal(jax.vmap(each)(X), 2 * X)
        assert shapes == seen


@native("0.4.25")
def host_callbacks():
    from jax.experimental import host_callback

    if jax.__version__ == "0.4.34":  # It has two implementations, and defaults to the other.
        jax.config.update("jax_host_callback_legacy", True)
    seen = []
    note = lambda arg, transforms: seen.append((type(arg), arg.tolist(), transforms))
    tapped = lambda x: host_callback.id_tap(note, x) * 2
    assert jax.jit(jax.grad(tapped))(3.0) == 2
    assert_array_equal(jax.vmap(tapped)(X), 2 * X)
    host_callback.barrier_wait()
    batch = (("batch", {"batch_dims": (0,)}),)
    assert seen == [(np.ndarray, 3, ()), (np.ndarray, X.tolist(), batch)], seen

    stream = io.StringIO()
    assert host_callback.id_print(X, result=7, what="x", output_stream=stream) == 7
    host_callback.barrier_wait()
    assert stream.getvalue() == "what: x\n[0. 1. 2. 3.]\n", stream.getvalue()
    assert_array_equal(
        jax.jit(lambda x: host_callback.call(np.flip, x, result_shape=x))(X), X[::-1]
    )


@native("0.4.28")
def removed_array_functions():
    assert jax.lax.tie_in(1, 2) == 2
    assert_array_equal(jnp.fix(np.array([-1.5, 1.5])), [-1, 1])
    assert_array_equal(jnp.round_(np.array([1.2])), [1])
    assert_allclose(jax.nn.normalize(X).mean(), 0, atol=1e-6)
    assert jax.lax.zeros_like_array(1.0).weak_type
    assert_array_equal(jax.lax.zeros_like_array(X), 0 * X)
    key = jax.random.PRNGKey(0)
    assert_array_equal(jax.random.shuffle(key, X), jax.random.permutation(key, X, independent=True))


@native("0.9.2")
def spherical_harmonics():
    from jax.scipy.special import sph_harm

    one, azimuth, polar = np.array([1]), np.array([0.3]), np.array([0.8])
    expected = -np.sqrt(3 / (8 * np.pi)) * np.sin(polar) * np.exp(1j * azimuth)
    assert_allclose(sph_harm(one, one, azimuth, polar, n_max=1), expected, rtol=1e-5)


@native("0.7.2")
def precision():
    from jax.experimental import disable_x64, enable_x64

    with enable_x64():
        assert jax.dtypes.canonicalize_dtype(float) == np.float64
        with disable_x64():
            assert jax.dtypes.canonicalize_dtype(float) == np.float32


@native("0.4.30")
def xla_computation():
    hlo, shape = jax.xla_computation(jnp.sin, return_shape=True)(X)
    assert "sine" in hlo.as_hlo_text()
    assert shape.shape == (4,)


@native("0.4.25")
def config_options():
    jax.config.update("jax_spmd_mode", "allow_all")
    assert jax.config.jax_spmd_mode == "allow_all"
    assert jax.config.jax_dynamic_shapes is False
    jax.config.update("jax_enable_key_reuse_checks", False)
    with jax.spmd_mode("allow_all"):
        assert jnp.sum(X) == 6


@native("0.8.1")
def a_tracer_is_array_like():
    def note(x):
        assert isinstance(x, jax.typing.ArrayLike)
        assert isinstance(x, typing.Union[str, jax.Array])  # noqa: UP007
        assert not isinstance([x], jax.typing.ArrayLike)
        return x

    jax.make_jaxpr(jax.vmap(note))(X)


@native("0.4.26")
def renamed_parameters():
    from jax.scipy.stats import gennorm

    assert_allclose(gennorm.pdf(0.0, p=1.0), 0.5, rtol=1e-5)
    assert_array_equal(jnp.from_dlpack(x=jnp.asarray(X)), X)


@native("0.6.2", first="0.4.27")
def layouts():
    x = jnp.asarray(X)
    compiled = jax.jit(abs).lower(x).compile()
    assert x.layout.sharding == x.sharding
    assert jax.ShapeDtypeStruct((), np.float32).layout.sharding is None
    if not callable(compiled.output_layouts):  # It was a method at first.
        assert compiled.output_layouts.sharding.device_set == x.devices()
        assert compiled.input_layouts[0][0].sharding.device_set == x.devices()


@native("0.6.1", first="0.5.3")
def meshes_of_early_2025():
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:2], "x")
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    assert tuple(sharding.with_spec(["x"]).spec) == ("x",)
    using = jax.sharding.use_mesh(mesh)
    assert not jax.sharding.get_abstract_mesh() or jax.sharding.get_abstract_mesh().empty
    with using:
        assert jax.sharding.get_abstract_mesh().axis_names == ("x",)


@native("0.4.35", first="0.4.25" if find_spec("flatbuffers") else "0.4.36")  # It needed that.
def export_of_a_plain_function():
    from jax.experimental import export

    exported = export.export(lambda x: 2 * x, lowering_platforms=["cpu"])(X)
    assert_array_equal(export.call_exported(exported)(X), 2 * X)


@native("0.4.38", first="0.4.31")  # Before that, importing it changes `Array.device`.
def the_array_api_module():
    from jax.experimental import array_api as xp

    assert (xp.pi, xp.finfo(xp.float32).bits) == (np.pi, 32)
    assert xp.reshape(jnp.asarray(X), (2, 2)).shape == (2, 2)


# No release in our range has what follows, so the expected values are NumPy's.


@native("0.4.24")
def the_config_module():
    from jax.config import config

    assert config is jax.config
    config.update("jax_array", True)
    assert config.FLAGS.jax_enable_x64 is False


@native("0.4.24")
def older_names():
    import jax.linear_util as lu
    from jax import linear_util

    assert lu is linear_util
    assert lu.wrap_init(abs).call_wrapped(-1) == 1
    assert isinstance(jax.random.PRNGKey(0), (jax.random.KeyArray,))
    assert isinstance(jax.random.key(0), jax.random.PRNGKeyArray)
    assert not isinstance(jnp.zeros(2), jax.random.PRNGKeyArray)
    assert (jnp.trapz(X), jnp.product(X + 1), -np.inf) == (4.5, 24, jnp.NINF)
    assert_array_equal(jnp.in1d(X.reshape(2, 2), X[:1]), [True, False, False, False])
