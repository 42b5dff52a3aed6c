"""`jaxcompat test`, with this interpreter in the place of each environment."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from jaxcompat_cli.environments import building, cache, projects, uv
from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.testing.bisection import bisect
from jaxcompat_cli.testing.running import Row
from jaxcompat_history.releases import RELEASES

PYTHON = sys.executable


@pytest.fixture(autouse=True)
def _no_installs(monkeypatch, tmp_path_factory):
    """A command learns its release from $VIRTUAL_ENV. 0.5.1 does not install."""
    folder = tmp_path_factory.mktemp("cache")

    def environment(self, release):
        if release.jax == "0.5.1":
            raise building.NotInstalled("library needs jax!=0.5.1\n::error::\x1b[2J")
        return building.Environment(folder / release.jax, "3.12", [])

    variables = building.Environment.variables
    # The interpreter's bytecode is kept where it is, so that pytest starts quickly.
    quick = {"PYTHONPYCACHEPREFIX": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    monkeypatch.setenv("JAXCOMPAT_CACHE", str(folder))
    monkeypatch.setattr(uv, "program", lambda: "uv")
    monkeypatch.setattr(building.Builder, "environment", environment)
    monkeypatch.setattr(building.Environment, "variables", lambda self: variables(self) | quick)


RELEASE = "tuple(map(int, __import__('os').environ['VIRTUAL_ENV'].split('/')[-1].split('.')))"


def fails_from(*release):
    return "--", PYTHON, "-c", f"assert {RELEASE} < {release}, 'too new'"


def test_each_failing_test_is_shown_once_with_its_range(write, cli):
    write("[project]\nname = 'p'\ndependencies = ['jax>=0.5,<0.5.4']", "pyproject.toml")
    tests = f"""
        import pytest
        def test_always(): pass
        @pytest.mark.parametrize("text", ["``` | ##[x]"])
        def test_late(text): assert {RELEASE} < (0, 5, 3)
    """
    write(tests, "test_p.py")
    write("", "pytest.ini")  # Test ids begin here, whatever project this folder is in.
    status, out, err = cli(
        "test", "--all", "-j2", "--format=markdown", "--", PYTHON, "-Bm", "pytest"
    )
    assert (status, out.count("test_late"), err.count(": started")) == (1, 1, 4)
    assert "| 0.5.3 | 3.12 | failed | 1 failed, 1 passed |" in out
    assert "````text\ntest_p.py::test_late[``` | #\\x23[x]]  fails from 0.5.3\n````" in out
    assert "| 0.5.1 |  | not installed |" in out
    assert "library needs jax!=0.5.1\n\\x3a:error::\\x1b[2J" in out
    assert '"jax==0.5.2"' in out
    assert sorted(os.listdir()) == [".git", "pyproject.toml", "pytest.ini", "test_p.py"]


def test_json_has_a_row_for_each_release_that_was_tried(write, cli):
    write("import jax; jax.tree_map")
    status, out, _ = cli("test", "--format", "json", *fails_from(0, 6))
    found = json.loads(out)
    rows = {row["jax"]: row["status"] for row in found["releases"]}
    assert rows == {"0.4.25": "passed", "0.5.3": "passed", RELEASES[-1].jax: "failed"}
    assert (status, found["first_failing"]) == (1, RELEASES[-1].jax)
    assert found["passed"] == "jax>=0.4.25,<=0.5.3"
    last = found["releases"][-1]
    assert "too new" in last["reason"]
    assert "too new" in Path(last["log"]).read_text(encoding="utf-8")
    assert last["rerun"].startswith(f"jaxcompat test --jax {RELEASES[-1].jax} -- ")


def test_the_range_that_passed_leaves_out_what_was_left_out(cli):
    out = cli("test", "--jax=>=0.6,<=0.6.2,!=0.6.1", *fails_from(9)).out
    assert '"jax>=0.6.0,<=0.6.2,!=0.6.1"' in out


@pytest.mark.parametrize(("jax", "status"), [("0.5.0", 0), ("0.5.1", 2), (">=0.5,<=0.5.1", 2)])
def test_only_a_run_in_which_all_passed_exits_with_zero(cli, jax, status):
    assert cli("test", "--jax", jax, *fails_from(9)).status == status


@pytest.mark.parametrize(
    ("code", "first", "text"),
    [("jax.tree_map", (0, 6), "jax.tree_map is gone"), ("jax.random.key", (0, 5), "threefry")],
)
def test_a_bisection_says_what_changed(write, cli, code, first, text):
    write(f"import jax; {code}")
    status, out, _ = cli("test", "--bisect", *fails_from(*first))
    assert f"the first that differs is {first[0]}.{first[1]}.0." in out
    assert (status, text in out) == (1, True)


@pytest.mark.parametrize("absent", [(), (0, 20, 21, 40), range(5, 30)])
def test_a_bisection_finds_each_change_in_few_runs(absent):
    for change in range(len(RELEASES)):
        runs = []

        def run(release, change=change, runs=runs):
            runs.append(index := RELEASES.index(release))
            status = "failed" if index >= change else "passed"
            return Row(str(index), "not installed" if index in absent else status)

        found, present = bisect(RELEASES, run), set(range(len(RELEASES))) - set(absent)
        sides = [x for x in present if x < change], [x for x in present if x >= change]
        expected = [str(max(sides[0])), str(min(sides[1]))] if all(sides) else None
        assert (found and [row.jax for row in found]) == expected
        assert len(set(runs) - set(absent)) <= 8


HANG = "import subprocess, sys; subprocess.run(['sh', '-c', 'echo $$ > pid; exec sleep 600'])"


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state[:1] not in ("", "Z")


def test_a_command_that_hangs_is_stopped(cli):
    status, out, _ = cli("test", "--jax=0.5.0", "--timeout=0.2", "--", "sleep", "600")
    assert (status, "stopped after 0.2 s" in out) == (1, True)


def test_an_interrupt_keeps_the_rows_that_were_run_and_leaves_no_child(cli):
    def interrupt():
        while not (os.path.exists("pid") and os.path.getsize("pid")):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=interrupt, daemon=True).start()
    program = f"{RELEASE} > (0, 5, 2) and exec({HANG!r})"
    status, out, _ = cli("test", "--jax=>=0.5.2", "--format=json", "--", PYTHON, "-c", program)
    found = json.loads(out)
    assert (status, found["stopped"]) == (2, "It was interrupted.")
    assert [row["jax"] for row in found["releases"]] == ["0.5.2"]
    assert not is_running(Path("pid").read_text(encoding="utf-8").strip())


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["--", "no-such-program"], "no command 'no-such-program'"),
        (["--extra", "gpu"], "no extra named 'gpu'"),
        (["--group", "dev"], "no dependency group named 'dev'"),
        (["--jax", "9"], "matches none"),
    ],
)
def test_what_cannot_be_run_is_named(cli, arguments, text):
    status, _, err = cli("test", *arguments)
    assert (status, text in err) == (2, True)


PYPROJECT = """
    [project]
    name = "My_Library"
    dependencies = ["jax>=0.5", "chex"]
    [project.optional-dependencies]
    plots = ["matplotlib; os_name == 'posix'"]
    all = ["my-library[plots]", "tqdm"]
    docs = ["mkdocs"]
    [dependency-groups]
    test = ["pytest", {include-group = "lint"}]
    lint = ["ruff", {include-group = "test"}]
"""


def test_what_a_project_needs(write):
    def names(*arguments):
        return [projects.name_in(row) or row for row in projects.needs_of(*arguments).rows]

    write("-r more.txt\nnumpy==1.26.4  # pinned\n", "requirements.txt")
    write("optax \\\r\n  --hash=sha256:00\r\n".encode("utf-16"), "more.txt")
    assert names(Path()) == ["numpy", "optax"]
    write(PYPROJECT, "pyproject.toml")
    assert names(Path(), ["all"], ["test"]) == [
        "jax",
        "chex",
        "matplotlib",
        "tqdm",
        "pytest",
        "ruff",
    ]
    write("", "setup.py")
    assert names(Path(), ["all"]) == [".[all]"]
    script = write(b'\xef\xbb\xbf# /// script\r\n# dependencies = ["flax"]\r\n# ///\r\n')
    assert names(script) == ["flax"]


def test_an_entry_of_the_cache_is_whole_or_absent(cli):
    def fail(folder):
        folder.mkdir()
        raise CommandError("no room")

    def lose_the_race(folder):
        folder.mkdir()
        (folder / "second").touch()
        cache.entry("environments", "jax", 1, lambda x: x.mkdir() or (x / "first").touch())

    with pytest.raises(CommandError, match="no room"):
        cache.entry("environments", "jax", 1, fail)
    assert not cache.entries()
    assert os.listdir(cache.entry("environments", "jax", 1, lose_the_race)) == ["first"]
    assert "environments/jax-" in cli("cache").out
    assert (cli("cache", "--clear").status, cache.entries()) == (0, [])
