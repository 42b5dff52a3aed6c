"""Print text that came from the user's files."""

from __future__ import annotations

import re
import sys


def printable(text: str) -> str:
    """One line that cannot steer a terminal or pass for a workflow command of GitHub's."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    # GitHub obeys `::` at the start of a line, and its older `##[` anywhere in one.
    return re.sub(r"^(\s*):(?=:)", r"\1\\x3a", text).replace("##[", r"#\x23[")


def note(text: str) -> None:
    """Print one line on standard error."""
    print(printable(text), file=sys.stderr)
