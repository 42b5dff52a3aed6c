"""Try the JAX that is to come. Run as a module, it checks that the installed one is such a JAX."""

from __future__ import annotations

import importlib.metadata
import os
import sys
from typing import TYPE_CHECKING

from packaging.version import Version

from matrix.releases import NEWEST

if TYPE_CHECKING:
    import nox

# Where JAX's own manual says that its nightly wheels are.
INDEX = "https://us-python.pkg.dev/ml-oss-artifacts-published/jax/simple/"


def arguments(source: str) -> list[str]:
    """For `uv pip install`. The source is an index, or a folder of wheels."""
    where = "--find-links" if os.path.isdir(source) else "--index"
    newest = ["--upgrade-package=jax", "--upgrade-package=jaxlib", "jax", "jaxlib"]
    return ["--prerelease=allow", "--index-strategy=unsafe-best-match", where, source, *newest]


def run(session: nox.Session, test_tools: list[str]) -> None:
    session.install(f"jax=={NEWEST.jax}", "optax", "scikit-learn")
    session.install(*arguments(os.environ.get("JAX_NIGHTLY_SOURCE", INDEX)))
    session.install("--no-deps", "-e", ".")
    session.install(*test_tools)
    session.run("python", "-m", "matrix.nightly")
    # These compare recorded data with the installed JAX, and a pre-release is never recorded.
    unrecorded = "-knot test_against_jax and not can_install_this_jax"
    command = ["python", "-m", "pytest", "-q", "-p", "no:cacheprovider", unrecorded]
    session.run(*command, *session.posargs, env={"JAX_PLATFORMS": "cpu"})


if __name__ == "__main__":
    found = importlib.metadata.version("jax")
    if Version(found) <= Version(NEWEST.jax):
        sys.exit(f"No pre-release was found: the newest JAX on offer is {found}, which is tested.")
    print(f"Trying JAX {found}.")
