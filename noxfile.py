"""Sessions built from matrix/releases.toml. List them with `nox -l`."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from matrix import install

install.expose_pyenv_interpreters()

nox.options.default_venv_backend = "uv"
nox.options.error_on_missing_interpreters = True
