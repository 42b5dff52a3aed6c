"""`--fix` on arguments, and on names that went before the oldest release."""

import pytest

ALL, RECENT = ">=0.4.25", ">=0.6"
HEAD = "import jax\nimport jax.numpy as jnp\n"


@pytest.mark.parametrize(
    ("spec", "before", "after"),
    [
        (RECENT, "jnp.clip(x, a_max=g(), a_min=f())", "jnp.clip(x, max=g(), min=f())"),
        (RECENT, "partial(jnp.clip, a_min=0)", "partial(jnp.clip, min=0)"),
        (RECENT, "jnp.clip(a=x, a_min=0)", "jnp.clip(x, 0)"),
        (ALL, "jnp.clip(x, a_min=0, a_max=1)", "jnp.clip(x, 0, 1)"),
        (ALL, "jnp.clip(x, a_max = (f()),)", "jnp.clip(x, None, (f()),)"),
        (ALL, "jnp.clip(x, a_max=hi, a_min=-hi)", "jnp.clip(x, -hi, hi)"),
        (ALL, "jnp.clip(x, min=jnp.clip(y, a_min=2))", "jnp.clip(x, jnp.clip(y, 2))"),
        (ALL, "jnp.reshape(x, newshape=s)", "jnp.reshape(x, s)"),
        (ALL, "jnp.quantile(x, q, interpolation='lower')", "jnp.quantile(x, q, method='lower')"),
        (ALL, "jax.jit(f, a, (b))", "jax.jit(f, in_shardings=a, out_shardings=(b))"),
        (ALL, "jnp.product(x), jax.tree_multimap", "jnp.prod(x), jax.tree_util.tree_map"),
    ],
)
def test_rewrite(write, cli, spec, before, after):
    path = write(f"{HEAD}jax.grad, jnp.sin\n{before}\n")
    assert cli("check", "--fix", "--jax", spec).status == 0
    assert path.read_text() == f"{HEAD}jax.grad, jnp.sin\n{after}\n"


@pytest.mark.parametrize(
    "code",
    [
        "jnp.clip(x, a_max=g(), a_min=f())",  # They would be evaluated in another order.
        "jnp.clip(x, a_max=a,  # upper\n a_min=b)",
        "jnp.clip(*xs, a_min=0)",
        "jnp.clip(x, a_min=0, **rest)",
        "jnp.clip(x, a_min=0, min=1)",
        "partial(jnp.clip, a_min=0)",
        "if c: import numpy as jnp\njnp.clip(x, a_min=0)",
        "jax.pure_callback(f, s, x, vectorized=True)",
        "jnp.argsort(x, -1, 'stable')",  # By keyword it is refused too.
    ],
)
def test_left_alone(write, cli, code):
    path = write(HEAD + code)
    assert cli("check", "--fix").status == 1
    assert path.read_text() == HEAD + code


def test_the_old_import_of_config(write, cli):
    path = write("from jax.config import config\nconfig.update('jax_enable_x64', True)\n")
    assert "Use jax.config." in cli("check").out
    assert "missing    0.4.25 to" in cli("api", "jax.config.config").out
    assert cli("check", "--fix").status == 0
    assert path.read_text() == "from jax import config\nconfig.update('jax_enable_x64', True)\n"


def test_api_does_not_say_to_keep_what_cannot_be_called(cli):
    out = cli("api", "jax.Array.device").out
    assert "Calling it raises in 0.4.27 to" in out
    assert "`x.devices()`" in out
    assert "keep" not in out
