import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.interpreters import partial_eval

from jaxcompat import core, ir
from jaxcompat._errors import InvalidTypeError, InvalidValueError
from tests.adapters.programs import PROGRAMS, W, X, close, gradient, run, trace

F3 = core.ShapedArray((3,), np.float32)


@pytest.fixture(autouse=True)
def jax_checks_itself():
    with jax.enable_checks(True):
        yield


def split(jaxpr):
    core.check_jaxpr(jaxpr.jaxpr)
    return len(jaxpr.consts), len(jaxpr.jaxpr.constvars), len(jaxpr.jaxpr.invars)


def edit(jaxpr, rewrite):
    """Apply `rewrite`, from an equation to a list of them, at every depth."""
    inner = lambda eqn: ir.replace_subjaxprs(eqn, [edit(b, rewrite) for b in ir.subjaxprs(eqn)])
    return ir.replace_eqns(jaxpr, [new for eqn in jaxpr.eqns for new in rewrite(inner(eqn))])


def test_a_jaxpr_from_nothing():
    w, x, z = ir.new_var(F3), core.gensym()(F3), ir.new_var(F3)
    assert isinstance(x, core.Var)
    eqns, (y,) = ir.new_eqns(lambda a, b: lax.sin(a) * b, [x, w])
    eqns.append(core.new_jaxpr_eqn([y], [z], lax.neg_p, {}, core.no_effects))
    jaxpr = ir.new_jaxpr([x], [z], eqns, consts={w: W})
    assert split(jaxpr) == (1, 1, 1)
    close(jax.jit(core.jaxpr_as_fun(jaxpr))(X)[0], -np.sin(X) * W)
    assert "neg" in str(jaxpr)


def test_new_eqns_defines_outputs_that_are_inputs_literals_or_repeats():
    x = ir.new_var(F3)
    outvars = [*map(ir.new_var, [F3, F3, F3, core.ShapedArray((), np.float32)])]
    eqns, outs = ir.new_eqns(lambda a: [a, *[a * 2] * 2, np.float32(4)], [x], outvars)
    jaxpr = ir.new_jaxpr([x], outvars, eqns)
    assert outs == outvars
    assert split(jaxpr) == (0, 0, 1)
    assert [np.asarray(y).tolist() for y in run(jaxpr, X)] == [[*X], [*2 * X], [*2 * X], 4]


def test_new_eqns_takes_literals_and_dropped_outputs():
    jaxpr = trace(lambda x: x * 3)
    (eqn,) = jaxpr.eqns
    both = lambda a, b: (y := a + b, -y)
    eqns, _ = ir.new_eqns(both, eqn.invars, [core.DropVar(F3), *eqn.outvars])
    close(run(ir.replace_eqns(jaxpr, eqns), X)[0], -(X + 3))


def test_new_eqns_twice_shares_no_variable():
    x, fun = ir.new_var(F3), jax.jit(lambda a: lax.sin(lax.cos(a)), inline=True)
    once, ys = ir.new_eqns(fun, [x])
    twice, zs = ir.new_eqns(fun, ys)
    close(run(ir.new_jaxpr([x], zs, once + twice), X)[0], fun(fun(X)))


def test_replace_eqns_keeps_constants_apart_from_inputs():
    jaxpr = trace(lambda x: lax.sin(x * W))
    product = jaxpr.eqns[:-1]
    shorter = ir.replace_eqns(jaxpr, product, product[-1].outvars * 2)
    assert split(shorter) == (1, 1, 1)
    close(run(shorter, X), [X * W] * 2)
    close(run(jaxpr, X)[0], np.sin(X * W))


@pytest.mark.parametrize("kind", PROGRAMS)
def test_editing_a_body(kind, monkeypatch):
    def to_tanh(eqn):
        return ir.new_eqns(lax.tanh, eqn.invars, eqn.outvars)[0] if ir.kind(eqn) == "sin" else [eqn]

    edited = edit(trace(PROGRAMS[kind]), to_tanh)
    core.check_jaxpr(edited.jaxpr)
    fun = lambda x: run(edited, x)[0]
    actual = jax.jit(fun)(X)
    if kind.startswith("custom"):
        close(gradient(fun), gradient(PROGRAMS[kind]))
    if kind in ["scan", "while", "cond"]:
        monkeypatch.setattr(lax, "sin", lax.tanh)
        close(actual, PROGRAMS[kind](X))
    else:
        close(actual, np.tanh(X) * W)


def test_editing_keeps_named_tuples_of_bodies():
    solve = lambda b: lax.custom_linear_solve(lambda v: 2 * v, b, lambda _, v: v / 2)
    close(run(edit(trace(solve), lambda eqn: [eqn]), X)[0], X / 2)


@pytest.mark.parametrize("kind", ["jit", "scan", "cond"])
def test_effects_follow_edits_and_survive_dce(kind):
    seen = []

    def spy(eqn):
        if ir.kind(eqn) != "sin":
            return [eqn]
        return [eqn, *ir.new_eqns(lambda y: jax.debug.callback(seen.append, y), eqn.outvars)[0]]

    noisy = edit(trace(PROGRAMS[kind]), spy)
    core.check_jaxpr(noisy.jaxpr)
    assert noisy.effects
    pruned, _ = ir.dce_jaxpr(noisy, False, instantiate=True)
    jax.jit(core.jaxpr_as_fun(pruned))(X)
    jax.effects_barrier()
    assert len(seen) == (3 if kind == "scan" else 1)
    assert not edit(noisy, lambda eqn: [] if ir.kind(eqn) == "debug_callback" else [eqn]).effects


def test_dce_drops_equations_constants_and_inputs():
    other = W + 1
    jaxpr = jax.make_jaxpr(lambda x, y: (lax.sin(x) * W, lax.cos(y) * other))(X, X)
    pruned, kept = ir.dce_jaxpr(jaxpr, [False, True])
    assert (split(pruned), kept) == ((1, 1, 1), [False, True])
    assert [ir.kind(eqn) for eqn in pruned.eqns] == ["cos", "mul"]
    close(run(pruned, X), [np.cos(X) * other])
    pruned, kept = ir.dce_jaxpr(jaxpr, [False, True], instantiate=True)
    assert (split(pruned), kept) == ((1, 1, 2), [True, True])
    assert split(ir.dce_jaxpr(jaxpr)[0]) == (2, 2, 2)


@pytest.mark.parametrize("kind", PROGRAMS)
def test_dce_keeps_what_is_used(kind):
    pruned, _ = ir.dce_jaxpr(trace(lambda x: (lax.erf(x), PROGRAMS[kind](x))), [False, True])
    assert "erf" not in map(ir.kind, ir.walk(pruned))
    close(run(pruned, X)[0], PROGRAMS[kind](X))


@pytest.mark.parametrize("described", [False, True])
def test_wrap_init(described):
    fun = lambda x, y, *, scale: [x * scale, y]
    info = ir.debug_info("test", lambda x, y: None, (X, X), {}) if described else None
    wrapped = ir.wrap_init(fun, {"scale": 2}, debug_info=info)
    jaxpr, _, consts, *_ = partial_eval.trace_to_jaxpr_dynamic(wrapped, [F3, F3])
    close(core.eval_jaxpr(jaxpr, consts, X, W), [2 * X, W])


def test_transformation_with_aux():
    @ir.transformation_with_aux
    def doubled(x):
        y = yield (2 * x,), {}
        yield y, f"saw {y}"

    wrapped, aux = doubled(ir.wrap_init(lambda x: x + 1))
    assert (wrapped.call_wrapped(3), aux()) == (7, "saw 7")


def test_bad_jaxprs_are_refused():
    x, y = ir.new_var(F3), ir.new_var(F3)
    eqns, _ = ir.new_eqns(lax.sin, [x], [y])
    for args, message in [
        (([], [y], eqns), r"Equation 0 \(sin\) uses"),
        (([x], [y], []), "outputs uses"),
        (([x], [y], eqns * 2), r"Equation 1 \(sin\) defines .* again"),
    ]:
        with pytest.raises(InvalidValueError, match=message):
            ir.new_jaxpr(*args)
    with pytest.raises(InvalidTypeError, match="where a variable"):
        ir.new_jaxpr([F3], [], [])
    with pytest.raises(InvalidTypeError, match="maps variables to values"):
        ir.new_jaxpr([x], [y], eqns, consts=[W])
    with pytest.raises(InvalidTypeError, match="abstract value"):
        ir.new_var(jnp.ones(3))
    with pytest.raises(InvalidValueError, match="used_outputs needs 1 flags"):
        ir.dce_jaxpr(trace(lax.sin), [True, True])


def test_bad_edits_are_refused():
    x, eqn = ir.new_var(F3), trace(jax.jit(lax.sin)).eqns[0]
    with pytest.raises(InvalidValueError, match="closes over an array"):
        ir.new_eqns(lambda a: a * W, [x])
    with pytest.raises(InvalidTypeError, match="takes variables and literals"):
        ir.new_eqns(lax.add, [x, 1.0])
    with pytest.raises(InvalidTypeError, match=r"float32\[\].*must have.*float32\[3\]"):
        ir.new_eqns(jnp.sum, [x], [ir.new_var(F3)])
    with pytest.raises(InvalidValueError, match="holds 1 jaxprs, but got 0"):
        ir.replace_subjaxprs(eqn, [])
    with pytest.raises(InvalidTypeError, match="inputs"):
        ir.replace_subjaxprs(eqn, [trace(lax.sin, X[:2])])
    with pytest.raises(InvalidTypeError, match="outputs"):
        ir.replace_subjaxprs(eqn, [trace(jnp.sum)])
    with pytest.raises(InvalidValueError, match="cannot gain constants"):
        ir.replace_subjaxprs(eqn, [trace(lambda a: a * W)])


def test_constants_can_be_given_their_values_later():
    w, x = (ir.new_var(core.typeof(X)) for _ in range(2))
    eqns, outvars = ir.new_eqns(lax.sub, [x, w])
    pending = ir.new_jaxpr([x], outvars, eqns, constvars=[w], name="my_pass")
    close(run(core.ClosedJaxpr(pending, [W]), X)[0], X - W)
    close(run(ir.replace_eqns(pending, eqns), W, X)[0], X - W)
    with pytest.raises(TypeError, match="no constvars"):
        ir.new_jaxpr([x], outvars, eqns, consts={w: W}, constvars=[w])


def test_a_jaxpr_takes_a_name_or_debug_info(has):
    def my_rule(signal):
        return signal

    x = ir.new_var(core.typeof(X))
    named = ir.new_jaxpr([x], [x], [], name="my_pass")
    described = ir.new_jaxpr([x], [x], [], debug_info=ir.debug_info("test", my_rule, (X,), {}))
    close([run(named, X), run(described, X)], [[X], [X]])
    if has("DebugInfo"):
        assert named.jaxpr.debug_info.traced_for == "my_pass"
        assert described.jaxpr.debug_info.arg_names == ("signal",)
