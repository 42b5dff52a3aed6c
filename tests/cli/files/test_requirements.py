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
    ('[tool.poetry.dependencies]\nJAX = ">= 0.6.1 <0.7 | 0.8.0"', ["0.6.1", "0.6.2", "0.8.0"]),
    ('[tool.poetry.group.dev.dependencies]\njax = "0.6.2"', EVERY),
    ('[tool.poetry.dependencies]\njax = "^0.6.1rc1"', ["0.6.1", "0.6.2"]),
    ('[tool.poetry.dependencies]\njax = "0.6.*,!=0.6.0"', ["0.6.1", "0.6.2"]),
    ('project.dependencies = ["jax"]\ntool.poetry.dependencies.jax = "0.6.2"', ["0.6.2"]),
    ('[project.optional-dependencies]\ncpu = ["jax[cpu]"]\ndocs = ["jax==0.4.25"]', EVERY),
    (
        """project.dependencies = ["jax~=0.6.1", "jax[cuda12]; sys_platform=='linux'"]""",
        ["0.6.1", "0.6.2"],
    ),
    ('[dependency-groups]\ndev = [{include-group = "a"}]\na = ["jax==0.6.2"]', EVERY),
    ('[project]\ndependencies = ["jax-md>=9", "jaxlib==0.5.0+cuda12"]', ["0.5.0"]),
    ('[project]\ndependencies = ["jax==0.4.37", "jaxlib==0.4.36"]', ["0.4.37"]),
    ('[project]\ndependencies = ["jax"]', EVERY),
]


@pytest.mark.parametrize(("text", "releases"), PROJECTS)
def test_requirement_is_the_default(write, report, text, releases):
    write(text.encode(), "pyproject.toml")
    write("[tool.ruff]", "src/pyproject.toml")
    write("", "src/pkg/m.py")
    assert report("src/pkg/m.py")["clean_releases"] == releases
    assert report(".", "--jax", "==0.12.0.*")["clean_releases"] == ["0.12.0", "0.12.0.1"]


DYNAMIC = 'project.dynamic = ["dependencies"]\n'


@pytest.mark.parametrize(
    "files",
    [
        {"setup.cfg": "[options]\ninstall_requires =\n  numpy\n  jax==0.6.2  # why\n"},
        {"setup.cfg": "[options]\rinstall_requires =\r  jax==0.6.2\r"},
        {"setup.cfg": "[options]\ninstall_requires = file: r.in", "r.in": "jax==0.6.2"},
        {"requirements.txt": "-f links\n-e .\njax[cpu]==0.6.2 \\\r\n  --hash=sha256:0\r\n"},
        {"requirements.txt": "-r in/a.txt\njax<0.7", "in/a.txt": "-r a.txt\njax>0.6.1"},
        {"requirements.txt": "jax==0.6.2\r\n".encode("utf-16")},
        {"requirements.txt": "-c c.txt\njax", "c.txt": "jax==0.6.2"},
        {"requirements.txt": "# C:\\\njax==0.6.2 -f https://example.invalid/wheels"},
        {"requirements.txt": '-r "my rows.txt"', "my rows.txt": "jax==0.6.2"},
        {"requirements.txt": "jax", "uv.lock": '[[package]]\nname = "jax"\nversion = "0.6.2"'},
        {"requirements.txt": "jax==0.6.2", "uv.lock": 'package = [{name="jax", version="0.5.0"}]'},
        {"Pipfile.lock": '{"default": {"jax": {"version": "==0.6.2"}}}'},
        {"requirements.txt": "jax==0.6.2".encode("utf-8-sig")},
        {
            "pyproject.toml": f'{DYNAMIC}tool.setuptools.dynamic.dependencies.file = ["r.in"]',
            "r.in": "jax==0.6.2",
        },
    ],
)
def test_other_files_of_requirements(write, report, files):
    for name, content in {**files, "src/m.py": ""}.items():
        write(content if isinstance(content, bytes) else content.encode(), name)
    assert report("src")["clean_releases"] == ["0.6.2"]


@pytest.mark.parametrize(
    ("name", "text"), [("pyproject.toml", DYNAMIC), ("setup.py", "setup(install_requires=f())")]
)
def test_what_is_dynamic_is_said_not_to_be_read(write, cli, name, text):
    write(text, name)
    assert f"{name} were not read" in cli("check", str(write(""))).out


def test_a_pin_below_the_recorded_releases(write, cli):
    write("jax==0.3.25", "requirements.txt")
    assert "asks for jax==0.3.25, and no recorded release" in cli("check", str(write(""))).err


def test_each_path_answers_to_its_own_project(write, report):
    for name, spec in ("old", "<0.4.26"), ("new", "<0.6.1"):
        write(f'project.dependencies = ["jax{spec}"]', f"{name}/pyproject.toml")
        write("import jax; jax.tree_map", f"{name}/m.py")
    result = report("old", "new")
    assert {Path(finding["path"]).parent.name for finding in result["findings"]} == {"new"}
    assert result["clean_releases"] == ["0.4.25"]


def test_each_file_answers_to_its_nearest_project_however_it_is_named(write, cli):
    code = "from jax.core import Primitive\nprint(Primitive)\n"
    write('project.dependencies = ["jax>=0.8"]\ntool.jaxcompat.jax = ">=0.9"', "pyproject.toml")
    write('project.dependencies = ["jax==0.4.25"]', "old/pyproject.toml")
    write('tool.jaxcompat.exclude = ["vendor.py"]', "new/pyproject.toml")
    script = f'# /// script\n# dependencies = ["jax==0.4.25"]\n# ///\n{code}'
    texts = {"old/a.py": code, "new/vendor.py": code, "s.py": script, "new/a.py": code}
    for arguments in [], list(texts):
        paths = [write(text, name) for name, text in texts.items()]
        assert cli("check", "--fix", *arguments).status == 0
        assert [str(path) for path in paths if "extend" in path.read_text()] == ["new/a.py"]


@pytest.mark.parametrize(
    "text",
    [
        "[project",
        'project.dependencies = ["jax" "x"]',
        'project.dependencies = ["jax>>1"]',
        'project.dependencies = ["jax<0.3"]',
        "project.dependencies = [[]]",
        pytest.param("a = " + "[" * 5000, id="deep"),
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
