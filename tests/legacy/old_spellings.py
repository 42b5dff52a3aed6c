"""Programs in the spellings of earlier releases. tests/legacy/test_legacy.py runs this file.

Each case asserts what the old release did, and names the releases that run it natively. There it
is run on plain JAX, which is the oracle. Then every case is run after `enable()`.
"""

import contextlib
import functools
import io
import json
import sys
import traceback
import warnings

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version

CASES = {}
X = np.arange(4.0, dtype=np.float32)


def native(last, first="0.4.25"):
    def register(case):
        CASES[case.__name__] = Version(first), Version(last), case

    return register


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


@native("0.6.2")
def build_tree():
    treedef = jax.tree_util.tree_structure({"a": (0, 0), "b": 0})
    assert jax.tree_util.build_tree(treedef, [[1, 2], 3]) == {"a": (1, 2), "b": 3}


@native("0.5.3")
def ir_classes_in_core():
    from jax.core import ClosedJaxpr, Jaxpr, Literal, Primitive, Var
    from jax.experimental.pjit import pjit_p

    closed = jax.make_jaxpr(lambda x: jax.jit(jnp.sin)(x) + 1)(1.0)
    first, *_, last = closed.jaxpr.eqns
    assert isinstance(closed.jaxpr, Jaxpr)
    assert isinstance(last.primitive, Primitive)
    assert (first.primitive, last.primitive.map_primitive) == (pjit_p, False)
    assert [type(v) for v in last.invars] == [Var, Literal]
    again = ClosedJaxpr(jaxpr=closed.jaxpr, consts=closed.consts)
    assert_allclose(jax.core.jaxpr_as_fun(again)(0.0), [1.0])
    var = Var("", first.invars[0].aval)
    assert (var.aval.shape, var.suffix) == ((), "")


@native("0.9.1")
def an_interpreter_that_binds_each_equation_again():
    jaxpr = jax.make_jaxpr(lambda x: jax.nn.relu(jax.lax.neg(x)))(X).jaxpr
    values = {jaxpr.invars[0]: X - 2}
    for eqn in jaxpr.eqns:
        subfuns, params = eqn.primitive.get_bind_params(eqn.params)
        out = eqn.primitive.bind(*subfuns, *(values[v] for v in eqn.invars), **params)
        values[eqn.outvars[0]] = out[0] if eqn.primitive.multiple_results else out
    assert_array_equal(values[jaxpr.outvars[0]], [2, 1, 0, 0])


@native("0.4.31")
def variables_as_keys_of_a_pytree():
    one, other = jax.make_jaxpr(jax.lax.add)(1, 2).jaxpr.invars
    assert jax.tree_util.tree_map(abs, {other: -2, one: -1}) == {one: 1, other: 2}


@native("0.4.30")
def equations_were_named_tuples():
    (eqn,) = jax.make_jaxpr(jax.lax.sin)(1.0).eqns
    assert eqn._replace(primitive=jax.lax.cos_p).primitive is jax.lax.cos_p


@native("0.4.35")
def grades_of_abstract_values():
    core = jax.core
    aval = core.raise_to_shaped(core.get_aval(X))
    assert aval == core.ShapedArray((4,), np.float32) == jax.interpreters.xla.abstractify(X)
    assert core.raise_to_shaped(core.get_aval(1.0)).weak_type
    assert not core.raise_to_shaped(core.get_aval(1.0), weak_type=False).weak_type
    assert isinstance(aval, core.UnshapedArray)
    assert not isinstance(aval, core.ConcreteArray)
    assert aval.join(aval.update(weak_type=True)) == aval
    assert core.unmapped_aval(3, "i", 0, aval).shape == (3, 4)
    assert np.ndarray in jax.interpreters.xla.pytype_aval_mappings


@native("0.4.30")
def named_shapes():
    aval = jax.core.ShapedArray((2,), np.float32, named_shape={})
    assert (aval.named_shape, aval.strip_named_shape()) == ({}, aval)
    struct = jax.ShapeDtypeStruct((2,), np.float32, {"note": 3})
    assert (struct.named_shape, struct.shape) == ({"note": 3}, (2,))
    assert isinstance(struct, jax.ShapeDtypeStruct)
    assert jax.ShapeDtypeStruct((2,), np.float32).named_shape == {}


@native("0.4.33")
def a_primitive_with_all_its_rules():
    from jax.interpreters import ad, batching, mlir

    double = jax.core.Primitive("double")
    double.def_impl(lambda x: 2 * x)
    double.def_abstract_eval(jax.core.raise_to_shaped)
    mlir.register_lowering(double, mlir.lower_fun(lambda x: 2 * x, multiple_results=False))
    ad.primitive_jvps[double] = lambda xs, ts: (double.bind(*xs), ad.Zero.from_value(xs[0]))

    def batch(args, dims):
        assert not isinstance(dims[0], batching.NotMapped)
        return double.bind(batching.moveaxis(args[0], dims[0], 0).sum(0)), batching.not_mapped

    batching.primitive_batchers[double] = batch
    assert_array_equal(jax.jit(jax.vmap(double.bind))(X), [12] * 4)
    assert jax.jvp(double.bind, (1.0,), (1.0,)) == (2, 0)


@native("0.9.0", first="0.4.34")
def zero_from_a_primal():
    assert jax.interpreters.ad.Zero.from_primal_value(jnp.int32(1)).aval.dtype == jax.dtypes.float0


@native("0.6.2")
def parameters_that_cannot_be_cached():
    from jax._src.core import Primitive
    from jax.interpreters import mlir

    class Slotted:
        __slots__ = ()

        def __call__(self, x):
            return x + 1

    for how, rule in ({"by": 1}, lambda x, how: x + how["by"]), (Slotted(), lambda x, how: how(x)):
        step = Primitive("step")
        step.def_abstract_eval(lambda x, how: x)
        mlir.register_lowering(step, mlir.lower_fun(rule, multiple_results=False))
        assert jax.jit(functools.partial(step.bind, how=how))(1) == 2


@native("0.4.29")
def loop_bodies_that_hash_their_tracers():
    class Below:
        def __init__(self, limit):
            self.limit = limit

        def __hash__(self):
            return hash(self.limit)

        def __call__(self, x):
            return x < self.limit

    assert jax.jit(lambda limit: jax.lax.while_loop(Below(limit), lambda x: x + 1, 0))(3) == 3


@native("0.4.35")
def levels_of_traces():
    levels = []

    def note(x):
        stack = jax.core.thread_local_state.trace_state.trace_stack.stack
        top = jax.core.find_top_trace([x])
        assert isinstance(top.main, jax.core.MainTrace)
        assert top.level == stack[-1].level
        assert jax.core.cur_sublevel() == jax.core.cur_sublevel()
        levels.append(top.level)
        return x

    note(1.0)
    jax.make_jaxpr(lambda x: note(jax.jit(jax.vmap(note))(note(x))))(X)
    assert levels == [0, 1, 3, 1], levels


@native("0.4.35")
def a_named_axis():
    with jax.core.extend_axis_env("i", 3, None):
        assert jax.lax.psum(1, "i") == 3


@native("0.4.30")
def the_mesh_in_use():
    from jax.experimental import maps

    assert maps.thread_resources.env.physical_mesh.empty
    with jax.sharding.Mesh(jax.devices(), "x"):
        assert maps.thread_resources.env.physical_mesh.axis_names == ("x",)


@native("0.4.28")
def the_backend_and_its_classes():
    import jaxlib.xla_extension
    from jax.lib import xla_bridge, xla_client

    xe = jax.interpreters.xla.xe
    assert xla_bridge.get_backend().platform == jax.default_backend()
    assert isinstance(jax.devices()[0], (jaxlib.xla_extension.Device,))
    assert xla_client.Device is jax.Device
    assert xla_bridge.get_backend() in xla_bridge._backends.values()
    assert isinstance(jax.jit(abs), xe.PjitFunction)
    assert not isinstance(abs, (xe.PjitFunction, xe.PmapFunction))


@native("0.6.2")
def helpers_in_util():
    assert jax.util.unzip2([(1, 2), (3, 4)]) == ((1, 3), (2, 4))
    assert jax.util.safe_map(max, [1, 5], [2, 3]) == [2, 5]


@native("0.9.2")
def arrays_for_pmap():
    devices = jax.devices()
    copies = jax.device_put_replicated(X, devices)
    assert_array_equal(jax.pmap(jnp.sum)(copies), [6] * len(devices))
    assert_array_equal(jax.device_put_sharded([X] * len(devices), devices), copies)
    assert not isinstance(jnp.zeros(1).sharding, jax.sharding.PmapSharding)


@native("0.6.2")
def positional_sharding():
    grid = jax.sharding.PositionalSharding(jax.devices()[:4]).reshape(2, 2)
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
    assert jax.make_mesh(axis_shapes=(4,), axis_names=("x",)).shape == {"x": 4}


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


def cases(with_legacy):
    """The names of those that the installed release runs."""
    version = Version(jax.__version__)
    return [
        name
        for name, (first, last, _) in CASES.items()
        if first <= version and (with_legacy or version <= last)
    ]


def run(with_legacy):
    """What each case raised, or None."""
    outcomes = {}
    for name in cases(with_legacy):
        try:
            outcomes[name] = CASES[name][-1]()
        except Exception:
            outcomes[name] = traceback.format_exc()
    return outcomes


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The last releases that have a spelling deprecate it.
    with contextlib.redirect_stdout(sys.stderr):
        outcomes = {"native": run(with_legacy=False)}
        import jaxcompat.legacy

        jaxcompat.legacy.enable()
        outcomes["legacy"] = run(with_legacy=True)
    print(json.dumps(outcomes))
