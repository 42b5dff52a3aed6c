"""Find a GPU, and the CUDA build of each release."""

from __future__ import annotations

import re
import subprocess
from typing import TYPE_CHECKING

from matrix import install
from matrix.releases import Release

if TYPE_CHECKING:
    import nox

# Every release declares it, and drivers for later CUDA versions run it too.
EXTRA = "cuda12"


def is_present() -> bool:
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return "GPU" in listed.stdout


def plugin_in(resolved: str) -> str | None:
    """An unknown extra only warns, and resolves to a set that runs on the CPU."""
    found = re.search(r"^jax-cuda\d+-plugin==\S+", resolved, re.MULTILINE)
    return found[0] if found else None


def resolve(session: nox.Session, release: Release) -> str | None:
    """The CUDA plugin that `gpu(<release>)` would install on x86-64 Linux."""
    *options, requirement = install.dated(release, extra=EXTRA)
    wanted = session.cache_dir / "gpu-requirement.in"
    wanted.write_text(requirement, encoding="utf-8")
    target = ["--python-version", release.python, "--python-platform", "x86_64-manylinux_2_28"]
    command = ["uv", "pip", "compile", "-q", "--no-header", str(wanted), *target, *options]
    output = session.cache_dir / "gpu-requirement.txt"
    output.unlink(missing_ok=True)
    session.run(*command, "-o", str(output), external=True, log=False)
    return plugin_in(output.read_text(encoding="utf-8"))
