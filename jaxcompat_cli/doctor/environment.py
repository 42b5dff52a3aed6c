"""Whether JAX and the packages under it belong together, and the command that mends them."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from jaxcompat_cli.doctor.packages import Installed
from jaxcompat_cli.environments import recipes
from jaxcompat_cli.recorded import surface
from jaxcompat_history.features import CUDA_13
from jaxcompat_history.releases import RELEASES, numbers

_PLUGIN = re.compile(r"jax-(cuda\d+)-(plugin|pjrt)")

VERSIONS = [numbers(release.jax) for release in surface.RELEASES]
SHOWN = "jax", "jaxlib", *recipes.DATED


def recorded_index(everything: Installed) -> int | None:
    """The installed JAX's place among the recorded releases, or that of the last one before it."""
    release = everything["jax"].release if "jax" in everything else ()
    return max((index for index, known in enumerate(VERSIONS) if known <= release), default=None)


def of_the_day(package: str, jax: tuple[int, ...]) -> tuple[int, ...]:
    """The package's newest minor version when this JAX, or else the oldest recorded, came out."""
    earlier = [release for release in RELEASES if numbers(release.jax) <= jax]
    return recipes.of_the_day(package, earlier[-1] if earlier else RELEASES[0])


def installable(python: tuple[int, int] = sys.version_info[:2]) -> int:
    """The releases that have wheels for this Python, or for the newest that any has."""
    known = min(python, numbers(RELEASES[-1].newest_python))
    return surface.mask_of(
        numbers(row.oldest_python) <= known <= numbers(row.newest_python) for row in RELEASES
    )


def problems(everything: Installed, failure: str | None) -> Iterator[str]:
    """What is wrong, given how JAX failed when it was tried, if it did."""
    if absent := [name for name in ("jax", "jaxlib") if name not in everything]:
        yield from (f"{name} is not installed." for name in absent)
        return
    jax, jaxlib = everything["jax"], everything["jaxlib"]
    if jax.release < VERSIONS[0]:
        yield f"jax {jax.version} is below {surface.RELEASES[0].jax}, the oldest that we support."
    elif jaxlib.release[:3] > jax.release[:3]:
        yield f"jaxlib {jaxlib.version} is newer than jax {jax.version}, which refuses it."
    else:
        yield from _unmet(everything)
    yield from _plugins(everything)
    for name in filter(everything.__contains__, recipes.DATED):
        package, then = everything[name], of_the_day(name, jax.release)
        # jaxlib was built for NumPy 1 only, through 0.4.25. Otherwise only a trial shows harm.
        is_unloadable = name == "numpy" and package.release >= (2,) and jaxlib.release < (0, 4, 26)
        is_unrecorded = jax.release < VERSIONS[0]  # The trial is too small to clear those.
        if package.release[:2] > then and (failure or is_unloadable or is_unrecorded):
            verdict = "is" if is_unloadable else "may be"
            yield (
                f"{name} {package.version} {verdict} too new for jax {jax.version}, "
                f"which came out beside {name} {_dotted(then)}{' or earlier' * is_unrecorded}."
            )
    if failure:
        yield f"JAX does not run here: {failure}"


def _unmet(everything: Installed) -> Iterator[str]:
    jax = everything["jax"]
    for name in "jaxlib", *recipes.DATED:
        needed = jax.requirement_on(name)
        if not needed and name == "jaxlib":  # Before 0.4.30, only an extra names the oldest.
            oldest = jax.requirement_on(name, "minimum-jaxlib")
            needed = SpecifierSet(str(oldest).replace("==", ">="))
        package = everything.get(name)
        if package and package.release and not needed.contains(_dotted(package.release)):
            yield f"jax {jax.version} needs {name}{needed}, and {package.version} is installed."


def plugins(everything: Installed) -> list[str]:
    return sorted(filter(_PLUGIN.fullmatch, everything))


def _cuda_extras(everything: Installed) -> list[str]:
    """Old builds of jaxlib held CUDA themselves, and say so in their version."""
    texts = [*plugins(everything), everything["jaxlib"].version if "jaxlib" in everything else ""]
    return sorted({extra for text in texts for extra in re.findall(r"cuda1[2-9]", text)})


def _plugins(everything: Installed) -> Iterator[str]:
    jaxlib = everything["jaxlib"]
    for name in plugins(everything):
        if everything[name].release != jaxlib.release:
            yield f"{name} {everything[name].version} is not built for jaxlib {jaxlib.version}."
        if name.endswith("plugin") and (pjrt := name.replace("plugin", "pjrt")) not in everything:
            yield f"{name} needs {pjrt}, which is not installed."
    if len(extras := _cuda_extras(everything)) > 1:
        yield f"There are plugins for {' and '.join(extras)}, and JAX can load only one."


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))


def install_command(everything: Installed, index: int) -> str:
    """One line that installs this release, with the dependencies of its day."""
    version, extra = VERSIONS[index], max(_cuda_extras(everything), default="cpu")
    if extra != "cpu" and not CUDA_13.holds(version):
        extra = "cuda12"
    release, commands = RELEASES[index], []
    if stale := [name for name in plugins(everything) if extra not in name]:
        commands.append(_installer(everything, "uninstall", *stale))
    if extra == "cpu":
        wanted = f"jax[cpu]=={release.jax}", *recipes.bounds(release).values()
        commands.append(_installer(everything, "install", *wanted))
    else:  # NVIDIA's libraries must be of that day too, and only uv can ask for that.
        if "pip" in everything:
            commands.append(_installer(everything, "install", "uv"))
        uv = [sys.executable, "-m", "uv"] if "pip" in everything else ["uv"]
        # What is installed already is resolved again, since it may be what does not fit.
        options = "--python", sys.executable, "--upgrade"
        commands.append([*uv, "pip", "install", *options, *recipes.dated(release, extra=extra)])
    return " && ".join(map(shlex.join, commands))


def _installer(everything: Installed, verb: str, *names: str) -> list[str]:
    if "pip" in everything:
        return [sys.executable, "-m", "pip", verb, *(["-y"] if verb == "uninstall" else []), *names]
    return ["uv", "pip", verb, "--python", sys.executable, *names]
