"""Find a GPU, and the CUDA build of each release."""

from __future__ import annotations

import re
import subprocess
from typing import TYPE_CHECKING

from packaging.version import Version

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


# An older ptxas is reported to miscompile clamping on an H100. It came out before this day.
PTXAS, PTXAS_DATE = Version("12.6.85"), "2024-11-30"
_NVCC = "nvidia-cuda-nvcc-cu12"
# The extra of this release asks for the jaxlib before it, and lets the plugin run ahead.
_PINS = {"0.4.35": ["jax-cuda12-plugin==0.4.34"]}


def more_arguments(release: Release) -> list[str]:
    """What a GPU's environment needs, beside `install.dated`."""
    is_early = release.resolve_date < PTXAS_DATE
    newer_ptxas = [f"--exclude-newer-package={_NVCC}={PTXAS_DATE}"] if is_early else []
    return [*newer_ptxas, *_PINS.get(release.jax, ())]


def fault_in(resolved: str) -> str | None:
    """Why this list of pins would not do on a GPU. An unknown extra only warns."""
    pins = dict(re.findall(r"^([\w-]+)==([^\s+]+)", resolved, re.MULTILINE))
    plugin = pins.get(f"jax-{EXTRA}-plugin")
    if plugin is None:
        return "it brings no CUDA plugin"
    if plugin != pins["jaxlib"]:
        return f"its CUDA plugin is {plugin}, beside jaxlib {pins['jaxlib']}"
    if Version(pins.get(_NVCC, "0")) < PTXAS:
        return f"its ptxas is older than {PTXAS}"
    return None


def resolve(session: nox.Session, release: Release) -> str:
    """The pins that `gpu(<release>)` would install on x86-64 Linux."""
    arguments = install.dated(release, *more_arguments(release), extra=EXTRA)
    requirements = [argument for argument in arguments if "==" in argument]
    options = [argument for argument in arguments if argument not in requirements]
    wanted = session.cache_dir / "gpu-requirement.in"
    wanted.write_text("\n".join(requirements), encoding="utf-8")
    target = ["--python-version", release.python, "--python-platform", "x86_64-manylinux_2_28"]
    command = ["uv", "pip", "compile", "-q", "--no-header", str(wanted), *target, *options]
    output = session.cache_dir / "gpu-requirement.txt"
    output.unlink(missing_ok=True)
    session.run(*command, "-o", str(output), external=True, log=False)
    return output.read_text(encoding="utf-8")
