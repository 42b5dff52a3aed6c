import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.interpreters import ad, mlir

from jaxcompat import core, rules, sharding
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from tests.adapters.programs import W, X, close


def new_primitive(fun, multiple_results=False):
    primitive = core.Primitive("mine")
    primitive.multiple_results = multiple_results
    primitive.def_impl(fun)

    @primitive.def_abstract_eval
    def like_first(x, *_, **params):
        aval = core.ShapedArray(x.shape, x.dtype)
        return [aval, aval] if multiple_results else aval

    rules.register_lowering(primitive, mlir.lower_fun(fun, multiple_results=multiple_results))
    return primitive


def test_batching_rules_get_dims_and_params_and_never_an_unbatched_call():
    primitive, calls = new_primitive(lambda x, y, *, by: x * by + y), []

    def rule(args, dims, *, by):
        calls.append(list(dims))
        return primitive.bind(rules.moveaxis(args[0], dims[0], 0), args[1], by=by), 0

    rules.def_batching(primitive, rule)
    xs = np.stack([X, W], axis=1)
    out = jax.vmap(lambda x: primitive.bind(x, primitive.bind(W, W, by=1), by=3), 1)(xs)
    close(out, xs.T * 3 + 2 * W)
    assert calls == [[1, rules.not_mapped]]


def test_a_rule_can_give_an_unbatched_result():
    primitive = new_primitive(jnp.zeros_like)
    rules.def_batching(primitive, lambda args, dims: (jnp.float32(0), rules.not_mapped))
    assert jax.vmap(primitive.bind, out_axes=None)(X).shape == ()


@pytest.mark.parametrize(("x", "dtype"), [(X, "float32"), (np.arange(3), jax.dtypes.float0)])
def test_zero_tangent(x, dtype):
    zero = rules.zero_tangent(x)
    assert type(zero) is rules.Zero
    assert type(zero.aval) is core.ShapedArray
    assert (zero.aval.shape, zero.aval.dtype) == ((3,), dtype)


def test_zero_tangents_in_a_jvp_rule():
    primitive = new_primitive(lambda x: [jnp.floor(x), x.astype(int)], multiple_results=True)

    def jvp(primals, tangents):
        outs = primitive.bind(*primals)
        return outs, [*map(rules.zero_tangent, outs)]

    ad.primitive_jvps[primitive] = jvp
    close(jax.grad(lambda x: (x * sum(primitive.bind(x))).sum())(X), 2 * np.floor(X))


def test_effects_must_be_allowed_to_lower_and_to_loop():
    class Beep(core.Effect):
        pass

    beep, primitive = Beep(), new_primitive(lambda x: x + 1)
    primitive.def_effectful_abstract_eval(lambda x: (x, {beep}))
    assert jax.make_jaxpr(primitive.bind)(X).effects == {beep}
    with pytest.raises(ValueError, match="Cannot lower"):
        jax.jit(lambda x: primitive.bind(x))(X)
    rules.lowerable_effects.add_type(Beep)
    close(jax.jit(lambda x: primitive.bind(x))(X), X + 1)
    with pytest.raises(NotImplementedError, match="Effects not supported"):
        lax.map(primitive.bind, X)
    rules.control_flow_allowed_effects.add_type(Beep)
    close(lax.map(primitive.bind, X), X + 1)


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("wrap", [jax.jit, lambda f: f], ids=["jit", "eager"])
@pytest.mark.usefixtures("on_cpu")
def test_a_shard_local_primitive_passes_the_check_of_shard_map(several, wrap):
    primitive = new_primitive(lambda x: [2 * x, x] if several else 2 * x, several)
    rules.def_shard_local(primitive)
    mesh, P = sharding.make_mesh((3,), ("i",), devices=jax.devices("cpu")), sharding.P

    def mapped(in_specs, out_specs):
        fun = lambda x: jax.tree.leaves(primitive.bind(x))[0]
        return wrap(sharding.shard_map(fun, mesh=mesh, in_specs=in_specs, out_specs=out_specs))(X)

    close(mapped(P("i"), P("i")), 2 * X)
    close(mapped(P(), P()), 2 * X)
    with pytest.raises(ValueError, match="replicat"):
        mapped(P("i"), P())


def test_bad_input():
    with pytest.raises(InvalidTypeError, match="takes a Primitive"):
        rules.def_batching(lax.sin, print)
    with pytest.raises(InvalidTypeError, match="takes a Primitive"):
        rules.def_shard_local(lax.sin)
    with pytest.raises(InvalidValueError, match="def_abstract_eval"):
        rules.def_shard_local(core.Primitive("mine"))
    with pytest.raises(InvalidTypeError, match="batching rule is a function"):
        rules.def_batching(core.Primitive("mine"), None)
