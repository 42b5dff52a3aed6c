import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxcompat import core, ir, sharding
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from tests.adapters.programs import PROGRAMS, W, X, close, gradient, run, trace


def kinds(jaxpr):
    return [ir.kind(eqn) for eqn in ir.walk(jaxpr)]


def first(kind, jaxpr):
    return next(eqn for eqn in ir.walk(jaxpr) if ir.kind(eqn) == kind)


def rebind(jaxpr, *args):
    env = dict(
        zip([*jaxpr.jaxpr.constvars, *jaxpr.jaxpr.invars], [*jaxpr.consts, *args], strict=True)
    )
    read = lambda atom: atom.val if isinstance(atom, core.Literal) else env[atom]
    for eqn in jaxpr.jaxpr.eqns:
        outs = ir.bind(eqn, *map(read, eqn.invars))
        assert type(outs) is list
        env.update(zip(eqn.outvars, outs, strict=True))
    return read(jaxpr.jaxpr.outvars[0])


@pytest.mark.parametrize(
    ("kind", "primitive"),
    {
        "jit": ir.jit_p,
        "scan": ir.scan_p,
        "while": ir.while_p,
        "cond": ir.cond_p,
        "remat2": ir.remat_p,
        "custom_jvp_call": ir.custom_jvp_call_p,
        "custom_vjp_call": ir.custom_vjp_call_p,
    }.items(),
    ids=str,
)
def test_each_kind_has_its_primitive_and_closed_bodies(kind, primitive):
    eqn = first(kind, trace(PROGRAMS[kind]))
    assert eqn.primitive is primitive
    bodies = ir.subjaxprs(eqn)
    assert len(bodies) == {"while": 2, "cond": 3}.get(kind, 1)
    for body in bodies:
        assert isinstance(body, core.ClosedJaxpr)
        assert len(body.consts) == len(body.jaxpr.constvars)
    assert sum(kinds(body).count("sin") for body in bodies) == 1


def test_walk_gives_each_equation_before_those_inside_it():
    inner = jax.jit(lambda x: lax.while_loop(lambda y: lax.lt(y, 1.0), lax.exp, x))
    jaxpr = trace(lambda x: lax.cos(inner(lax.sin(x))), np.float32(0))
    assert kinds(jaxpr) == kinds(jaxpr.jaxpr) == ["sin", "jit", "while", "lt", "exp", "cos"]


def test_walk_reaches_jaxprs_in_named_tuples_and_open_ones():
    solve = lambda b: lax.custom_linear_solve(lambda v: 2 * v, b, lambda _, v: lax.sin(v))
    assert "sin" in kinds(trace(solve))
    eqn = first("scatter-mul", trace(lambda x: jnp.asarray(x).at[0].mul(2.0)))
    (update,) = ir.subjaxprs(eqn)
    assert run(update, np.float32(3), np.float32(4)) == [12]


def test_constants_without_values_become_inputs():
    jaxpr = trace(lambda x: x - W)
    # Takes the constant's value away on every release.
    opened = core.Jaxpr(
        *(getattr(jaxpr.jaxpr, part) for part in ["constvars", "invars", "outvars", "eqns"]),
        debug_info=jaxpr.jaxpr.debug_info,
    )
    eqn = jaxpr.eqns[0].replace(params={"body": opened})
    (body,) = ir.subjaxprs(eqn)
    restored = ir.replace_subjaxprs(eqn, [body]).params["body"]
    assert (type(restored), list(restored.invars)) == (type(opened), list(opened.invars))
    assert not body.consts
    close(run(body, W, X)[0], X - W)


def test_kind_tells_prints_from_callbacks():
    assert kinds(trace(lambda x: jax.debug.print("{}", x))) == ["debug_print"]
    assert kinds(trace(lambda x: jax.debug.callback(print, x))) == ["debug_callback"]


@pytest.mark.usefixtures("on_cpu")
def test_shard_map_equations():
    mesh = sharding.make_mesh((2,), ("i",), devices=jax.devices("cpu"))
    P = sharding.P
    fun = sharding.shard_map(
        lambda x, w: lax.psum(x * w, "i"), mesh=mesh, in_specs=(P("i"), P()), out_specs=P()
    )
    x = np.arange(6, dtype=np.float32)
    jaxpr = jax.make_jaxpr(fun)(x, W)
    assert kinds(jaxpr) == ["shard_map", "pvary", "mul", "psum_invariant"]
    assert jaxpr.eqns[0].primitive is ir.shard_map_p
    assert ir.view(jaxpr.eqns[0]) is None
    close(jax.jit(lambda x: rebind(jaxpr, x, W))(x), (x[:3] + x[3:]) * W)


def test_call_p_is_a_call():
    (body,) = ir.subjaxprs(trace(jax.jit(lax.sin)).eqns[0])
    x, y = body.jaxpr.invars[0], ir.new_var(body.out_avals[0])
    eqn = core.new_jaxpr_eqn([x], [y], ir.call_p, {"call_jaxpr": body.jaxpr}, core.no_effects)
    assert ir.kind(eqn) == "eval_jaxpr"
    close(run(ir.view(eqn).body, X)[0], np.sin(X))
    close(ir.bind(eqn, X)[0], np.sin(X))


@pytest.mark.usefixtures("on_cpu")
def test_xla_pmap_p(has):
    eqn = trace(sharding.pmap(lax.sin, backend="cpu")).eqns[-1]
    if has("xla_pmap_p", lambda: ir.xla_pmap_p.bind()):
        assert ir.xla_pmap_p.name == "xla_pmap"
    assert (eqn.primitive is ir.xla_pmap_p) == (ir.kind(eqn) == "xla_pmap")


def test_view_of_scan():
    eqn = first("scan", trace(PROGRAMS["scan"]))
    assert ir.scan_layout(eqn)._asdict() == {"num_consts": 1, "num_carry": 2}
    assert ir.view(eqn, "cabxy")[1:] == (["c"], ["a", "b"], ["x", "y"], 3, True)
    view = ir.view(eqn)
    assert view.consts + view.carry + view.xs == list(eqn.invars)
    a, b, y = run(view.body, X, W, 2 * W, X[0], X[1])
    close([a, b], [2 * W, W * X + np.sin(X[0])])
    close(y, W.sum() * X[1])


@pytest.mark.parametrize("transform", [jax.jacfwd, jax.jacrev, jax.vmap])
def test_scan_layout_fits_transformed_scans(transform):
    x = np.stack([X, W]) if transform is jax.vmap else X
    scans = [e for e in ir.walk(trace(transform(PROGRAMS["scan"]), x)) if ir.kind(e) == "scan"]
    assert scans
    for view in map(ir.view, scans):
        shapes = [v.aval.shape for v in view.consts + view.carry]
        assert shapes + [v.aval.shape[1:] for v in view.xs] == [a.shape for a in view.body.in_avals]
        carry = [v.aval.shape for v in view.carry]
        assert carry == [a.shape for a in view.body.out_avals[: len(carry)]]


def test_view_of_while():
    view = ir.view(first("while", trace(PROGRAMS["while"])), [4.0, 2.0, 0.5, X])
    assert (view.cond_consts, view.body_consts) == ([4.0], [2.0, 0.5])
    assert run(view.cond, *view.cond_consts, *view.carry) == [True]
    close(run(view.body, *view.body_consts, *view.carry)[0], X * 2 + np.sin(0.5))


def test_view_of_cond():
    eqn = first("cond", trace(lambda x: lax.cond(x[0] > 0, lax.sin, lax.cos, x)))
    view = ir.view(eqn, [1, X])
    close(run(view.branches[view.which], *view.operands)[0], np.sin(X))


@pytest.mark.parametrize("kind", ["jit", "remat2", "custom_jvp_call", "custom_vjp_call"])
def test_view_of_calls(kind):
    eqn = first(kind, trace(PROGRAMS[kind]))
    args = [X + i for i in range(len(eqn.invars))]
    view = ir.view(eqn, args)
    close(run(view.body, *view.operands), ir.bind(eqn, *args))


@pytest.mark.parametrize("kind", PROGRAMS)
def test_bind_keeps_values_and_derivatives(kind):
    fun = PROGRAMS[kind]
    again = lambda x: rebind(trace(fun), x)
    close(again(X), fun(X))
    if kind != "while":
        close(gradient(again), gradient(fun))


def test_bind_keeps_names():
    eqn = trace(jax.named_scope("inner")(lambda x: lax.sin(x))).eqns[0]
    again = trace(jax.named_scope("outer")(lambda x: ir.bind(eqn, x)))
    assert str(again.eqns[0].source_info.name_stack) == "outer/inner"


def test_bind_keeps_the_settings_of_the_trace(has):
    if has("JaxprEqnContext"):
        other = not jax.config.jax_threefry_partitionable
        with jax.threefry_partitionable(other):
            (eqn,) = trace(lambda x: lax.sin(x)).eqns
        again, plain = (trace(f).eqns[0] for f in [lambda x: ir.bind(eqn, x), lambda x: lax.sin(x)])
        assert repr(again.ctx) == repr(eqn.ctx) != repr(plain.ctx)


def test_user_context_gives_equations_another_origin():
    origin = trace(lax.sin).eqns[0].source_info.traceback

    def fun(x):
        with ir.user_context(origin):
            return lax.cos(x)

    assert trace(fun).eqns[0].source_info.traceback is origin


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, jnp.bfloat16])
def test_literal_values_are_plain_arrays(dtype):
    jaxpr = trace(lambda x: x * 3 + W.astype(dtype), X.astype(dtype))
    (literal,) = (x for e in jaxpr.eqns for x in e.invars if isinstance(x, core.Literal))
    for value, expected in [(ir.literal_value(literal), 3), (ir.literal_value(jaxpr.consts[0]), W)]:
        assert type(value) is np.ndarray
        np.testing.assert_array_equal(value, np.asarray(expected, dtype), strict=True)


def test_a_python_literal_has_the_dtype_of_its_type():
    value = ir.literal_value(trace(lambda x: 2.5).jaxpr.outvars[0])
    assert (value, value.dtype) == (2.5, np.float32)


def test_bad_input():
    jaxpr = trace(lax.sin)
    (eqn,) = jaxpr.eqns
    for function in [ir.kind, ir.subjaxprs, ir.view, ir.bind, ir.scan_layout]:
        with pytest.raises(InvalidTypeError, match="Expected an equation"):
            function(jaxpr)
    with pytest.raises(InvalidTypeError, match="Expected a jaxpr"):
        ir.walk(eqn)
    with pytest.raises(InvalidValueError, match="this is a sin"):
        ir.scan_layout(eqn)
    with pytest.raises(InvalidValueError, match="has 1 operands, but got 2"):
        ir.bind(eqn, X, X)
    with pytest.raises(InvalidValueError, match="has 1 operands, but got 0"):
        ir.view(eqn, [])
    with pytest.raises(InvalidTypeError, match="Var has no value"):
        ir.literal_value(eqn.invars[0])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("scan", ir.Scan), ("while", ir.While), ("cond", ir.Cond), ("remat2", ir.Call)],
)
def test_a_view_is_of_the_expected_class_or_an_error(kind, expected):
    (eqn,) = (eqn for eqn in trace(PROGRAMS[kind]).eqns if ir.kind(eqn) == kind)
    assert type(ir.view(eqn, expect=expected)) is expected
    with pytest.raises(ValueError, match=f"Expected a {expected.__name__}, but this is a sin"):
        ir.view(trace(lax.sin).eqns[0], expect=expected)


def test_a_scans_layout_can_be_read_from_its_parameters_alone():
    (eqn,) = (eqn for eqn in trace(PROGRAMS["scan"]).eqns if ir.kind(eqn) == "scan")
    assert ir.scan_layout(eqn.params) == ir.ScanLayout(num_consts=1, num_carry=2)
    with pytest.raises(ValueError, match="parameters of a scan"):
        ir.scan_layout({"axes": (0,)})


@pytest.mark.parametrize("kind", PROGRAMS)
def test_bind_params_have_one_form(kind):
    (eqn,) = (eqn for eqn in trace(PROGRAMS[kind]).eqns if ir.kind(eqn) == kind)
    subfuns, params = ir.bind_params(eqn)
    alone = ir.new_eqns(lambda *xs: eqn.primitive.bind(*subfuns, *xs, **params), eqn.invars)[0]
    assert kind in [*map(ir.kind, alone)]
    assert (type(subfuns), type(params)) == (tuple, dict)


def test_every_kind_names_its_primitive():
    def fun(x):
        outs = [program(x) for program in PROGRAMS.values()]
        return outs, jax.grad(lambda y: (y * y).sum())(x), jax.random.normal(jax.random.key(0))

    eqns = [*ir.walk(trace(fun))]
    assert {"add_any", "random_bits", "sin", *PROGRAMS} <= {*map(ir.kind, eqns)}
    assert [eqn for eqn in eqns if ir.primitive(ir.kind(eqn)) is not eqn.primitive] == []
    assert ir.primitive("pjit") is ir.jit_p
    assert ir.primitive("shard_map") is ir.shard_map_p


def test_a_primitive_that_jax_lacks_is_a_key_of_its_own():
    assert ir.primitive("next_years") is ir.primitive("next_years") != ir.primitive("another")
    with pytest.raises(NotImplementedError, match="no primitive named 'next_years'"):
        ir.primitive("next_years").bind(X)
    with pytest.raises(ValueError, match="such as 'sin'"):
        ir.primitive("sin_p")


def test_is_inlined():
    (eqn,) = trace(jax.jit(lax.sin)).eqns
    assert not ir.is_inlined(eqn)
    # Tracing removes an inlined call, so only a rule or a custom trace ever sees one.
    setting = getattr(type(eqn.params["inline"]), "JAX_EARLY", True)
    again = lambda x: eqn.primitive.bind(x, **{**eqn.params, "inline": setting})
    assert [*map(ir.kind, trace(again).eqns)] == ["sin"]
    assert ir.is_inlined({**eqn.params, "inline": setting})


def test_a_scan_is_bound_again_with_more_operands():
    (eqn,) = trace(lambda x: lax.scan(lambda c, y: (c + y, c), 0.0, x, reverse=True)).eqns[-1:]
    scalar = core.typeof(X[0])
    body = core.trace_to_jaxpr(lambda k, a, b, x, w: [b, a + k * x * w, a], [scalar] * 5)
    a, b, history = 0, 1, []
    for x, w in zip(X[::-1], W[::-1], strict=True):
        a, b, history = b, a + 2 * x * w, [a, *history]
    *carry, ys = ir.bind_scan(eqn.params, body, [np.float32(2)], np.float32([0, 1]), [X, W])
    close(carry, [a, b])
    close(ys, history)
    with pytest.raises(ValueError, match="takes 5 inputs, but the scan has 1"):
        ir.bind_scan(eqn, body, [], [], [X])


def test_a_source_location_names_the_users_line():
    summary = ir.summarize(ir.current_source_info())
    assert summary.startswith(f"{__file__}:{inspect.currentframe().f_lineno - 1}")
