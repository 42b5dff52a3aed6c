"""Which releases are checked."""

from pathlib import Path

import pytest

from jaxcompat_cli.recorded.surface import RELEASES

EVERY = [release.jax for release in RELEASES]

PROJECTS = [
    ('[project]\ndependencies = ["jaxlib<0.5", "JAX[cpu] >=0.6.1, <0.7"]', ["0.6.1", "0.6.2"]),
    (
        'project.dependencies = [ # why\r\n  \'jax>0.6.1\', # "jax<0.1"\r\n "jax<0.7",\r\n]',
        ["0.6.2"],
    ),
    (
        '[project]\ndependencies = ["jax==0.4.30; python_version < \\"3.10\\"",\n'
        "\"jax==0.6.2; python_version >= '3.10'\"]",
        ["0.4.30", "0.6.2"],
    ),
    (
        '[project]\ndescription = """\ndependencies = ["jax<0.5"] "\\u00e9\\\n  """\n'
        '[[project.authors]]\nname = "a"\n[[project.authors]]\nname = "b"\n'
        '[project."optional-dependencies"]\nall = ["jax"]\njax = ["jax~=0.6.1"]',
        ["0.6.1", "0.6.2"],
    ),
    ('[tool.poetry.dependencies]\njax = { version = "^0.6.1", extras = [] }', ["0.6.1", "0.6.2"]),
    ('[tool.poetry.dependencies]\njax = "0.5.0 || ~0.6.2"', ["0.5.0", "0.6.2"]),
    ('[project]\ndependencies = ["jax-md>=9", "jaxlib==0.5.0"]', EVERY),
    ('[project]\ndependencies = ["jax"]', EVERY),
]


@pytest.mark.parametrize(("text", "releases"), PROJECTS)
def test_requirement_is_the_default(write, report, text, releases):
    write(text.encode(), "pyproject.toml")
    write("[tool.ruff]", "src/pyproject.toml")
    write("", "src/pkg/m.py")
    assert report("src/pkg/m.py")["clean_releases"] == releases
    assert report(".", "--jax", "==0.12.0.*")["clean_releases"] == ["0.12.0", "0.12.0.1"]


def test_each_path_answers_to_its_own_project(write, report):
    for name, spec in ("old", "<0.4.26"), ("new", "<0.6.1"):
        write(f'project.dependencies = ["jax{spec}"]', f"{name}/pyproject.toml")
        write("import jax; jax.tree_map", f"{name}/m.py")
    result = report("old", "new")
    assert {Path(finding["path"]).parent.name for finding in result["findings"]} == {"new"}
    assert result["clean_releases"] == ["0.4.25"]


@pytest.mark.parametrize(
    "text",
    [
        "[project",
        'project.dependencies = ["jax" "x"]',
        'project.dependencies = ["jax>>1"]',
        'project.dependencies = ["jax<0.3"]',
        "project.dependencies = [[]]",
    ],
)
def test_unusable_requirement(write, cli, text):
    write(text, "pyproject.toml")
    write("")
    result = cli("check", ".")
    assert result.status == 2
    assert "pyproject.toml" in result.err
    assert "pass --jax" in result.err
    assert cli("check", ".", "--jax", ">=0.5").status == 0


@pytest.mark.parametrize(("spec", "cause"), [("new", "not a version"), (">99", "matches none")])
def test_unusable_specifier(write, cli, spec, cause):
    result = cli("check", str(write("")), "--jax", spec)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
