"""The package, built and installed as a user would, and run outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_docs import code_of

pytestmark = pytest.mark.installs

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_outside_the_checkout(source, tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    if source == "wheel":
        run("uv", "build", "-q", "-o", tmp_path, ROOT)  # By way of the source distribution.
        url = next(tmp_path.glob("*.whl")).as_uri()
    else:
        url = f"git+{ROOT.as_uri()}"
    python, script = tmp_path / "env/bin/python", tmp_path / "env/bin/jaxcompat"
    run("uv", "venv", "-q", "-p", sys.executable, "env")
    run("uv", "pip", "install", "-q", "-p", python, f"jaxcompat[examples] @ {url}")
    shutil.copy(ROOT / "examples/digits.py", tmp_path)

    accuracy = run(python, "-W", "error", "digits.py").rpartition(" ")[2]
    assert float(accuracy.rstrip("%\n")) > 95
    run(python, "-W", "error", "-c", code_of("tutorial.md"))  # It checks its own results.
    package = Path(run(python, "-c", "import jaxcompat; print(jaxcompat.__path__[0])").strip())
    assert package.is_relative_to(tmp_path)
    assert (package / "py.typed").exists()
    assert json.loads(run(script, "info", "--json"))
    assert "0.4.36" in run(python, "-m", "jaxcompat", "api", "jax.core.extend_axis_env")
    (tmp_path / "old.py").write_text("import jax\nprint(jax.tree_map(abs, [-1]))\n")
    assert run(script, "run", "old.py") == "[1]\n"

    run("uv", "pip", "uninstall", "-q", "-p", python, "jax", "jaxlib")
    run(script, "check", "--fix", "old.py")
    assert "jax.tree_util.tree_map" in (tmp_path / "old.py").read_text()
