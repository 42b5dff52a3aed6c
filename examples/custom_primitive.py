"""A primitive for `x * y + z`, with rules for jit, vmap and both modes of differentiation."""

import jax
import jax.numpy as jnp
from jax.interpreters import ad, mlir  # only for the rule tables and helpers that never moved

from jaxcompat import core, rules

fma_p = core.Primitive("fma")


def fma(x, y, z):
    """`x * y + z`. The primitive itself takes only operands of one shape and dtype."""
    dtype = jnp.result_type(float, x, y, z)
    return fma_p.bind(*jnp.broadcast_arrays(*(jnp.asarray(a, dtype) for a in (x, y, z))))


def evaluate(x, y, z):
    return x * y + z


def abstract_eval(x, y, z):
    return core.ShapedArray(x.shape, x.dtype)


def batch(args, dims):
    size = next(a.shape[d] for a, d in zip(args, dims, strict=True) if d is not rules.not_mapped)
    args = [
        jnp.broadcast_to(a, (size, *a.shape)) if d is rules.not_mapped else rules.moveaxis(a, d, 0)
        for a, d in zip(args, dims, strict=True)
    ]
    return fma_p.bind(*args), 0


def jvp(primals, tangents):
    (x, y, z), (dx, dy, dz) = primals, tangents
    tangent = jnp.zeros_like(z) if isinstance(dz, rules.Zero) else dz
    for change, factor in [(dx, y), (dy, x)]:
        if not isinstance(change, rules.Zero):
            tangent = fma_p.bind(change, factor, tangent)
    return fma_p.bind(x, y, z), tangent


def transpose(cotangent, x, y, z):
    """`jvp` puts tangents only in the places of `x` and `z`, so `y` is a known value."""
    if isinstance(cotangent, rules.Zero):
        return None, None, None
    return cotangent * y, None, cotangent if ad.is_undefined_primal(z) else None


fma_p.def_impl(evaluate)
fma_p.def_abstract_eval(abstract_eval)
rules.register_lowering(fma_p, mlir.lower_fun(evaluate, multiple_results=False))
rules.def_batching(fma_p, batch)
rules.def_shard_local(fma_p)
ad.primitive_jvps[fma_p] = jvp
ad.primitive_transposes[fma_p] = transpose


def main():
    def f(x):
        return fma(x, x, 1.0)

    print("jit: ", jax.jit(f)(3.0))
    print("vmap:", jax.vmap(f)(jnp.arange(3.0)))
    print("jvp: ", jax.jvp(f, (3.0,), (1.0,))[1])
    print("grad:", jax.grad(f)(3.0))


if __name__ == "__main__":
    main()
