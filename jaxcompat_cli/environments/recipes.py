"""What to install for one JAX release.

Under today's NumPy an old JAX imports, and then fails or crashes in `jit`. So JAX and all that it
needs are resolved as they stood on its day. A project's other dependencies are not, because they
may be younger than that.
"""

from __future__ import annotations

import re

from packaging.version import Version

from jaxcompat_history.releases import Release, numbers

DATED = "numpy", "scipy", "ml-dtypes"

CUDA = "cuda12"
"""Every release declares this extra, and drivers for later CUDA versions run it too."""

# An older ptxas is reported to miscompile clamping on an H100. It came out before this day.
PTXAS, _PTXAS_DATE = Version("12.6.85"), "2024-11-30"
_NVCC = "nvidia-cuda-nvcc-cu12"
# The extra of this release asks for the jaxlib before it, and lets the plugin run ahead.
_CUDA_PINS = {"0.4.35": ["jax-cuda12-plugin==0.4.34"]}


def dated(release: Release, *also: str, extra: str = "cpu") -> list[str]:
    """Arguments for `uv pip install`: this JAX, and `also`, as they resolved on its day."""
    arguments = [f"--exclude-newer={release.resolve_date}", f"jax[{extra}]=={release.jax}", *also]
    if extra == CUDA:
        arguments += _CUDA_PINS.get(release.jax, ())
        if release.resolve_date < _PTXAS_DATE:
            arguments.append(f"--exclude-newer-package={_NVCC}={_PTXAS_DATE}")
    return arguments


def of_the_day(package: str, release: Release) -> tuple[int, ...]:
    """The newest minor version that one of `DATED` had when this JAX came out."""
    return numbers(getattr(release, package.replace("-", "_")))


def bounds(release: Release) -> dict[str, str]:
    """For each of `DATED`, the requirement that keeps it from being too new for this JAX."""
    versions = {name: of_the_day(name, release) for name in DATED}
    return {name: f"{name}<{major}.{minor + 1}" for name, (major, minor) in versions.items()}


def cuda_fault(pinned: str) -> str | None:
    """Why this list of pins would not do on a GPU. An unknown extra only warns."""
    pins = dict(re.findall(r"^([\w-]+)==([^\s+]+)", pinned, re.MULTILINE))
    plugin = pins.get(f"jax-{CUDA}-plugin")
    if plugin is None:
        return "it brings no CUDA plugin"
    if plugin != pins["jaxlib"]:
        return f"its CUDA plugin is {plugin}, beside jaxlib {pins['jaxlib']}"
    if Version(pins.get(_NVCC, "0")) < PTXAS:
        return f"its ptxas is older than {PTXAS}"
    return None
