import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxcompat import core, rules
from jaxcompat._adapters.support import feature_support
from jaxcompat._errors import InvalidValueError
from tests.adapters.programs import W, X, close, trace

pytestmark = pytest.mark.usefixtures("on_cpu")

TWO = np.float32(2)


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    """The name of a handler, compiled against this jaxlib's headers, that scales an array."""
    if feature_support()["ffi_call"] != "missing":
        own = shutil.which(os.environ.get("CXX", "c++"))
        compiler = [own] if own else [sys.executable, "-m", "ziglang", "c++"]  # from the test extra
        library = tmp_path_factory.mktemp("ffi") / "scale.so"
        flags = ["-std=c++17", "-shared", "-fPIC", "-w", "-I", rules.include_dir()]
        source = Path(__file__).with_name("scale.cc")
        subprocess.run([*compiler, *flags, source, "-o", library], check=True)
        rules.register_ffi_target("test_scale", rules.pycapsule(ctypes.CDLL(str(library)).scale))
    return "test_scale"


def test_a_call_and_its_results(has, target):
    if not has("ffi_call", lambda: rules.ffi_call(target, X), rules.register_ffi_target):
        return
    close(rules.ffi_call(target, X)(X, factor=TWO), 2 * X)
    for container in [list, tuple]:
        outs = jax.jit(lambda x, c=container: rules.ffi_call(target, c([x]))(x, factor=TWO))(W)
        assert type(outs) is container
        close(outs[0], 2 * W)
    with pytest.raises(InvalidValueError, match="vmap_method must be"):
        rules.ffi_call(target, X, vmap_method="loop")


@pytest.mark.parametrize(
    "method",
    ["sequential", "sequential_unrolled", "expand_dims", "broadcast_all", "legacy_vectorized"],
)
def test_vmap(has, target, method):
    xs = np.stack([X, W], axis=1)
    fun = lambda m: jax.vmap(lambda x: rules.ffi_call(target, x, vmap_method=m)(x, factor=TWO), 1)
    if has("ffi_call", lambda: fun(method)(xs)):
        close(fun(method)(xs), 2 * xs.T)
        with pytest.raises(NotImplementedError, match="vmap_method"):
            fun(None)(xs)


def test_options_are_honoured_or_refused(has, target):
    xs = np.stack([X, W])

    def transposing():
        shape = jax.ShapeDtypeStruct((3, 2), np.float32)
        return rules.ffi_call(target, shape, input_layouts=[(1, 0)])(xs, factor=TWO)

    if has("ffi_call layouts and aliases", transposing):
        close(transposing(), 2 * xs.T)
        effectful = rules.ffi_call(target, X, has_side_effect=True)
        assert trace(lambda x: effectful(x, factor=TWO)).effects


def test_ffi_lowering(has, target):
    if not has("ffi_lowering", rules.ffi_lowering, rules.include_dir, rules.pycapsule):
        return
    primitive = core.Primitive("scale")
    primitive.def_abstract_eval(lambda x, factor: x)
    rules.register_lowering(primitive, rules.ffi_lowering(target))
    lowered = jax.jit(lambda x: primitive.bind(x, factor=TWO)).lower(X)
    assert f"@{target}" in lowered.as_text()
    assert Path(rules.include_dir(), "xla/ffi/api/ffi.h").exists()
    if has("ffi_call"):
        close(lowered.compile()(X), 2 * X)
