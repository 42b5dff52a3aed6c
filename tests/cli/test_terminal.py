"""What a person sees at a terminal, and what a file's name or text cannot do there."""

import sys

import pytest

import jaxcompat
from jaxcompat_cli import terminal

STALE = "import jax\njax.tree_map\n"
ODD = "a\n::error::b\x1b[2J##[c]"


@pytest.fixture
def at_a_terminal(cli, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        return cli(*arguments)

    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.delenv("TERM", raising=False)
    return run


def test_source_caret_and_count(write, at_a_terminal, monkeypatch):
    path = write(code := "import jax\nx = '图', jax.tree_map\njax.gone\n")
    assert "\x1b[1;31m^^^" in at_a_terminal("check", "--jax", "0.12.1").out
    monkeypatch.setenv("NO_COLOR", "1")
    lines = at_a_terminal("check", "--jax", "0.12.1").out.splitlines()
    assert lines[0].startswith("m.py:2:10: [*] jax.tree_map is missing")
    assert lines[1:3] == ["  2 | x = '图', jax.tree_map", "    |           ^^^^^^^^^^^^"]
    assert lines[-1] == "[*] --fix can mend 1 of them."
    assert path.read_text() == code


def test_progress_is_shown_only_on_a_terminal(write, cli, at_a_terminal, monkeypatch):
    write(STALE)
    monkeypatch.setattr(terminal, "PATIENCE", 0)
    assert cli("check").err == ""
    assert at_a_terminal("check").err.startswith("Checking file 1 of 1\r")


def test_version(cli, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli("--version")
    assert capsys.readouterr().out == f"jaxcompat {jaxcompat.__version__}\n"


@pytest.mark.parametrize("options", ["", "--fix", "--diff", "--format=json", "--format=github"])
def test_names_and_strings_stay_text(write, cli, options):
    write(STALE, f"{ODD}/m.py")
    write(f"import jax; getattr(jax, {ODD!r})", f"{ODD}/string.py")
    write("def (", f"{ODD}/broken.py")
    write('project.dependencies = ["jax"]', f"{ODD}/pyproject.toml")
    write(STALE, "::warning::.py")
    result = cli("check", ODD, "::warning::.py", *options.split())
    assert result.status == 1
    text = result.out + result.err
    assert "\x1b" not in text
    assert "##[" not in text
    commands = [line for line in text.splitlines() if line.lstrip().startswith("::")]
    assert all(" file=" in line and ",title=jaxcompat::" in line for line in commands)
    assert bool(commands) == ("github" in options)


def test_the_source_line_stays_text(write, at_a_terminal, monkeypatch):
    write("import jax\njax.tree_map  # \x1b[2J\n")
    monkeypatch.setenv("NO_COLOR", "1")
    for options in [], ["--diff"]:
        assert "# \\x1b[2J" in at_a_terminal("check", *options).out
