"""`jaxcompat test`, `run --jax` and the nox helpers, on real releases."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.installs

SETUP = """from setuptools import setup
setup(name="toy", version="1", package_dir={"": "src"}, py_modules=["toy"],
      install_requires=["jax>=0.6", "jaxcompat"], extras_require={"more": ["six"]},
      entry_points={"console_scripts": ["toy=toy:main"]})
"""
TOY = """import jax, jaxcompat, six
def main(): print(jax.__version__)
def double(tree): return jax.tree_map(lambda x: 2 * x, tree)
"""
TESTS = """import subprocess, jax, toy
def test_double(): assert toy.double([1]) == [2]
def test_script(): assert subprocess.check_output("toy", text=True).strip() == jax.__version__
"""


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    variables = os.environ | {"JAXCOMPAT_CACHE": str(tmp_path_factory.mktemp("cache"))}

    def run(folder, *arguments, module="jaxcompat_cli"):
        line = [sys.executable, "-m", module, *arguments]
        return subprocess.run(line, cwd=folder, env=variables, capture_output=True, text=True)

    return run


def make(folder, **files):
    (folder / "pytest.ini").touch()  # Under nox, pytest would find our own settings above it.
    for name, text in files.items():
        (path := folder / f"{name.replace('__', '/')}.py").parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).rglob("*")}


def test_a_project_is_tested_outside_its_range_and_is_left_as_it_was(command, tmp_path):
    make(tmp_path, setup=SETUP, src__toy=TOY, test_toy=TESTS)
    before = listing(tmp_path)
    options = "test", "--jax", ">=0.5.3,<=0.6.0", "--extra", "more", "--format", "json"
    rows = json.loads(command(tmp_path, *options, "-j2").stdout)["releases"]
    assert [(x["status"], x["failed"], x["passed"]) for x in rows] == [
        ("passed", [], 2),
        ("failed", ["test_toy.py::test_double"], 1),
    ]
    assert listing(tmp_path) == before
    make(tmp_path, src__toy=TOY.replace("tree_map", "tree.map"))
    assert command(tmp_path, *options).returncode == 0
    assert command(tmp_path, "cache").stdout.count("environments/") == 2


def test_a_release_that_a_dependency_refuses_is_not_installed(command, tmp_path):
    done = command(tmp_path, "test", "--jax=0.4.25", "--with=equinox==0.13.0", "--format=json")
    (row,) = json.loads(done.stdout)["releases"]
    assert (done.returncode, row["status"]) == (2, "not installed")
    assert "equinox" in row["reason"]


def test_a_script_runs_on_the_real_release_with_the_numpy_of_its_day(command, tmp_path):
    head = '# /// script\n# dependencies = ["jax>=0.9", "six"]\n# ///\n'
    body = "import jax, numpy, six, sys; print(jax.__version__, numpy.__version__, sys.argv[1:])"
    make(tmp_path, old=head + body + "; sys.exit(7)")
    done = command(tmp_path, "run", "--jax", "0.4.25", "old.py", "--epochs", "3")
    assert (done.returncode, done.stdout) == (7, "0.4.25 1.26.4 ['--epochs', '3']\n")


def test_the_manuals_noxfile(command, tmp_path):
    manual = (Path(__file__).parents[1] / "docs" / "testing.md").read_text(encoding="utf-8")
    noxfile = manual.partition("```py\n")[2].partition("```")[0]
    test = "import jax\ndef test_release(): assert jax.__version__ == '0.5.3'"
    make(tmp_path, noxfile=noxfile, test_it=test)
    project = "[project]\nname = 'toy'\nversion = '1'\ndependencies = ['jax==0.5.3']\n"
    (tmp_path / "pyproject.toml").write_text(project, encoding="utf-8")
    done = command(tmp_path, "-s", "tests(0.5.3)", "-db", "uv", module="nox")
    assert "1 passed" in done.stdout, done.stderr
