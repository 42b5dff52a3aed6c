import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxcompat as jc
from jaxcompat import core, ir, sharding, util
from tests.adapters.programs import PROGRAMS, W, X, close, gradient, trace, with_jvp, with_vjp

CUSTOM = ["custom_jvp_call", "custom_vjp_call"]
XS = np.stack([X, W])


@util.register_dataclass
@dataclasses.dataclass
class Wrapped:
    array: object


def unwrap(value):
    return value.array if isinstance(value, Wrapped) else value


def typeof(value):
    return core.typeof(value.array)


def bind_all(eqn, *values):
    return [*map(Wrapped, ir.bind(eqn, *map(unwrap, values)))]


def enter_bodies(eqn, *values):
    """Wraps every float, and leaves the bodies to `interpret`."""
    if ir.view(eqn) is not None and ir.kind(eqn) not in CUSTOM:
        return NotImplemented
    outs = ir.bind(eqn, *map(unwrap, values))
    return [Wrapped(x) if jnp.issubdtype(core.typeof(x).dtype, jnp.floating) else x for x in outs]


def on_wrapped(fun, handler=bind_all):
    return lambda x: core.interpret(fun, handler, typeof)(Wrapped(x)).array


def sin_to_cos(eqn, *values):
    return [lax.cos(*values)] if ir.kind(eqn) == "sin" else NotImplemented


def shape(fun):
    """What a function computes, without compiling it."""
    return [ir.kind(eqn) for eqn in ir.walk(trace(fun))]


@pytest.mark.parametrize("kind", PROGRAMS)
def test_the_handler_sees_the_equations_of_the_jaxpr(kind):
    seen = []

    def handler(eqn, *values):
        seen.append(ir.kind(eqn))
        assert [core.typeof(unwrap(x)).shape for x in values] == [x.aval.shape for x in eqn.invars]
        return bind_all(eqn, *values)

    with jax.checking_leaks():
        assert kind in shape(on_wrapped(PROGRAMS[kind], handler))
    ignored = {"convert_element_type", "device_put"}  # a whole trace folds those of constants
    expected = [ir.kind(eqn) for eqn in trace(PROGRAMS[kind]).eqns]
    assert [k for k in seen if k not in ignored] == [k for k in expected if k not in ignored]


@pytest.mark.parametrize("kind", PROGRAMS)
def test_values_and_derivatives_agree_with_jax_in_and_under_transforms(kind):
    fun = PROGRAMS[kind]
    forward = lambda f: lambda x: jax.jvp(f, (x,), (W,))[1]
    backward = lambda f: jax.grad(lambda x: f(x).sum())
    derivative = forward if kind == "while" else backward

    @jax.jit
    def all_ways(xs):
        under = jax.vmap(derivative(on_wrapped(fun, enter_bodies)))(xs)
        inside = on_wrapped(jax.vmap(derivative(fun)))(xs)
        return under, inside, jax.vmap(derivative(fun))(xs)

    under, inside, expected = all_ways(XS)
    close(under, expected)
    close(inside, expected)


@pytest.mark.parametrize("fun", [with_jvp, with_vjp])
@pytest.mark.parametrize("handler", [bind_all, sin_to_cos])
def test_a_custom_derivative_is_kept_when_a_transform_in_between_has_rewritten_it(fun, handler):
    mapped = core.interpret(jax.vmap(lambda x: fun(x) * 2), handler, typeof)
    close(gradient(lambda x: unwrap(mapped(x))), 2 * gradient(fun))


def test_a_declined_custom_derivative_may_take_and_give_integers():
    counted = jax.custom_vjp(lambda x, n: (x * n, n + 1))
    counted.defvjp(lambda x, n: (counted(x, n), None), lambda _, cts: (7 * cts[0], None))
    scaled = jax.custom_jvp(lambda x, n: x * n)
    scaled.defjvps(lambda tangent, out, x, n: 3 * tangent, None)

    def fun(x):
        return scaled(*counted(x, x[2].astype(int)))

    close(jax.jit(lambda: gradient(core.interpret(fun, sin_to_cos)))(), [21] * 3)


def test_a_custom_derivative_may_close_over_a_value():
    def fun(x):
        scale = x * 2
        inner = jax.custom_jvp(lambda y: y * scale)
        inner.defjvps(lambda tangent, out, y: tangent)
        return inner(W)

    close(on_wrapped(fun)(X), 2 * X * W)


@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_declined_body_is_entered(kind):
    kinds = shape(core.interpret(PROGRAMS[kind], sin_to_cos))
    assert "sin" not in kinds
    assert "cos" in kinds
    assert kind in kinds or kind in ["jit", "custom_vjp_call"]


def test_a_mapped_while_loop_is_entered():
    fun = jax.vmap(PROGRAMS["while"])
    close(jax.jit(on_wrapped(fun, enter_bodies))(XS), fun(XS))


def test_a_declined_custom_derivative_of_wrapped_values_runs_and_is_not_differentiated():
    def handler(eqn, *values):
        return NotImplemented if ir.view(eqn) else bind_all(eqn, *values)

    close(on_wrapped(with_jvp, handler)(X), np.sin(X))
    with pytest.raises(TypeError, match=r"ir.bind\(eqn, \*arrays\) keeps the rule"):
        gradient(on_wrapped(with_jvp, handler))


def test_python_can_branch_on_what_the_handler_gave():
    def fun(x):
        return [x[: int(x[1])] if lax.sin(x[0] * 0) > 0.5 else None]

    close(core.interpret(fun, sin_to_cos)(X)[0], X[:1])  # cos(0) is 1
    with pytest.raises(jax.errors.ConcretizationTypeError):
        on_wrapped(lambda x: x if x[0] else -x)(X)


def test_constants_that_are_asked_for_at_once_stay_arrays():
    def fun(x):
        with jax.ensure_compile_time_eval():
            count = int(jnp.arange(3).sum())
        return x * count

    close(jax.jit(on_wrapped(fun))(X), 3 * X)


def test_values_need_be_neither_arrays_nor_pytrees():
    def spell(eqn, *values):
        if ir.view(eqn) is not None:
            return NotImplemented
        return [f"{ir.kind(eqn)}({', '.join(map(str, values))})"]

    fun = lambda a, b: [jax.jit(jnp.sin)(a) * b, b]
    scalar = lambda _: jax.ShapeDtypeStruct((), np.float32)
    assert core.interpret(fun, spell, scalar)("a", "b") == ["mul(sin(a), b)", "b"]


def test_a_warm_jit_does_not_pass_the_handler_by():
    jitted, array = jax.jit(lax.sin), jnp.asarray(X)
    close(jitted(array), np.sin(X))
    twice = core.interpret(lambda: [jitted(array), jitted(array)], sin_to_cos)
    close(twice() + twice(), [np.cos(X)] * 4)
    close(jitted(array), np.sin(X))


def test_interpreters_nest():
    inner = on_wrapped(lambda x: lax.sin(x) * W)
    close(core.interpret(inner, sin_to_cos)(X), np.cos(X) * W)


@pytest.mark.usefixtures("on_cpu")
def test_shard_map_inside_and_outside():
    mesh, spec = sharding.make_mesh((3,), ("i",), devices=jax.devices("cpu")), sharding.P("i")
    over = sharding.shard_map(mesh=mesh, in_specs=spec, out_specs=spec)
    share = lambda x: x / lax.psum(x, "i")
    both = jax.jit(lambda x: [on_wrapped(over(share))(x), over(on_wrapped(share))(x)])
    close(both(X), [X / X.sum()] * 2)


@pytest.mark.parametrize(
    ("handler", "error", "message"),
    [
        (lambda eqn, x: x, TypeError, "gave a Wrapped. Return a list"),
        (lambda eqn, x: [], ValueError, "sin has 1 results, but the handler gave 0"),
        (lambda eqn, x: NotImplemented, TypeError, "declined sin, which JAX cannot apply"),
    ],
)
def test_a_handlers_mistakes_are_named(handler, error, message):
    with pytest.raises(error, match=message):
        on_wrapped(lax.sin, handler)(X)
    assert core.trace_state_clean()


def test_a_value_that_escapes_is_an_error():
    escaped = []
    on_wrapped(lambda x: escaped.append(x) or x)(X)
    with pytest.raises((jc.TraceContextError, jax.errors.UnexpectedTracerError)):
        lax.sin(escaped[0])
