"""mypy and pyright accept the users' files in tests/typing, and refuse their marked lines."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.installs

ROOT = Path(__file__).parents[1]
FILES = sorted(map(str, (ROOT / "tests" / "typing").glob("*.py")))


def run(*command):
    assert FILES
    command = [sys.executable, "-m", *command, *FILES]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_mypy():
    run("mypy", "--strict", "--follow-imports=silent")  # Strict: an unused ignore is an error.


def test_pyright(tmp_path):
    settings = {
        "reportUnnecessaryTypeIgnoreComment": "error",
        "enableTypeIgnoreComments": False,
        "extraPaths": [str(ROOT)],
    }
    (tmp_path / "pyrightconfig.json").write_text(json.dumps(settings), encoding="utf-8")
    run("pyright", "--project", str(tmp_path), "--pythonpath", sys.executable)
