"""Which Python functions a jaxpr still holds."""

import jax
import jax.numpy as jnp

from jaxcompat._adapters.ir.python_in_jaxprs import python_in


def held_by(fun):
    rules, callbacks = python_in(jax.make_jaxpr(jax.jit(fun))(1.0))
    return bool(rules), bool(callbacks)


def test_only_rules_and_callbacks_are_python():
    assert held_by(jnp.sin) == (False, False)
    assert held_by(jax.nn.relu) == (True, False)
    assert held_by(lambda x: jax.debug.callback(print, x)) == (False, True)
