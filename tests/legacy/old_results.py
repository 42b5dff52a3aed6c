"""A call for each recorded change of behaviour. Run as a script, it prints their results as JSON.

It needs only JAX, so it also runs on a real old release. old_results.json is what JAX 0.4.25
prints, with four CPU devices.
"""

import contextlib
import json
import sys
import warnings

import jax
import jax.experimental
import jax.numpy as jnp
import jax.scipy.linalg
import jax.scipy.special
import jax.scipy.stats
import numpy as np
from jax import lax, random
from jax.sharding import PartitionSpec

V, INTS = np.array([1.0, 3.0, 2.0], "f"), np.array([3, 1, 2], "i")
M = np.array([[2, 1, 0], [1, 3, 1], [0, 1, 4]], "f")


def kind(x):
    return "jax" if isinstance(x, jax.Array) else type(x).__name__


def dtype(x):
    return str(x.dtype)


def in_the_old_stream(draw):
    with jax.threefry_partitionable(False):
        return draw(random.PRNGKey(7))


def given_to(call):
    seen = []
    jax.block_until_ready(call(lambda x: seen.append(kind(x)) or x))
    jax.effects_barrier()
    return seen


def equation(f, *args):
    return jax.make_jaxpr(f)(*args).eqns[-1]


def axes_are_explicit():
    mesh = jax.make_mesh((1,), ("i",)) if hasattr(jax, "make_mesh") else None
    return "Explicit" in str(getattr(mesh, "axis_types", ""))


def inputs_of_a_closure():
    from jax.extend import linear_util
    from jax.interpreters import partial_eval

    table, aval = jnp.ones(3), jax.core.ShapedArray((), np.dtype("f"))
    fun = linear_util.wrap_init(lambda s: [table * s])
    return len(partial_eval.trace_to_jaxpr_dynamic(fun, [aval])[0].invars)


def depth_of(jaxpr):
    """How often code that unwraps each closed jaxpr would do so."""
    closed, depth = type(jaxpr), 0
    with contextlib.suppress(ImportError):
        from jax.extend.core import ClosedJaxpr as closed
    while isinstance(jaxpr, closed) and depth < 5:
        jaxpr, depth = jaxpr.jaxpr, depth + 1
    return depth


def first_parameters(function):
    """Those of its first equation, and a gradient through the jaxpr to show that it still runs."""
    closed = jax.make_jaxpr(function)(0.0)
    again = lambda x: jax.core.eval_jaxpr(closed.jaxpr, [], x)[0]
    batch = jax.jit(jax.vmap(jax.grad(again)))(jnp.array([0.0, 1.0]))
    return sorted(closed.eqns[0].params), [round(float(x), 3) for x in [*batch, again(1.0)]]


def mapped():
    keys = jax.pmap(random.PRNGKey)(np.arange(4))
    draw = jax.pmap(
        lambda key, n, x: x + n + 0 * key[0],
        None,
        in_axes=(0, None, None),
        static_broadcasted_argnums=1,
    )
    moved = draw(random.split(keys[0], 4), 2, keys[0][1])
    total = jax.pmap(jax.pmap(lambda x: lax.psum(x, ("i", "j")) + lax.psum(x, "j"), "j"), "i")
    return moved.tolist(), total(M[:2, :2]).tolist()


def looped():
    return equation(lambda x: lax.scan(lambda c, x: (c + x, c), 0.0, x), V)


CALLS = {
    "random stream": lambda: random.bits(random.PRNGKey(7), (2,)),
    "small randint": lambda: in_the_old_stream(
        lambda k: [random.randint(k, (3,), 0, 100, t).tolist() for t in ("int8", jnp.uint16)]
    ),
    "poisson": lambda: in_the_old_stream(lambda k: random.poisson(k, np.float32([2, 9, 15, 40]))),
    "rbg under vmap": lambda: in_the_old_stream(
        lambda _: jax.vmap(random.bits)(random.split(random.key(7, impl="rbg"), 2))
    ),
    "mesh axes": axes_are_explicit,
    "callback arrays": lambda: [
        given_to(lambda f: jax.pure_callback(f, V, V)),
        given_to(lambda f: jax.experimental.io_callback(f, V, V)),
        given_to(lambda f: jax.jit(lambda x: jax.debug.callback(f, x))(V)),
    ],
    "rounding integers": lambda: [
        dtype(f(x)) for f in (jnp.floor, jax.jit(jnp.ceil), jnp.trunc) for x in (INTS, V > 1, 1)
    ],
    "polyval": lambda: dtype(jnp.polyval(INTS, INTS)),
    "lists of arrays": lambda: [kind(jnp.meshgrid(V, V)), kind(jnp.broadcast_arrays(V, M))],
    "atleast_nd": lambda: [kind(jnp.atleast_1d(1.0, V)), kind(jnp.atleast_2d(V))],
    "isscalar": lambda: [jnp.isscalar(x) for x in (jnp.array(1), jnp.int32(1), np.array(1), 1)],
    "batched solve": lambda: jnp.linalg.solve(np.stack([M, 2 * M, M]), M).shape,
    "toeplitz": lambda: jax.scipy.linalg.toeplitz(M[:2]).shape,
    "cost_analysis": lambda: kind(jax.jit(jnp.sin).lower(V).compile().cost_analysis()),
    "unique": lambda: jnp.unique(M, axis=0, return_inverse=True)[1].shape,
    "cov": lambda: jnp.cov(M[:1], rowvar=False).shape,
    "var": lambda: str(jnp.var(V, ddof=3)),
    "gamma": lambda: np.isnan(jax.scipy.special.gamma(-1.0)),
    "promote_types": lambda: str(jnp.promote_types("uint32", "int8")),
    "complex to bool": lambda: jnp.astype(np.complex64([1j]), bool),
    "trim_zeros": lambda: jnp.trim_zeros(jnp.array([[0, 0], [0, 1]])).shape,
    "poisson.logpmf": lambda: np.isfinite(jax.scipy.stats.poisson.logpmf(0.5, 2.0)),
    "rankdata": lambda: [
        np.isnan(jax.scipy.stats.rankdata(np.float32([1, np.nan]))).tolist(),
        dtype(jax.scipy.stats.rankdata(INTS, "min")),
    ],
    "passing through": lambda: [
        kind(lax.stop_gradient(1.0)),
        dtype(lax.stop_gradient(np.ones(2))),
        kind(jax.checkpoint(lambda x: x)(1.0)),
    ],
    "lu": lambda: kind(lax.linalg.lu(M)),
    "hypot": lambda: np.isnan(jax.grad(lambda x: jnp.hypot(x, x))(0.0)),
    "empty": lambda: equation(lambda: jnp.empty(3)).primitive.name,
    "pmap": mapped,
    "pmap shards": lambda: jax.pmap(jnp.sin)(M[:1]).addressable_data(0).shape,
    "spec is a tuple": lambda: isinstance(PartitionSpec("x"), tuple),
    "spec equals a tuple": lambda: [PartitionSpec("x", None) == x for x in [("x", None), ("y",)]],
    "spec entries": lambda: kind(PartitionSpec(("x",))[0]),
    "weak shapes": lambda: jax.eval_shape(lambda: 1.0) == jax.ShapeDtypeStruct((), "float32"),
    "accuracy": lambda: first_parameters(lambda x: jnp.tanh(lax.exp(x))),
    "out_dtype": lambda: first_parameters(lambda x: jax.jit(lambda y: y * x)(lax.mul(x, x))),
    "square": lambda: first_parameters(lambda x: jnp.square(lax.square(x))),
    "jit's name": lambda: equation(jax.jit(abs), 1.0).primitive.name,
    "inline": lambda: kind(equation(jax.jit(abs), 1.0).params["inline"]),
    "scan parameters": lambda: "num_carry" in looped().params,
    "constants as inputs": inputs_of_a_closure,
    "closed jaxprs": lambda: depth_of(jax.make_jaxpr(jnp.sin)(1.0)),
}


def result(call):
    try:
        found = call()
    except Exception as error:
        return f"raises {type(error).__name__}"
    return np.asarray(found).tolist() if hasattr(found, "dtype") else found


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # JAX announces some of these changes.
    print(json.dumps({name: result(CALLS[name]) for name in sys.argv[1:] or CALLS}))
