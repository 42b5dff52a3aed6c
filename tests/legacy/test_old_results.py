"""Each recorded change of behaviour: where it begins, and what `run --as` makes of it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import jaxcompat as jc
from jaxcompat._legacy.meanings import RESTORED
from jaxcompat_history.behaviours import CHANGES
from jaxcompat_history.releases import numbers

SCRIPT = Path(__file__).with_name("old_results.py")
OLD = json.loads(SCRIPT.with_suffix(".json").read_text(encoding="utf-8"))
HERE = [key for key in CHANGES if jc.jax_version.release >= numbers(CHANGES[key].since)]


def python(*arguments, **variables):
    env = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(SCRIPT.parents[2]), **variables}
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def plain():
    return json.loads(python(SCRIPT).stdout)


@pytest.fixture(scope="module")
def as_old():
    return python("-m", "jaxcompat_cli", "run", "--as=0.4.25", "--report", SCRIPT, *RESTORED)


@pytest.mark.parametrize("key", CHANGES)
def test_a_change_begins_where_the_history_says(plain, key):
    assert (plain[key] != OLD[key]) == (key in HERE), plain[key]


@pytest.mark.parametrize("key", CHANGES)
def test_a_change_is_undone_or_named(as_old, key):
    undone, _, left = as_old.stderr.partition("These still differ:")
    line = f"  {key} ({CHANGES[key].since}): "
    if key in RESTORED:
        assert json.loads(as_old.stdout)[key] == OLD[key]
    assert (line in undone, line in left) == (
        key in RESTORED and key in HERE,
        key in {*HERE} - RESTORED,
    )


def test_a_release_gets_only_its_own_meanings_and_names_and_the_users_setting_wins():
    code = """if True:
        import jax, jaxcompat.legacy, numpy as np, pytest
        jaxcompat.legacy.enable()
        jaxcompat.legacy.enable(RELEASE)
        jaxcompat.legacy.enable(RELEASE), jaxcompat.legacy.enable()
        assert jax.config.jax_threefry_partitionable
        assert jax.numpy.floor(np.int32(1)).dtype == DTYPE
        assert jax.tree_map(abs, [-1]) == [1]
        with pytest.raises(AttributeError):
            jax.numpy.alltrue
        for wrong in "0.4.32", "99.0.0", "new", 0.5, *OTHER:
            with pytest.raises(ValueError, match="JAX"):
                jaxcompat.legacy.enable(wrong)
    """
    release = min("0.4.38", jax.__version__, key=numbers)
    dtype = "int32" if "rounding integers" in HERE else "float32"
    other = ["0.4.25"] * ("random stream" in HERE)
    names = f"RELEASE, DTYPE, OTHER = {release, dtype, other}\n"
    python("-c", names + code, JAX_THREEFRY_PARTITIONABLE="1")
