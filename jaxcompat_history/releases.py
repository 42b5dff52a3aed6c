"""Every JAX release that jaxcompat supports, oldest first. 0.4.32 was withdrawn."""

from __future__ import annotations

import datetime
import re
from typing import NamedTuple


class Release(NamedTuple):
    jax: str
    released: str  # the day
    oldest_python: str  # of those that it has wheels for
    newest_python: str
    # The newest minor version of each dependency on that day.
    numpy: str
    scipy: str
    ml_dtypes: str

    @property
    def resolve_date(self) -> str:
        """The cut-off for resolving its dependencies. Wheels of jaxlib can trail jax by a day."""
        return str(datetime.date.fromisoformat(self.released) + datetime.timedelta(days=2))


COMMON_PYTHON = "3.12"
"""The one Python that every release has wheels for."""

RELEASES = (
    Release("0.4.25", "2024-02-26", "3.9", "3.12", "1.26", "1.12", "0.3"),
    Release("0.4.26", "2024-04-03", "3.9", "3.12", "1.26", "1.13", "0.4"),
    Release("0.4.27", "2024-05-07", "3.9", "3.12", "1.26", "1.13", "0.4"),
    Release("0.4.28", "2024-05-09", "3.9", "3.12", "1.26", "1.13", "0.4"),
    Release("0.4.29", "2024-06-10", "3.9", "3.12", "1.26", "1.13", "0.4"),
    Release("0.4.30", "2024-06-18", "3.9", "3.12", "2.0", "1.13", "0.4"),
    Release("0.4.31", "2024-07-30", "3.10", "3.12", "2.0", "1.14", "0.4"),
    Release("0.4.33", "2024-09-16", "3.10", "3.12", "2.1", "1.14", "0.5"),
    Release("0.4.34", "2024-10-04", "3.10", "3.13", "2.1", "1.14", "0.5"),
    Release("0.4.35", "2024-10-22", "3.10", "3.13", "2.1", "1.14", "0.5"),
    Release("0.4.36", "2024-12-05", "3.10", "3.13", "2.1", "1.14", "0.5"),
    Release("0.4.37", "2024-12-10", "3.10", "3.13", "2.2", "1.14", "0.5"),
    Release("0.4.38", "2024-12-17", "3.10", "3.13", "2.2", "1.14", "0.5"),
    Release("0.5.0", "2025-01-17", "3.10", "3.13", "2.2", "1.15", "0.5"),
    Release("0.5.1", "2025-02-24", "3.10", "3.13", "2.2", "1.15", "0.5"),
    Release("0.5.2", "2025-03-05", "3.10", "3.13", "2.2", "1.15", "0.5"),
    Release("0.5.3", "2025-03-19", "3.10", "3.13", "2.2", "1.15", "0.5"),
    Release("0.6.0", "2025-04-17", "3.10", "3.13", "2.2", "1.15", "0.5"),
    Release("0.6.1", "2025-05-21", "3.10", "3.13", "2.2", "1.15", "0.5"),
    Release("0.6.2", "2025-06-17", "3.10", "3.13", "2.3", "1.15", "0.5"),
    Release("0.7.0", "2025-07-22", "3.11", "3.13", "2.3", "1.16", "0.5"),
    Release("0.7.1", "2025-08-20", "3.11", "3.14", "2.3", "1.16", "0.5"),
    Release("0.7.2", "2025-09-16", "3.11", "3.14", "2.3", "1.16", "0.5"),
    Release("0.8.0", "2025-10-15", "3.11", "3.14", "2.3", "1.16", "0.5"),
    Release("0.8.1", "2025-11-18", "3.11", "3.14", "2.3", "1.16", "0.5"),
    Release("0.8.2", "2025-12-18", "3.11", "3.14", "2.3", "1.16", "0.5"),
    Release("0.8.3", "2026-01-29", "3.11", "3.14", "2.4", "1.17", "0.5"),
    Release("0.9.0", "2026-01-20", "3.11", "3.14", "2.4", "1.17", "0.5"),
    Release("0.9.0.1", "2026-02-05", "3.11", "3.14", "2.4", "1.17", "0.5"),
    Release("0.9.1", "2026-03-02", "3.11", "3.14", "2.4", "1.17", "0.5"),
    Release("0.9.2", "2026-03-18", "3.11", "3.14", "2.4", "1.17", "0.5"),
    Release("0.10.0", "2026-04-16", "3.11", "3.14", "2.4", "1.17", "0.5"),
    Release("0.10.1", "2026-05-20", "3.11", "3.14", "2.4", "1.17", "0.5"),
    Release("0.10.2", "2026-06-17", "3.11", "3.14", "2.4", "1.18", "0.5"),
    Release("0.11.0", "2026-07-16", "3.12", "3.14", "2.5", "1.18", "0.5"),
    Release("0.11.1", "2026-08-17", "3.12", "3.15", "2.5", "1.18", "0.6"),
    Release("0.11.2", "2026-09-17", "3.12", "3.15", "2.5", "1.18", "0.6"),
    Release("0.12.0", "2026-10-19", "3.12", "3.15", "2.5", "1.18", "0.6"),
    Release("0.12.0.1", "2026-10-21", "3.12", "3.15", "2.5", "1.18", "0.6"),
    Release("0.12.1", "2026-11-18", "3.12", "3.15", "2.5", "1.18", "0.7"),
    Release("0.12.2", "2026-12-21", "3.12", "3.15", "2.5", "1.18", "0.7"),
)


def numbers(version: str) -> tuple[int, ...]:
    """`"0.4.25"` as `(0, 4, 25)`, which compares as versions do."""
    return tuple(map(int, version.split(".")))


def release_to_imitate(version: object, installed: tuple[int, ...]) -> tuple[int, ...]:
    """The numbers of a release that the installed one can pass for. Raises ValueError for others.

    It may be older than the recorded ones, and then has what they lack.
    """
    is_version = isinstance(version, str) and re.fullmatch(r"[0-9]+(\.[0-9]+){2,3}", version)
    if not is_version:
        raise ValueError(f"{version!r} is not a JAX release. Write one like '0.4.25'.")
    release = numbers(str(version))
    if release > installed:
        raise ValueError(
            f"JAX {version} is later than the installed one, which cannot behave as it does. "
            f"Install it, or use `jaxcompat run --jax {version}`."
        )
    known = [numbers(row.jax) for row in RELEASES]
    if known[0] < release < known[-1] and release not in known:
        nearest = [row.jax for row in RELEASES if numbers(row.jax) < release][-1]
        raise ValueError(f"There is no JAX {version}. The release before it is {nearest}.")
    return release


class Span(NamedTuple):
    """The releases from `first` through `last`. An end that is empty is open."""

    first: str = ""
    last: str = ""

    def holds(self, release: tuple[int, ...]) -> bool:
        is_early = bool(self.first) and release < numbers(self.first)
        return not is_early and not (self.last and release[:3] > numbers(self.last))

    @property
    def specifier(self) -> str:
        """As PEP 440 writes it. It is empty for all releases."""
        bounds = [f">={self.first}"] if self.first else []
        if self.last:
            major, minor, patch = numbers(self.last)
            bounds.append(f"<{major}.{minor}.{patch + 1}")
        return ",".join(bounds)

    @property
    def in_words(self) -> str:
        if self.first and self.last:
            return f"{self.first} to {self.last}"
        return f"{self.first} or later" if self.first else f"{self.last} or earlier"
