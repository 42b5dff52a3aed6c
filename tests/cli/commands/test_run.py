"""`jaxcompat run`. It hands the process over to the program, so each test starts one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("program", [["app/__main__.py"], ["-m", "app"], ["--", "app"]])
def test_the_program_sees_what_python_would_show_it(write, program):
    write(SELF_PORTRAIT, "app/__main__.py")
    arguments = *program, "--report", "-m", "--", "a b", "-h"
    expected = python("-O", *arguments)
    assert expected[0] == 3
    assert python("-O", *RUN, *arguments) == expected


@pytest.mark.parametrize("code", ["def f():\n    1 / 0\nf()", "def f(:"])
def test_a_failure_reads_as_pythons_own(write, code):
    expected = python(write(code))
    assert expected[0] == 1
    assert python(*RUN, "m.py") == expected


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
    assert [line.split() for line in err.splitlines()[-3:]] == [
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
