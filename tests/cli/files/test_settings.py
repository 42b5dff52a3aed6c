"""Choosing files: `--exclude`, `[tool.jaxcompat]` and installed packages."""

import pytest

STALE = "import jax\njax.tree_map\n"
FILES = ["a.py", "src/b_pb2.py", "src/vendor/c.py", "vendor/d.py"]


@pytest.mark.parametrize(
    ("patterns", "left"),
    [
        (["vendor"], [0, 1]),
        (["src/vendor"], [0, 1, 3]),
        (["*_pb2.py", "./vendor/"], [0, 2]),
        (["**/a.py", "**/c.py"], [1, 3]),
        (["{a,d}.py"], [1, 2]),
        (["src/*.py"], [0, 3]),
    ],
)
def test_exclude(write, report, monkeypatch, patterns, left):
    def checked(*arguments):
        return sorted({finding["path"] for finding in report(*arguments)["findings"]})

    for name in FILES:
        write(STALE, name)
    expected = [FILES[index] for index in left]
    assert checked("--exclude", ",".join(patterns)) == expected
    write(f"[tool.jaxcompat]\nexclude = {patterns}", "pyproject.toml")
    assert checked() == checked(*FILES) == expected
    monkeypatch.chdir("src")
    assert checked("..") == [f"../{name}" for name in expected]


def test_the_table_overrides_the_requirement_and_the_flag_the_table(write, report):
    write("")
    write('project.dependencies = ["jax>=0.5"]\ntool.jaxcompat.jax = "==0.6.2"', "pyproject.toml")
    assert report()["clean_releases"] == ["0.6.2"]
    assert report("--jax", "0.7.0")["clean_releases"] == ["0.7.0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("exlude = []", "has exlude"),
        ("exclude = 'vendor'", "must be a list"),
        ("jax = 0.5", "must be a version specifier"),
        ("jax = ", "Cannot read"),
    ],
)
def test_a_mistake_in_the_table_is_not_passed_over(write, cli, text, cause):
    write("")
    write(f"[tool.jaxcompat]\n{text}", "pyproject.toml")
    result = cli("check")
    assert result.status == 2
    assert cause in result.err


@pytest.mark.parametrize("text", ["tool = 3", "tool.ruff = 3"])
def test_a_mistake_in_another_table_is_not_our_business(write, cli, text):
    write("")
    write(text, "pyproject.toml")
    assert cli("check", "--jax", "0.7.0").status == 0


def test_an_installed_package_is_found_by_name_and_never_run_or_rewritten(write, cli, monkeypatch):
    path = write("raise SystemExit(9)", "site/zoo/__init__.py")
    module = write(STALE, "site/zoo/m.py")
    write("Name: jax-zoo\nVersion: 1", "site/jax_zoo-1.dist-info/METADATA")
    write("zoo/__init__.py\nzoo/m.py\nexamples/e.py", "site/jax_zoo-1.dist-info/RECORD")
    write(STALE, "site/examples/e.py")
    monkeypatch.syspath_prepend(path.resolve().parents[1])
    for name in "zoo", "jax-zoo":
        out = cli("check", name).out
        assert "zoo/m.py:2:1: jax.tree_map is missing" in out
        assert "examples" not in out
    result = cli("check", "--fix", "zoo")
    assert (result.status, module.read_text()) == (2, STALE)
    assert "give its path" in result.err
