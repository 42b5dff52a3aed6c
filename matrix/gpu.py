"""Find a GPU, and see without one what each release's CUDA build would install."""

from __future__ import annotations

import subprocess
from typing import TYPE_CHECKING

from jaxcompat_cli.environments import recipes
from jaxcompat_history.releases import COMMON_PYTHON, Release

if TYPE_CHECKING:
    import nox


def is_present() -> bool:
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return "GPU" in listed.stdout


def resolve(session: nox.Session, release: Release) -> str:
    """The pins that `gpu(<release>)` would install on x86-64 Linux."""
    arguments = recipes.dated(release, extra=recipes.CUDA)
    options = [argument for argument in arguments if argument.startswith("--")]
    wanted = session.cache_dir / "gpu-requirement.in"
    wanted.write_text("\n".join(x for x in arguments if x not in options), encoding="utf-8")
    target = ["--python-version", COMMON_PYTHON, "--python-platform", "x86_64-manylinux_2_28"]
    command = ["uv", "pip", "compile", "-q", "--no-header", str(wanted), *target, *options]
    output = session.cache_dir / "gpu-requirement.txt"
    output.unlink(missing_ok=True)
    session.run(*command, "-o", str(output), external=True, log=False)
    return output.read_text(encoding="utf-8")
