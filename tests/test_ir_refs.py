import jax
import numpy as np
import pytest

from jaxcompat import core, ir


@pytest.mark.skipif(not hasattr(jax, "new_ref"), reason="JAX has references from 0.7.2")
def test_edits_keep_writes_to_references():
    def double(ref):
        ref[...] = 2 * ref[...]

    def fun(x):
        ref = jax.new_ref(x)
        jax.jit(double)(ref)
        return ref[...]

    x = np.arange(3, dtype=np.float32)
    jaxpr = jax.make_jaxpr(fun)(x)
    make, call, *rest = jaxpr.eqns
    call = ir.replace_subjaxprs(call, [ir.dce_jaxpr(ir.view(call).body)[0]])
    again, _ = ir.new_eqns(double, make.outvars)
    edited, _ = ir.dce_jaxpr(ir.replace_eqns(jaxpr, [make, call, *again, *rest]))
    core.check_jaxpr(edited.jaxpr)
    np.testing.assert_array_equal(jax.jit(core.jaxpr_as_fun(edited))(x), [4 * x])
