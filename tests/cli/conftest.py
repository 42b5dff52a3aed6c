import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import jax
import pytest

from jaxcompat_cli.main import main
from jaxcompat_cli.recorded import surface


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command in an empty project."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()

    def run(*arguments):
        return Result(main(arguments), *capsys.readouterr())

    return run


@pytest.fixture
def write(cli):
    def write(content, name="m.py"):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def report(cli):
    return lambda *arguments: json.loads(cli("check", "--format", "json", *arguments).out)


@pytest.fixture
def broken(write, report):
    """What fails outright in some code, as `{name: (first release, last release)}`."""

    def broken(code, *options):
        result = report(str(write(code)), *options)
        assert "skipped" not in result
        hard = [f for f in result["findings"] if f["problem"] != "deprecated"]
        return {f["name"]: (f["releases"][0], f["releases"][-1]) for f in hard}

    return broken


@pytest.fixture(scope="session")
def installed():
    if jax.__version__ not in [release.jax for release in surface.RELEASES]:
        pytest.fail(
            f"The scanner's data lacks JAX {jax.__version__}. Install a release that is in "
            "jaxcompat_history/releases.py, or add this one there and run `nox -s surface`."
        )
    return jax.__version__


@pytest.fixture(scope="session")
def run_for_real():
    """Run programs on the installed JAX, giving for each "ok", "warns" or the error's class.

    This takes a process of its own, because JAX gives each deprecation warning only once.
    """

    def run(programs):
        script = Path(__file__).with_name("run_programs.py")
        done = subprocess.run(
            [sys.executable, script], input=json.dumps(programs), stdout=subprocess.PIPE, text=True
        )
        assert done.returncode == 0
        return json.loads(done.stdout.splitlines()[-1])

    return run
