"""Write generated parts of the docs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def table(rows: Iterable[Sequence[str]]) -> str:
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])


def fill(path: Path, name: str, content: str) -> None:
    """Replace what lies between `<!-- name -->` and `<!-- /name -->`."""
    marked = rf"(?s)<!-- {name} -->.*?<!-- /{name} -->"
    filled = f"<!-- {name} -->\n{content}\n<!-- /{name} -->"
    text, count = re.subn(marked, lambda _: filled, path.read_text(encoding="utf-8"))
    if count != 1:
        raise SystemExit(f"{path.name} must have one pair of <!-- {name} --> markers.")
    path.write_text(text, encoding="utf-8")
