import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from examples import custom_primitive, interpreter, rewrite_pass, units
from jaxcompat import ir, sharding
from tests.adapters.programs import PROGRAMS, W, X, close, gradient, trace


def test_the_interpreter_prints_the_path_to_a_hidden_nan(capsys):
    interpreter.main()
    assert capsys.readouterr().out.splitlines() == [
        "model([1.0, 12.0]) = -2.0; first NaN: none",
        "model([1.0, -1.0, 12.0]) = -2.0; first NaN: jit > scan > cond > custom_jvp_call > sqrt",
    ]


@pytest.mark.parametrize("kind", PROGRAMS)
def test_the_interpreter_descends_and_agrees_with_jax(kind):
    paths = []
    (out,) = interpreter.interpret(trace(PROGRAMS[kind]), [X], lambda path, _: paths.append(path))
    close(out, PROGRAMS[kind](X))
    assert (kind, "sin") in paths


def test_the_interpreter_runs_a_batched_while_loop():
    fun, xs = jax.vmap(PROGRAMS["while"]), np.stack([X, W])
    close(interpreter.first_nan(fun, xs)[0], fun(xs))


def test_the_pass_prints_what_it_changed(capsys):
    rewrite_pass.main()
    before, after, growth = capsys.readouterr().out.splitlines()
    assert (before.count("'add'"), after.count("'add'")) == (2, 1)
    assert "'log'" not in after
    assert growth == "log growth: 0.0e+00 before, 1.0e-07 after"


def test_the_pass_reaches_every_body_and_leaves_the_rest():
    def fun(x, log1p=lambda x: jnp.log(x + 1)):
        y = lax.cond(x[0] > 0, jax.checkpoint(log1p), lambda x: jnp.log(2 + x), x)
        return lax.fori_loop(0, 2, lambda _, y: log1p(y) * W, y)

    rewritten, exact = rewrite_pass.with_log1p(fun), lambda x: fun(x, jnp.log1p)
    assert [ir.kind(eqn) for eqn in ir.walk(trace(rewritten))].count("log") == 1
    xs = np.stack([1e-9 * X, -X / 10])
    close(jax.jit(jax.vmap(rewritten))(xs), jax.vmap(exact)(xs))
    close(gradient(rewritten), gradient(exact))


def test_the_primitive_prints_each_transform(capsys):
    custom_primitive.main()
    assert capsys.readouterr().out == "jit:  10.0\nvmap: [1. 2. 5.]\njvp:  6.0\ngrad: 6.0\n"


@pytest.mark.usefixtures("on_cpu")
def test_the_primitive_agrees_with_jax():
    fma, xs = custom_primitive.fma, np.stack([X, W])
    close(jax.jit(jax.vmap(fma, (1, 0, None)))(xs, W, 1.0), xs.T * W[:, None] + 1)
    cubic = lambda f: jax.jit(jax.hessian(lambda x: f(x, f(x, x, W), x).sum()))(X)
    close(cubic(fma), cubic(custom_primitive.evaluate))
    for argnum in range(3):
        expected = jax.jacrev(custom_primitive.evaluate, argnum)(X, W, X)
        close(jax.jit(jax.jacrev(fma, argnum))(X, W, X), expected)
    mesh, spec = sharding.make_mesh((3,), ("i",), devices=jax.devices("cpu")), sharding.P("i")
    sharded = sharding.shard_map(
        fma, mesh=mesh, in_specs=(sharding.P(), spec, spec), out_specs=spec
    )
    close(jax.jit(sharded)(X[:1] * 4, W, X), 2 * W + X)
    close(jax.jit(jax.grad(lambda w: sharded(w, W, X).sum()))(X[:1] * 4), [W.sum()])


def test_units_pass_through_a_loop_and_a_custom_derivative(capsys):
    units.main()
    assert capsys.readouterr().out.splitlines() == [
        f"height: {2 + sum(0.1 * (10 - 0.98 * step) for step in range(10)):.2f} m",
        "its slope in the speed: 1.00",
        "with a speed for gravity: sub cannot mix m s^-1 and m",
    ]
