"""Write the parts of the manual that follow from JAX's history: `python -m matrix.pages`."""

from __future__ import annotations

import re
from itertools import groupby
from pathlib import Path

from jaxcompat_history.behaviours import CHANGES
from jaxcompat_history.features import FEATURES
from jaxcompat_history.spellings import SPELLINGS
from matrix.markdown import fill, table

DOCS = Path(__file__).parents[1] / "docs"

_SPELLINGS_INTRO = """\
# JAX's spellings and ours

Find the name that your code uses, and write ours in its place. "Drop-in" means that nothing else
has to change. "Still differs" marks a name that is JAX's own object, with the
[differences between releases](differences.md#jaxs-own-objects) that JAX gave it.

`python -m matrix.pages` generates this page from `jaxcompat_history/spellings.py`, the
table that the adapters and the source scanner read.
"""


def _still_differing() -> set[str]:
    """The names in the manual's table of JAX's own objects."""
    page = (DOCS / "differences.md").read_text(encoding="utf-8")
    section = page.partition("## JAX's own objects")[2].partition("\n## ")[0]
    first_column = " ".join(re.findall(r"(?m)^\| (.*?) \|", section))
    return {f"jaxcompat.{name}" for name in re.findall(r"`(.*?)`", first_column)}


def spellings() -> str:
    lines, differing = [_SPELLINGS_INTRO], _still_differing()
    for module, rows in groupby(SPELLINGS, lambda row: row.ours.rpartition(".")[0]):
        lines += [f"## `{module}`", "", "| Ours | JAX's | To switch |", "|---|---|---|"]
        for row in sorted(rows, key=lambda row: row.ours.lower()):
            theirs = "<br>".join(f"`{path}`" for path in row.theirs)
            note = row.note or ("Still differs" if row.ours in differing else "Drop-in")
            lines.append(f"| `{row.ours.rpartition('.')[2]}` | {theirs} | {note} |")
        lines.append("")
    return "\n".join(lines)


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def features() -> str:
    rows = [[name, x.releases.in_words, _listed(x.names), x.note] for name, x in FEATURES.items()]
    return table([["Feature", "Needs JAX", "Names", "Note"], *rows])


def behaviours() -> str:
    from jaxcompat._legacy.meanings import RESTORED  # It imports JAX.

    rows = [[x.since, x.what, x.cure, "yes" * (key in RESTORED)] for key, x in CHANGES.items()]
    return table([["From", "What changed", "What to do", "Undone"], *rows])


def main() -> None:
    (DOCS / "spellings.md").write_text(spellings(), encoding="utf-8")
    fill(DOCS / "differences.md", "features", features())
    fill(DOCS / "differences.md", "behaviours", behaviours())


if __name__ == "__main__":
    main()
