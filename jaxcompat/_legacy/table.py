"""JAX's history, as the installed release sees it, and the release that is to be imitated."""

from __future__ import annotations

from typing import NamedTuple

from jaxcompat._adapters.versions import jax_version
from jaxcompat._legacy import callers
from jaxcompat_history import removed
from jaxcompat_history.releases import RELEASES, numbers

# The span of the names that went before the oldest recorded release.
UNRECORDED = removed.Removed("0", "0.4.24", None)


class Choice(NamedTuple):
    release: tuple[int, ...] | None = None  # None stands for all the earlier ones at once.
    is_guess: bool = False  # whether `run` worked it out, and the user did not say


choice = Choice()


def is_after(version: str) -> bool:
    """Whether the installed JAX is later than this release."""
    return jax_version.release > numbers(version)


def has_reached(version: str) -> bool:
    """Whether the installed JAX is this release, or a later one."""
    return jax_version.release >= numbers(version)


def _had(first: str, last: str) -> bool:
    """Whether the chosen release had what these had. The record begins with its oldest release."""
    is_early = first != RELEASES[0].jax and choice.release and choice.release < numbers(first)
    return choice.release is None or not (is_early or choice.release > numbers(last))


def is_lost(last: str) -> bool:
    """Whether what no release after `last` has is to be brought back."""
    return is_after(last) and (choice.is_guess or _had("0", last))


def is_served(row: removed.Removed) -> bool:
    """Whether the caller is to find this name.

    A guess may be wrong. So a name that the guessed release lacked is still given to code that
    would otherwise fail.
    """
    return _had(row.first, row.last) or (choice.is_guess and not callers.is_probe())


def names(module: str) -> dict[str, removed.Removed | None]:
    """The module's names that any release removed. None for those that this one has not."""
    return removed.names(module, jax_version.release)
