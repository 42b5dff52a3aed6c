"""Print for a terminal or a log. Text from the user's files must stay text there."""

from __future__ import annotations

import math
import os
import re
import sys
import time

PATIENCE = 1.0  # seconds before a run shows its progress
_STYLES = {"bold": "1", "error": "1;31", "warning": "1;33", "aside": "36"}


def printable(text: str) -> str:
    """One line that cannot steer a terminal or pass for a workflow command of GitHub's."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    # GitHub obeys `::` at the start of a line, and its older `##[` anywhere in one.
    return re.sub(r"^(\s*):(?=:)", r"\1\\x3a", text).replace("##[", r"#\x23[")


def note(text: str) -> None:
    """Print one line on standard error."""
    print(printable(text), file=sys.stderr)


def paint(text: str, style: str) -> str:
    """For standard output, once it is known to be a terminal."""
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if is_plain else f"\x1b[{_STYLES[style]}m{text}\x1b[0m"


class Progress:
    """A count of files on standard error, if that is a terminal and the run is a long one."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._due = time.monotonic() + PATIENCE if sys.stderr.isatty() else math.inf
        self._width = 0

    def __enter__(self) -> Progress:
        return self

    def step(self) -> None:
        self._done += 1
        if time.monotonic() >= self._due:
            self._show(f"Checking file {self._done:,} of {self._total:,}")
            self._due = time.monotonic() + PATIENCE / 10

    def __exit__(self, *error: object) -> None:
        if self._width:
            self._show(" " * self._width)

    def _show(self, text: str) -> None:
        self._width = len(text)
        print(text, end="\r", file=sys.stderr, flush=True)
