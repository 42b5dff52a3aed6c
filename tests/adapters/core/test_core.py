import gc
import typing
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxcompat as jc
from jaxcompat import core, ir, sharding
from tests.adapters.programs import W, X, close, trace

TRANSFORMS = {
    "jit": lambda f: jax.jit(f)(1.0),
    "grad": lambda f: jax.grad(f)(1.0),
    "vmap": lambda f: jax.vmap(f)(X),
    "scan": lambda f: lax.map(f, X),
}


def inside(transform, look):
    """What `look(x)` gives while `transform` is tracing."""
    seen = []
    TRANSFORMS[transform](lambda x: seen.append(look(x)) or x)
    return seen[0]


def test_the_classes_are_those_of_real_jaxprs():
    closed = trace(lambda x: lax.top_k(x * W + 1, 2)[0])
    _, add, top_k = closed.eqns
    assert isinstance(closed, core.ClosedJaxpr)
    assert isinstance(closed.jaxpr, core.Jaxpr)
    assert isinstance(add, core.JaxprEqn)
    assert isinstance(add.primitive, core.Primitive)
    assert tuple(map(type, add.invars)) == (core.Var, core.Literal) == typing.get_args(core.Atom)
    assert isinstance(top_k.outvars[1].aval, core.AbstractValue)
    assert closed.effects == core.no_effects
    assert isinstance(closed.effects, typing.get_origin(core.Effects))
    other = core.ClosedJaxpr(closed.jaxpr, [-W])
    close(core.jaxpr_as_fun(other)(X)[0], (1 - X * W)[:2])


def test_check_jaxpr_finds_a_wrong_type():
    x, y = (ir.new_var(core.ShapedArray((n,), np.float32)) for n in (2, 3))
    eqn = core.new_jaxpr_eqn([x], [y], lax.neg_p, {}, core.no_effects)
    with pytest.raises(core.JaxprTypeError, match="inconsistently typed"):
        core.check_jaxpr(ir.new_jaxpr([x], [y], [eqn]).jaxpr)


@pytest.mark.parametrize(
    ("make", "shape", "dtype", "weak"),
    [
        (lambda: 1.0, (), "float32", True),
        (lambda: jnp.asarray(1), (), "int32", True),
        (lambda: np.ones(2), (2,), "float32", False),
        (lambda: jnp.ones((2, 3), "int8"), (2, 3), "int8", False),
        (lambda: jax.ShapeDtypeStruct((2,), "bool"), (2,), "bool", False),
    ],
)
def test_typeof(make, shape, dtype, weak):
    aval = core.typeof(make())
    assert type(aval) is core.ShapedArray
    assert (aval.shape, aval.dtype, aval.weak_type) == (shape, dtype, weak)


def test_typeof_forgets_values():
    assert core.typeof(X) == core.typeof(W)
    assert inside("grad", core.typeof) == core.typeof(2.0)


def test_mapped_and_unmapped_avals():
    aval = core.ShapedArray((2, 3), np.int32, weak_type=True)
    wider = core.unmapped_aval(5, 1, aval)
    assert (wider.shape, wider.dtype, wider.weak_type) == ((2, 5, 3), np.int32, True)
    assert core.mapped_aval(5, 1, wider) == core.unmapped_aval(5, None, aval) == aval


def test_trace_to_jaxpr_under_a_named_axis():
    with core.extend_axis_env("i", 4):
        jaxpr = core.trace_to_jaxpr(lambda x: [x * W * sharding.axis_size("i")], [core.typeof(X)])
    close(core.jaxpr_as_fun(jaxpr)(X)[0], X * W * 4)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_tracers_and_traces(transform):
    assert inside(transform, lambda x: isinstance(x, core.Tracer))
    staged = inside(transform, lambda x: isinstance(x, core.DynamicJaxprTracer))
    assert staged == (transform in ["jit", "scan"])
    top = inside(transform, lambda x: type(core.find_top_trace([x])))
    assert issubclass(top, core.Trace)
    assert top is not type(core.find_top_trace([X]))
    assert not inside(transform, lambda x: core.trace_state_clean())
    assert core.trace_state_clean()


def test_concrete_or_error():
    assert core.concrete_or_error(int, jnp.asarray(3.0)) == 3
    with pytest.raises(jax.errors.ConcretizationTypeError, match="the size"):
        inside("jit", lambda x: core.concrete_or_error(int, x, "the size"))


@pytest.mark.parametrize("outer", TRANSFORMS)
@pytest.mark.parametrize("inner", ["jit", "grad", "vmap"])
def test_the_token_tells_every_trace_apart(outer, inner):
    token = lambda _=None: core.get_opaque_trace_state()
    top = token()
    with jax.checking_leaks():  # a token must not keep its trace alive
        before, nested, after = inside(outer, lambda x: [token(), inside(inner, token), token()])
    gc.collect(0)
    assert before == after
    assert top != before != nested != top
    assert before != inside(outer, token)
    assert top == token() != "a token"


def test_threads_that_are_not_tracing_share_a_token():
    with ThreadPoolExecutor(1) as pool:
        other = inside("jit", lambda x: pool.submit(core.get_opaque_trace_state).result())
    assert other == core.get_opaque_trace_state()


def test_a_trace_of_ones_own(has):
    if not has("current trace", core.take_current_trace, core.set_current_trace, core.TraceTag):
        return
    with core.take_current_trace() as eager:
        tag = core.TraceTag()

    def escape(x):
        with core.set_current_trace(eager):
            return float(lax.sin(1.0))

    close(inside("jit", escape), np.sin(1.0))
    assert isinstance(tag, core.TraceTag)
    assert {tag: 1}[core.TraceTag()] == 1  # all tags are equal, so that caches ignore them


def test_debug_info(has):
    if has("DebugInfo", core.DebugInfo):
        info = trace(lambda signal: signal).jaxpr.debug_info
        assert isinstance(info, core.DebugInfo)
        assert info.arg_names == ("signal",)


def test_equation_context(has):
    if has("JaxprEqnContext", core.JaxprEqnContext):
        assert isinstance(trace(lax.sin).eqns[0].ctx, core.JaxprEqnContext)


def test_a_call_primitive_that_is_bound_eagerly_runs_its_function_on_real_values():
    mine = core.CallPrimitive("mine")
    mine.def_impl(lambda fun, *args: fun.call_wrapped(*args))
    body = trace(lax.sin).jaxpr
    eqn = core.new_jaxpr_eqn(body.invars, body.outvars, mine, {"call_jaxpr": body}, core.no_effects)
    by_position, _ = ir.bind_params(eqn)
    fun = ir.wrap_init(lambda x: [x if x > 0 else -x])
    assert (mine.bind(fun, -2.0) if by_position else mine.bind(-2.0, subfuns=(fun,))) == [2]


def test_call_primitive():
    mine = core.CallPrimitive("mine")
    assert mine.multiple_results
    assert isinstance(mine, core.Primitive)
    assert isinstance(ir.call_p, core.CallPrimitive)
    assert not isinstance(ir.scan_p, core.CallPrimitive)

    # An equation of JAX's own call primitive says how this release passes the function.
    def through(primitive, fun, x):
        body = trace(fun).jaxpr
        eqn = core.new_jaxpr_eqn([ir.new_var(core.typeof(x))], body.outvars, primitive,
                                 {"call_jaxpr": body}, core.no_effects)  # fmt: skip
        return ir.bind(eqn, x)[0]

    mine.def_impl(lambda fun, *args: [2 * out for out in fun.call_wrapped(*args)])
    close(through(mine, lax.sin, X), 2 * np.sin(X))
    assert [ir.kind(eqn) for eqn in ir.walk(trace(lambda x: through(mine, lax.sin, x)))] == [
        "mine",
        "sin",
    ]


def test_operations_inside_take_current_trace_run_eagerly(has):
    def escape(x):
        with core.take_current_trace() as trace:
            return float(lax.sin(1.0)), trace is core.find_top_trace([x])

    if has("current trace", core.take_current_trace):
        assert inside("jit", escape) == (pytest.approx(np.sin(1.0)), False)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_is_concrete_is_whether_python_can_branch(transform):
    assert inside(transform, core.is_concrete) == (transform == "grad")
    assert inside(transform, lambda x: core.is_concrete(W))
    assert inside(transform, lambda x: core.full_lower(x) is x and core.full_lower(W) is W)


def test_valid_jaxtype():
    class Convertible:
        __jax_array__ = lambda self: jnp.ones(1)

    valid = [1, X, jnp.ones(1), jax.random.key(0), jax.ShapeDtypeStruct((), "int8")]
    assert all(map(core.valid_jaxtype, valid))
    assert inside("jit", core.valid_jaxtype)
    assert not any(map(core.valid_jaxtype, ["a", None, [1], np.array(["a"]), 2**70, Convertible()]))


def test_axis_is_bound():
    seen = []
    look = lambda x: seen.append((core.axis_is_bound("i"), core.axis_is_bound("j"))) or x
    look(X)
    jax.eval_shape(jax.vmap(jax.jit(look), axis_name="i"), X)
    with core.extend_axis_env("j", 2):
        look(X)
    assert seen == [(False, False), (True, False), (False, True)]


@pytest.mark.usefixtures("on_cpu")
def test_constants_are_computed_eagerly_even_inside_shard_map():
    def body(x):
        with core.ensure_compile_time_eval():
            count = int(jnp.arange(3).sum())
        return x * count

    mesh, spec = sharding.make_mesh((3,), ("i",), devices=jax.devices("cpu")), sharding.P("i")
    close(jax.jit(sharding.shard_map(body, mesh=mesh, in_specs=spec, out_specs=spec))(X), 3 * X)


def test_strict_promotion_raises_type_promotion_error():
    with jax.numpy_dtype_promotion("strict"), pytest.raises(core.TypePromotionError) as caught:
        jnp.result_type(np.float32, np.int32)
    assert caught.type is not ValueError


def test_trace_to_jaxpr_takes_shapes_and_refuses_values():
    jaxpr = core.trace_to_jaxpr(lambda x: [x], [jax.ShapeDtypeStruct((3,), np.float32)])
    assert jaxpr.in_avals == [core.typeof(X)]
    with pytest.raises(TypeError, match=r"such as typeof\(x\), not a ndarray"):
        core.trace_to_jaxpr(lambda x: [x], [X])


@pytest.mark.parametrize("result", [lambda x: x, lambda x: None, lambda x: [{"a": x}]])
def test_a_traced_function_must_return_a_flat_list(result):
    with pytest.raises(TypeError, match="must return a flat list"):
        core.trace_to_jaxpr(result, [core.typeof(X)])
    with pytest.raises(TypeError, match="must return a flat list"):
        core.trace_with_inputs(lambda new_input: result(new_input(core.typeof(X))), [])


def test_inputs_are_added_in_order_from_inside_any_transform():
    kept = []

    def fun(new_input, x):
        kept.append(new_input)
        new_input(jax.ShapeDtypeStruct((), np.int32))  # never used
        inner = jax.jit(jax.grad(lambda y: y * new_input(core.typeof(W)).sum()))
        return [jax.vmap(inner)(x), lax.map(lambda y: y + new_input(core.typeof(1.0)), x)]

    with jax.checking_leaks():
        jaxpr = core.trace_with_inputs(fun, [core.typeof(X)])
    core.check_jaxpr(jaxpr.jaxpr)
    close(core.jaxpr_as_fun(jaxpr)(X, 0, W, 5.0), [[W.sum()] * 3, X + 5])
    with pytest.raises(jc.TraceContextError, match="after its trace had ended"):
        kept[0](core.typeof(X))


def test_enable_x64():
    state = lambda: (jc.enable_x64.value, jnp.asarray(1.0).dtype)
    with jc.enable_x64():
        assert state() == (True, "float64")
        with jc.enable_x64(False):
            assert state() == (False, "float32")
    assert state() == (False, "float32")
    assert jc.enable_x64(True)(state)() == (True, "float64")


def test_get_backend():
    assert jc.get_backend().platform == jax.default_backend()
    assert jc.get_backend("cpu").devices() == jax.devices("cpu")


def test_jax_runtime_error_is_what_xla_raises():
    with pytest.raises(jc.JaxRuntimeError) as caught:
        jax.jit(lax.sin).lower(X).compile({"no_such_option": True})
    assert caught.type is jc.JaxRuntimeError
