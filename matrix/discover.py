"""List the JAX releases that the matrix lacks, and fail if there are any."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterable

from packaging.version import Version

from matrix.releases import OLDEST, RELEASES


def missing(published: Iterable[str]) -> list[str]:
    known = set(map(Version, RELEASES))
    wanted = {
        v for v in map(Version, published) if v >= Version(OLDEST.jax) and not v.is_prerelease
    }
    return [str(version) for version in sorted(wanted - known)]


def published() -> list[str]:
    """pip knows which index to ask, and leaves out withdrawn releases."""
    ask = ["index", "versions", "jax", "--json", "--ignore-requires-python"]
    answer = subprocess.check_output([sys.executable, "-m", "pip", *ask], text=True)
    versions: list[str] = json.loads(answer)["versions"]
    return versions


if __name__ == "__main__":
    if new := missing(published()):
        sys.exit(
            f"jaxcompat_history/releases.py lacks JAX {', '.join(new)}. See docs/contributing.md."
        )
    print(f"The matrix has all {len(RELEASES)} releases since {OLDEST.jax}.")
