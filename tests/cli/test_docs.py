"""What docs/check.md shows is what happens."""

import re
import shlex
from pathlib import Path

from jaxcompat_cli.recorded.surface import RELEASES

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "check.md").read_text(encoding="utf-8")


def test_transcripts(write, cli):
    text = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE)
    assert len(steps) == 6
    for command, shown in steps:
        program, *arguments = shlex.split(command)
        if program == "cat":
            write(shown, *arguments)
        else:
            # The page need not be rewritten for each new release.
            shown = shown.replace("0.12.2", RELEASES[-1].jax)
            assert cli(*arguments).out == shown.replace("2026-12-23", RELEASES[-1].resolve_date)


def test_table_of_fixes(write, cli):
    rows = re.findall(r"^\| `(>=.*)` \| `(.*)` \| (?:`(.*)`|left: .*) \|$", PAGE, re.MULTILINE)
    assert len(rows) == 10
    for spec, before, after in rows:
        path = write(f"import jax\n{before}\n")
        assert cli("check", "--fix", "--jax", spec).status == (0 if after else 1), before
        assert path.read_text().splitlines()[-1] == (after or before)
