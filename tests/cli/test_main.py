import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import jax
import jaxlib.version
import pytest

import jaxcompat
from jaxcompat_cli.main import main
from matrix.releases import RELEASES

ROOT = Path(__file__).parents[2]


def test_info_as_json(capsys):
    assert main(["info", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["jax"] == jax.__version__
    assert facts["jaxlib"] == jaxlib.version.__version__
    assert facts["python"] == platform.python_version()
    assert facts["tested"] == (jax.__version__ in RELEASES)
    assert facts["features"] == jaxcompat.features._asdict()
    assert facts["support"]["typeof"] == ("native" if hasattr(jax, "typeof") else "adapted")


def test_info_on_an_untested_release(capsys, monkeypatch):
    monkeypatch.setattr(jaxcompat, "jax_version", type(jaxcompat.jax_version)("9.0.dev1"))
    assert main(["info"]) == 0
    out = capsys.readouterr().out
    assert "9.0.dev1 (not in the tested matrix" in out
    assert all(f"  {field} " in out for field in jaxcompat.features._fields)


def test_module_runs_and_import_alone_loads_no_scanner(tmp_path):
    (tmp_path / "m.py").write_text("import jax; jax.tree_map")
    program = (
        "import runpy, sys, jaxcompat\n"
        "print([name for name in sys.modules if name.startswith('jaxcompat_cli')])\n"
        "runpy.run_module('jaxcompat', run_name='__main__')"
    )
    command = [sys.executable, "-c", program, "check", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.startswith("[]\n")
    assert "jax.tree_map is missing" in done.stdout


def test_it_works_where_jax_does_not_import(tmp_path):
    (tmp_path / "jax.py").write_text("print('imported'); raise RuntimeError('wrong jaxlib')")
    (tmp_path / "m.py").write_text("import jax; jax.tree_map")

    def run(*arguments):
        command = [sys.executable, "-m", "jaxcompat_cli", *arguments]
        env = {**os.environ, "PYTHONPATH": str(ROOT)}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    usage, check, info = run("--help"), run("check", "m.py"), run("info")
    assert (usage.returncode, check.returncode, info.returncode) == (0, 1, 0)
    assert usage.stderr + check.stderr + info.stderr == ""
    assert "imported" not in usage.stdout + check.stdout
    assert "jax.tree_map is missing" in check.stdout
    assert "does not import here. RuntimeError: wrong jaxlib" in info.stdout


def test_crash_is_not_mistaken_for_findings(capsys, monkeypatch):
    monkeypatch.setattr("jaxcompat_cli.commands.api.run", lambda args: 1 / 0)
    assert main(["api", "jax.jit"]) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments",
    [[], ["api"], ["check", ".", "--fix", "--diff"], ["check", ".", "--diff", "--format=json"]],
)
def test_bad_usage(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "error:" in capsys.readouterr().err
