"""What frameworks did with jaxprs, traces and rules, in old spellings. See old_spellings.py."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.legacy.cases import X, native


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
        assert isinstance(stack[-1], jax.core.MainTrace)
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
    assert jax.util.wrap_name("f", "vmap") == "vmap(f)"
    assert jax.util.split_dict({"a": 1, "b": 2}, ["b", "a"]) == [2, 1]
    odd, even, merge = jax.util.split_merge(lambda n: n % 2, [1, 2, 3])
    assert (odd, even, merge("ac", "b")) == ([1, 3], [2], ["a", "b", "c"])
    one, other = (jax.util.as_hashable_function(closure=7)(lambda: 1) for _ in range(2))
    assert (one, one()) == (other, 1)


@native("0.4.30")
def helpers_in_core():
    core, aval = jax.core, jax.core.ShapedArray((), np.float32)
    assert core.lattice_join(aval, aval) == aval
    if not (0, 4, 36) <= jax.__version_info__ < (0, 6):  # These have a simpler one of their own.
        assert core.lattice_join(None, aval) == aval
        assert core.lattice_join(aval.update(weak_type=True), aval) == aval
    assert (core.non_negative_dim(-2), core.non_negative_dim(2)) == (0, 2)
    assert (core.symbolic_equal_dim(2, 2), core.symbolic_equal_dim(2, 3)) == (True, False)
    core.check_valid_jaxtype(X)
    with np.testing.assert_raises(TypeError):
        core.check_valid_jaxtype("text")


@native("0.9.2", first="0.6.0")
def varying_axes_of_a_type():
    assert jax.typeof(X).vma == frozenset()


@native("0.8.1")
def a_primitive_that_calls_a_function():
    from jax.extend.linear_util import wrap_init
    from jax.interpreters import ad, mlir

    scope, labels = jax.core.CallPrimitive("scope"), []

    @scope.def_impl
    def impl(fun, *args, label, **params):
        labels.append(label)
        return jax.core.call_impl(fun, *args)

    def lower(ctx, *args, call_jaxpr, **params):
        return mlir.core_call_lowering(ctx, *args, name="scope", call_jaxpr=call_jaxpr)

    mlir.register_lowering(scope, lower)
    ad.primitive_transposes[scope] = functools.partial(ad.call_transpose, scope)

    def wrapped(fun):
        if not hasattr(jax.api_util, "debug_info"):
            return wrap_init(fun)
        return wrap_init(fun, debug_info=jax.api_util.debug_info("scope", fun, (0,), {}))

    def product(x, y):  # It closes over `y`.
        return scope.bind(wrapped(lambda x: [x * y]), x, label="here")[0]

    assert scope.bind(wrapped(lambda x: [x if x > 0 else -x]), -2.0, label="eager") == [2]
    assert_array_equal(jax.vmap(product)(X, X), X * X)
    assert labels == ["eager", "here"]
    assert jax.jit(jax.grad(product, (0, 1)))(2.0, 3.0) == (3, 2)
    (eqn,) = jax.make_jaxpr(product)(2.0, 3.0).eqns
    assert (eqn.primitive, eqn.params["label"], len(eqn.invars)) == (scope, "here", 2)
    assert jax.core.call(wrapped(lambda x: [x + 1]), 1.0) == [2]
