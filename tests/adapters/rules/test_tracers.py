"""What a rule or a library can ask of the running transforms."""

import importlib.util

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxcompat import UnsupportedFeatureError, core, ir, rules
from tests.adapters.programs import W, X, close, gradient, trace

CUBE = jax.ShapeDtypeStruct((2, 3, 4), np.float32)


def test_batch_dim_of_nested_maps():
    seen = []

    def outer(plane):
        def inner(row):
            seen.append([rules.batch_dim(x) for x in (row, plane, W)])
            seen.append([rules.batch_dim(row, like=plane), rules.batch_dim(plane, like=row)])
            return jax.grad(lambda x: seen.append(rules.batch_dim(x)) or x.sum())(row)

        return jax.vmap(inner, 1)(plane)

    jax.eval_shape(jax.vmap(outer, 2), CUBE)
    assert seen == [[1, 2, None], [2, None], 1]
    with pytest.raises(TypeError, match="`like` must be a tracer"):
        rules.batch_dim(X, like=X)


@pytest.mark.parametrize("differentiate", [jax.grad, lambda f: lambda x: jax.jvp(f, (x,), (x,))[1]])
def test_is_perturbed_by_nested_derivatives(differentiate):
    seen = []

    def outer(a):
        def inner(b):
            values = a, b, a * b, lax.stop_gradient(b), b.astype(int), 1.0
            seen.extend([rules.is_perturbed(x, like=like) for x in values] for like in (None, a, b))
            jax.vmap(lambda y: seen.append(rules.is_perturbed(y)) or y)(b * X)
            return a * b

        return differentiate(inner)(jnp.float32(2))

    jax.eval_shape(differentiate(outer), np.float32(1))
    assert seen == [
        [True, True, True, False, False, False],
        [True, False, True, False, False, False],
        [False, True, True, False, False, False],
        True,
    ]


def lane_sum():
    """A collective: the sum over the lanes of the `vmap` that `axis_name` names."""
    primitive, axes = core.Primitive("lane_sum"), []
    primitive.def_abstract_eval(lambda x, *, axis_name: x)

    def rule(axis, args, dims, *, axis_name):
        axes.append(axis)
        (x,), (dim,) = args, dims
        if axis.name != axis_name:
            return primitive.bind(x, axis_name=axis_name), dim
        return x * axis.size if isinstance(dim, rules.NotMapped) else x.sum(dim), rules.not_mapped

    rules.def_batching(primitive, rule, with_axis=True)
    return lambda x: primitive.bind(x, axis_name="i"), axes


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_rule_is_told_its_axis_even_if_nothing_is_mapped(wrap):
    total, axes = lane_sum()
    mapped, shared = jax.vmap(lambda x: (wrap(total)(x), wrap(total)(W)), axis_name="i")(X)
    close(mapped, [X.sum()] * 3)
    close(shared, [3 * W] * 3)
    assert set(axes) == {rules.BatchAxis("i", 3)}


def test_a_rule_is_called_for_another_axis_only_if_that_maps_an_operand():
    total, axes = lane_sum()
    inner = lambda row: jax.vmap(lambda x: total(x) + total(1.0))(row)
    close(jax.vmap(inner, axis_name="i")(np.stack([X, W])), [X + W + 2] * 2)
    assert axes == [(None, 3), ("i", 2), ("i", 2)]


def test_the_barrier_is_an_identity_that_reaches_the_compiler_under_every_transform():
    fun = lambda x: rules.optimization_barrier({"a": x * x, "n": 2})["a"]
    close(fun(X), X * X)
    close(gradient(jax.vmap(fun)), 2 * X)
    assert "optimization_barrier" in jax.jit(jax.vmap(fun)).lower(X).as_text()
    assert "optimization_barrier" in map(ir.kind, trace(fun).eqns)


def test_triton_params_hold_what_was_given():
    if importlib.util.find_spec("jax._src.pallas.triton") is None:
        with pytest.raises(UnsupportedFeatureError, match="It needs JAX"):
            rules.triton_params()
        return
    params = rules.triton_params(num_warps=8)
    fields = params["triton"] if isinstance(params, dict) else vars(params)
    assert (fields["num_warps"], fields.get("num_stages")) == (8, None)
