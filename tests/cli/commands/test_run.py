"""`jaxcompat run`. It hands the process over to the program, so each test starts one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from jaxcompat_cli.launching.choice import choose

ROOT = Path(__file__).parents[3]
RUN = "-m", "jaxcompat_cli", "run"

SELF_PORTRAIT = """
import sys
print(sys.argv, sys.path, __name__, __file__, __spec__ and __spec__.name, sys.flags)
print(sys.modules["__main__"].__dict__ is globals(), "jax" in sys.modules, input())
sys.exit(3)
"""


def python(*arguments):
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=env, input="typed", capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def run(*arguments, flags=()):
    """As `python`, less the line that names the release."""
    status, out, err = python(*flags, *RUN, *arguments)
    first, _, rest = err.partition("\n")
    assert first.startswith("jaxcompat: running ")
    return status, out, rest


@pytest.mark.parametrize("program", [["app/__main__.py"], ["-m", "app"], ["--", "app"]])
def test_the_program_sees_what_python_would_show_it(write, program):
    write(SELF_PORTRAIT, "app/__main__.py")
    arguments = *program, "--report", "-m", "--", "a b", "-h"
    expected = python("-O", *arguments)
    assert expected[0] == 3
    assert run(*arguments, flags=["-O"]) == expected


@pytest.mark.parametrize("code", ["def f():\n    1 / 0\nf()", "def f(:"])
def test_a_failure_reads_as_pythons_own(write, code):
    expected = python(write(code))
    assert expected[0] == 1
    assert run("m.py") == expected


def test_old_code_runs_with_the_settings_that_it_made_and_is_reported(write):
    write("import jax\nproduct = jax.numpy.alltrue\nfrom jax.config import config", "paper.py")
    write(
        """
        import os
        os.environ["JAX_ENABLE_X64"] = "1"
        import jaxcompat, paper
        print(paper.config.jax_enable_x64)
        """
    )
    status, out, err = python(*RUN, "--report", "m.py")
    assert (status, out) == (0, "True\n")
    assert [line.split() for line in err.splitlines()[2:5]] == [
        ["paper"],
        ["jax.config.config", f"{Path('paper.py').resolve()}:3"],
        ["jax.numpy.alltrue", f"{Path('paper.py').resolve()}:2"],
    ]


def test_a_missing_program_is_named(cli):
    assert python(*RUN, "absent.py") == (
        2,
        "",
        "jaxcompat: cannot open 'absent.py': No such file or directory\n",
    )
    with pytest.raises(SystemExit, match="2"):
        cli("run", "-m")


def test_children_get_the_same_jax_and_their_own_sitecustomize(write, monkeypatch):
    write("import builtins; builtins.MARK = 'mine'", "own/sitecustomize.py")
    write(
        """
        import multiprocessing, subprocess, sys
        def work():
            from jax.config import config
            return MARK, config.jax_threefry_partitionable
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply_async(work).get(100))
        """
    )
    command = [sys.executable, *RUN, "--report", "m.py"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(["own", str(ROOT)])}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout == "('mine', False)\n", done.stderr
    assert "jax.config.config" in done.stderr.partition("restored these")[2]


OLD = "import jax\njax.tree_map(abs, [1])"
LOCK = '[[package]]\nname = "jax"\nversion = "{}"'
PACKAGE = "site-packages/lib-1.dist-info/METADATA"


@pytest.mark.parametrize(
    ("files", "release", "reason"),
    [
        ({}, "0.12.2", "nothing points"),
        ({"requirements.txt": "jax>=0.4.25"}, "0.12.2", "nothing points"),
        ({"requirements.txt": "jax==0.4.30", "m.py": OLD}, "0.4.30", "requirements.txt asks"),
        ({"requirements.txt": "jax<0.6"}, "0.5.3", "jax<0.6"),
        ({"requirements.txt": "jax==0.3.25"}, "0.4.24", "jax==0.3.25"),
        ({"requirements.txt": "jax<0.6", "uv.lock": LOCK.format("0.4.38")}, "0.4.38", "uv.lock"),
        ({"poetry.lock": LOCK.format("0.12.2"), "m.py": OLD}, "0.4.25", "uses jax.tree_map"),
        ({"environment.yml": "dependencies:\n  - jax=0.4.28=py_0"}, "0.4.28", "environment.yml"),
        ({"setup.py": "setup(install_requires=['jax==0.5.1'])"}, "0.5.1", "setup.py"),
        ({"m.py": '# /// script\n# dependencies = ["jax==0.6.2"]\n# ///'}, "0.6.2", "m.py"),
        ({"m.py": "from a import b", "a/b.py": "from . import c", "a/c.py": OLD}, "0.4.25", "uses"),
        ({"unused.py": OLD}, "0.12.2", "nothing points"),
        ({"m.py": "from jax.random import KeyArray"}, "0.4.24", "KeyArray"),
        ({"m.py": "import jax\nif hasattr(jax, 'tree_map'): jax.tree_map"}, "0.12.2", "nothing"),
        ({"m.py": f"{OLD}\njax.P"}, "0.12.2", "nothing points"),
        ({PACKAGE: "Requires-Dist: jax", "site-packages/lib.py": OLD}, "0.4.25", "lib uses"),
        ({PACKAGE: "Requires-Dist: jax<0.7", "site-packages/lib.py": ""}, "0.6.2", "lib requires"),
    ],
)
def test_which_release_a_program_was_written_for(write, monkeypatch, files, release, reason):
    for name, text in {"m.py": "import jax, lib", **files}.items():
        write(text, name)
    monkeypatch.syspath_prepend(Path("site-packages").resolve())
    chosen = choose("m.py", False, "0.12.2")
    assert (chosen.release, reason in chosen.reason) == (release, True), chosen


@pytest.mark.parametrize(("release", "cause"), [("99.0.0", "later than"), ("old", "not a JAX")])
def test_a_release_that_cannot_be_imitated(write, cli, release, cause):
    status, _, err = cli("run", "--as", release, str(write("")))
    assert (status, cause in err) == (2, True)
