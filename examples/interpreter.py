"""A jaxpr interpreter that finds the first operation to make a NaN, however deep it is nested.

It runs loops and branches in Python, so it sees every value, even those that a later `where` hides.
"""

import jax
import jax.numpy as jnp

from jaxcompat import core, ir


def interpret(jaxpr, args, observe, path=()):
    """Run a closed jaxpr, and call `observe(path, outputs)` after each first-order equation."""
    env = dict(zip(jaxpr.jaxpr.constvars, jaxpr.consts, strict=True))
    env.update(zip(jaxpr.jaxpr.invars, args, strict=True))

    def read(atom):
        return atom.val if isinstance(atom, core.Literal) else env[atom]

    for eqn in jaxpr.jaxpr.eqns:
        outs = apply(eqn, [read(atom) for atom in eqn.invars], observe, (*path, ir.kind(eqn)))
        env.update(zip(eqn.outvars, outs, strict=True))
    return [read(atom) for atom in jaxpr.jaxpr.outvars]


def apply(eqn, args, observe, path):
    view = ir.view(eqn, args)

    def run(body, *operands):
        return interpret(body, operands, observe, path)

    if view is None:
        outs = ir.bind(eqn, *args)
        observe(path, outs)
        return outs
    if ir.kind(eqn) == "scan":
        return scan(view, run)
    if ir.kind(eqn) == "while":
        return while_loop(view, run)
    if ir.kind(eqn) == "cond":
        return run(view.branches[int(view.which)], *view.operands)
    return run(view.body, *view.operands)  # jit, checkpoint, custom_jvp or custom_vjp


def scan(view, run):
    carry, n = view.carry, len(view.carry)
    ys = [jnp.zeros((view.length, *y.shape), y.dtype) for y in view.body.out_avals[n:]]
    for i in reversed(range(view.length)) if view.reverse else range(view.length):
        outs = run(view.body, *view.consts, *carry, *(x[i] for x in view.xs))
        carry = outs[:n]
        ys = [stack.at[i].set(y) for stack, y in zip(ys, outs[n:], strict=True)]
    return carry + ys


def while_loop(view, run):
    carry = view.carry
    # Under vmap the condition has an answer for each lane, and a finished lane keeps its carry.
    while jnp.any(going := run(view.cond, *view.cond_consts, *carry)[0]):
        stepped = run(view.body, *view.body_consts, *carry)
        carry = [
            jnp.where(jnp.expand_dims(going, range(jnp.ndim(going), jnp.ndim(new))), new, old)
            for new, old in zip(stepped, carry, strict=True)
        ]
    return carry


def first_nan(fun, *args):
    """The result of `fun(*args)`, and the path to the first equation that gave a NaN, or None."""
    jaxpr, shapes = jax.make_jaxpr(fun, return_shape=True)(*args)
    culprits = []

    def observe(path, outs):
        floats = (x for x in outs if jnp.issubdtype(core.typeof(x).dtype, jnp.floating))
        if any(jnp.isnan(x).any() for x in floats):
            culprits.append(path)

    outs = interpret(jaxpr, jax.tree.leaves(args), observe)
    return jax.tree.unflatten(jax.tree.structure(shapes), outs), next(iter(culprits), None)


@jax.custom_jvp
def root(x):
    return jnp.sqrt(x)


root.defjvps(lambda tangent, y, x: tangent / (2 * y))


@jax.jit
def model(xs):
    def step(total, x):
        halved = jax.lax.while_loop(lambda y: y > 4, lambda y: y / 2, x)
        term = jax.lax.cond(halved < 2, root, jnp.negative, halved)
        return total + jnp.nan_to_num(term), None

    return jax.lax.scan(step, 0.0, xs)[0]


def main():
    for xs in [[1.0, 12.0], [1.0, -1.0, 12.0]]:
        total, culprit = first_nan(model, jnp.array(xs))
        print(f"model({xs}) = {total}; first NaN: {' > '.join(culprit or ['none'])}")


if __name__ == "__main__":
    main()
