"""The manual's code runs, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = {p.name: p for p in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def code_of(name):
    """A `py` fence is a fragment, and is not run."""
    text = PAGES[name].read_text(encoding="utf-8")
    return "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("name", [name for name in PAGES if code_of(name)])
def test_code_runs(name):
    assert "assert" in code_of(name)
    exec(compile(code_of(name), name, "exec"), {"__name__": "page"})


def test_links_lead_somewhere():
    links = [
        (page.name, page.parent / target)
        for page in PAGES.values()
        for target in re.findall(r"\]\((?!http)([\w./-]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [(name, path.name) for name, path in links if not path.exists()] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^.*bin/pytest$", PAGES["README.md"].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text(encoding="utf-8")
