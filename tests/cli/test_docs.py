"""What docs/check.md shows is what happens."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from jaxcompat_cli.recorded.surface import RELEASES
from matrix import install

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


@pytest.mark.installs
def test_downstream_noxfile(write, tmp_path, monkeypatch):
    write(re.findall(r"```py\n(# noxfile.py\n.*?)```", PAGE, re.DOTALL)[0], "noxfile.py")
    project = """
        [project]
        name = "demo"
        version = "1"
        dependencies = ["jax>=0.4.30,<0.7"]
    """
    write(project, "pyproject.toml")
    library = """
        import jax
        def size(x):
            return (jax.typeof if hasattr(jax, "typeof") else jax.numpy.asarray)(x).size
    """
    write(library, "src/demo/__init__.py")
    test = """
        import demo, jax
        def test_size():
            assert jax.jit(demo.size)(jax.numpy.ones(3)) == 3
            print(jax.__version__, file=open("ran.txt", "a"), flush=True)
    """
    write(test, "test_demo.py")
    launch = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from jaxcompat_cli.main import main"
    write(f"#!{sys.executable}\n{launch}; sys.exit(main())", "bin/jaxcompat").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    install.expose_pyenv_interpreters()

    assert subprocess.run(["nox"]).returncode == 0
    assert Path("ran.txt").read_text().split() == ["0.5.2", "0.6.2"]
