"""A jaxpr pass that turns `log(1 + x)` into the more accurate `log1p(x)`, at any depth."""

import jax
import jax.numpy as jnp

from jaxcompat import core, ir


def one_plus(eqn):
    """`x`, if the equation is `1 + x` or `x + 1`."""
    if eqn is not None and ir.kind(eqn) == "add":
        for one, x in [eqn.invars, reversed(eqn.invars)]:
            if isinstance(one, core.Literal) and ir.literal_value(one).tolist() == 1:
                return x
    return None


def use_log1p(jaxpr):
    """A closed jaxpr like this one, with the same inputs and outputs."""
    eqns, defined_by = [], {}
    for eqn in jaxpr.jaxpr.eqns:
        defined_by.update(dict.fromkeys(eqn.outvars, eqn))
        if ir.kind(eqn) == "log" and isinstance(eqn.invars[0], core.Var):
            x = one_plus(defined_by.get(eqn.invars[0]))
            if x is not None:
                eqns += ir.new_eqns(jax.lax.log1p, [x], eqn.outvars)[0]
                continue
        eqns.append(ir.replace_subjaxprs(eqn, map(use_log1p, ir.subjaxprs(eqn))))
    # The additions are dead now, unless something else reads them.
    return ir.dce_jaxpr(ir.replace_eqns(jaxpr, eqns), instantiate=True)[0]


def with_log1p(fun):
    """`fun`, rewritten. The result works under jit, vmap and grad."""

    def rewritten(*args):
        jaxpr, shapes = jax.make_jaxpr(fun, return_shape=True)(*args)
        outs = core.jaxpr_as_fun(use_log1p(jaxpr))(*jax.tree.leaves(args))
        return jax.tree.unflatten(jax.tree.structure(shapes), outs)

    return rewritten


@jax.jit
def log_growth(rates):
    return jax.lax.scan(lambda total, rate: (total + jnp.log(1 + rate), None), 0.0, rates)[0]


def main():
    rates = jnp.full(100, 1e-9)
    jaxpr = jax.make_jaxpr(log_growth)(rates)
    print("before:", [ir.kind(eqn) for eqn in ir.walk(jaxpr)])
    print("after: ", [ir.kind(eqn) for eqn in ir.walk(use_log1p(jaxpr))])
    print(f"log growth: {log_growth(rates):.1e} before, {with_log1p(log_growth)(rates):.1e} after")


if __name__ == "__main__":
    main()
