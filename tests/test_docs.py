"""The manual's code runs, and its links lead somewhere."""

import doctest
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcompat as jc
from tests.test_public_api import exports, is_ours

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


DOCSTRINGS = {
    name: obj.__doc__
    for name, obj in exports()
    if (callable(obj) and is_ours(obj)) or isinstance(obj, property)
}


def test_each_public_name_has_a_docstring():
    assert [name for name, text in DOCSTRINGS.items() if not text] == []


@pytest.mark.parametrize("name", [name for name, text in DOCSTRINGS.items() if ">>>" in str(text)])
def test_the_example_in_a_docstring_runs(name):
    faces = {face: getattr(jc, face) for face in ("core", "ir", "rules", "sharding", "util")}
    names = {"jax": jax, "jnp": jnp, "np": np, "jc": jc, **faces}
    examples = doctest.DocTestParser().get_doctest(DOCSTRINGS[name], names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert (failed, attempted > 0) == (0, True)


def test_links_lead_somewhere():
    links = [
        (page.name, page.parent / target)
        for page in PAGES.values()
        for target in re.findall(r"(?<!\[\d)\]\((?!http)([\w./-]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [(name, path.name) for name, path in links if not path.exists()] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^.*bin/pytest$", PAGES["README.md"].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text(encoding="utf-8")
