"""No exported name or signature changes unnoticed. public_api.txt lists them.

`python -m tests.test_public_api` adds the lines that are missing, and erases none. A signature is
pinned on a JAX where the name is our own code, which the oldest is most often.
"""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

from jaxcompat._adapters.probe import is_available

MODULES = ["jaxcompat"] + [
    f"jaxcompat.{m}" for m in ["core", "ir", "legacy", "rules", "sharding", "util"]
]
RETURNED = {"Compiled", "Features", "Jitted", "Lowered", "Staged", "Traced", "TrackedStates"}
PINS = Path(__file__).with_name("public_api.txt")


def is_ours(obj):
    return is_available(obj) and getattr(obj, "__module__", "").startswith("jaxcompat")


def exports():
    """Each public object by its dotted name, with the public members of our classes."""
    for module in map(importlib.import_module, MODULES):
        for name in sorted(module.__all__):
            path, obj = f"{module.__name__}.{name}", getattr(module, name)
            yield path, obj
            if module.__name__ == "jaxcompat" and inspect.isclass(obj) and is_ours(obj):
                members = {
                    k: v for cls in obj.__mro__[::-1] if is_ours(cls) for k, v in vars(cls).items()
                }
                yield from ((f"{path}.{k}", members[k]) for k in sorted(members) if k[0] != "_")


def signature(obj):
    """Parameters without annotations, or "" for what is not a function or class of ours."""
    if not (is_ours(obj) and callable(obj)):
        return ""
    if inspect.isclass(obj) and (issubclass(obj, Exception) or hasattr(obj, "__members__")):
        return ""
    if inspect.isclass(obj) and obj.__name__ in RETURNED:
        return ""  # Users are given these, and make none.
    parameters = [
        p.replace(annotation=p.empty, default=... if is_sentinel(p.default) else p.default)
        for p in inspect.signature(obj).parameters.values()
    ]
    return str(inspect.Signature(parameters))


def is_sentinel(default):
    return " at 0x" in repr(default)


def pins():
    lines = (line.partition("(") for line in PINS.read_text(encoding="utf-8").splitlines())
    return {name: bracket + rest for name, bracket, rest in lines}


def test_names():
    assert sorted(dict(exports())) == sorted(pins())


def test_signatures():
    ours = {name: signature(obj) for name, obj in exports() if is_ours(obj)}
    assert ours == {name: pins().get(name) for name in ours}


@pytest.mark.parametrize("name", MODULES)
def test_nothing_else_looks_public(name):
    module = importlib.import_module(name)
    public = {k for k, v in vars(module).items() if k[0] != "_" and not inspect.ismodule(v)}
    assert public - {"TYPE_CHECKING", "annotations"} <= set(module.__all__)


def test_importing_everything_leaves_jax_alone():
    code = f"""
import importlib, jax
from jax._src import xla_bridge
settings = dict(jax.config.values)
for module in map(importlib.import_module, {MODULES}):
    [getattr(module, name) for name in module.__all__]
assert not xla_bridge._backends, "a backend was started"
assert settings.items() <= jax.config.values.items(), "a setting was changed"
"""
    command = [sys.executable, "-W", "error", "-c", code]
    done = subprocess.run(command, cwd=PINS.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def with_new_pins(pinned):
    """On a new JAX some names are JAX's own, and have no signature of ours to pin."""
    current = {name: pinned.get(name) or signature(obj) for name, obj in exports()}
    return current | {name: text for name, text in pinned.items() if name not in current}


def test_adding_pins_erases_none():
    assert with_new_pins(pins()).items() >= {k: v for k, v in pins().items() if v}.items()
    assert with_new_pins({})["jaxcompat.get_values"] == "(tree)"
    assert with_new_pins({"jaxcompat.gone": "(x)"})["jaxcompat.gone"] == "(x)"


if __name__ == "__main__":
    lines = (f"{name}{text}\n" for name, text in with_new_pins(pins()).items())
    PINS.write_text("".join(lines), encoding="utf-8")
