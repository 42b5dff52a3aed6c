"""Sessions built from matrix/releases.toml. List them with `nox -l`."""

import sys
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))

from matrix import downstream as downstream_session
from matrix import install
from matrix import surface as surface_session

install.expose_pyenv_interpreters()

nox.options.default_venv_backend = "uv"
nox.options.error_on_missing_interpreters = True


@nox.session(default=False)
def surface(session: nox.Session) -> None:
    """Record the names in every release, for `jaxcompat check`."""
    surface_session.run(session)


@nox.session(default=False)
def downstream(session: nox.Session) -> None:
    """Check and mend published packages, then run them."""
    downstream_session.run(session)
