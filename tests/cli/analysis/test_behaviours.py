"""Notes on changes of behaviour, and modules that are reached without an import."""

import subprocess
import sys

import pytest

from jaxcompat_cli.analysis import loading
from jaxcompat_cli.recorded import surface


@pytest.mark.parametrize(
    ("code", "since"),
    [
        ("jax.make_mesh((2,), ('i',))", ["0.9.0"]),
        ("jax.make_mesh((2,), ('i',), axis_types=types)", []),
        ("jax.make_mesh((2,), ('i',))  # jaxcompat: ignore", []),
        ("from jax import random", ["0.5.0"]),
        ("jax.random.key(0); jax.config.update('jax_threefry_partitionable', True)", []),
        ("jax.lax.scan(f, x, xs)", []),
        ("eqn.params['num_carry']", ["0.11.0"]),
        ("jax.interpreters.partial_eval.trace_to_jaxpr_dynamic", ["0.11.1"]),
    ],
)
def test_a_change_is_noted_where_the_code_uses_what_changed(write, report, code, since):
    write(f"import jax\n{code}")
    notes = report("--jax", ">=0.4.36").get("notes", [])
    assert [(note["since"], note["line"]) for note in notes] == [(x, 2) for x in since]
    assert "notes" not in report("--jax", ">=0.12")


def test_a_change_is_said_once_and_fails_a_run_only_on_request(write, cli):
    for name in "a.py", "b.py":
        write("import jax\njax.random.key(0)", name)
    status, out, _ = cli("check")
    assert (status, out.count("threefry"), "1 more file" in out) == (0, 1, True)
    assert cli("check", "--strict").status == 1


@pytest.mark.parametrize(
    ("files", "is_found"),
    [
        ({}, True),
        ({"p/m.py": "import jax\ndef f(): jax.extend.core.Var\nfrom jax import extend"}, False),
        ({"p/m.py": "import jax\ntry: jax.extend.core.Var\nexcept AttributeError: pass"}, False),
        ({"p/__init__.py": "import jax.extend.core"}, False),
    ],
)
def test_a_module_that_nothing_imports(write, cli, files, is_found):
    for name, text in {"p/m.py": "import jax\njax.extend.core.Var\n", **files}.items():
        path = write(text, name)
    assert ("Add `import jax.extend`" in cli("check", "--jax=>=0.5").out) == is_found
    assert cli("check", "--jax=>=0.5", "--fix").status == 0
    assert ("import jax.extend\n" in path.read_text()) == is_found


def test_the_installed_jax_loads_just_the_modules_that_are_recorded(installed):
    here = surface.admitted(f"=={installed}")
    paths = [x for x in surface.paths("modules") if x.rpartition(".")[0] in loading._LOAD_NOTHING]
    present = [x for x in paths if not surface.module(x).missing & here]
    code = f"""if True:
        import jax, sys
        for path in {present}:
            package, _, name = path.rpartition(".")
            if package not in sys.modules or not hasattr(sys.modules[package], name):
                print(path)
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == [x for x in present if loading.unloaded(surface.lookup(x)) & here]
