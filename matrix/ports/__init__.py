"""Port published libraries to jaxcompat in a scratch folder, and run their own tests.

libraries.py lists them, edits/ holds our lines, and the results go to docs/porting.md.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from jaxcompat_cli.environments import recipes
from jaxcompat_history.releases import COMMON_PYTHON
from matrix import markdown
from matrix.ports.counting import count
from matrix.ports.editing import apply
from matrix.ports.libraries import LIBRARIES, Library
from matrix.releases import RELEASES

if TYPE_CHECKING:
    import nox

ROOT = Path(__file__).parents[2]
TRIED = "0.12.1", "0.6.2", "0.4.25"

Outcomes = dict[str, str]
"""For each test, "passed", "skipped" or "failed"."""


class Environment:
    """One JAX with the dependencies of its day, jaxcompat and pytest."""

    def __init__(self, session: nox.Session, folder: Path, jax: str) -> None:
        self.session, self.folder, self.jax = session, folder / f"jax-{jax}", jax
        session.run("uv", "-q", "venv", "-p", COMMON_PYTHON, self.folder, external=True)
        self.install(*recipes.dated(RELEASES[jax]))
        self.install("--reinstall-package", "jaxcompat", ROOT, "pip", "pytest")

    def install(self, *arguments: str | Path) -> None:
        self.session.run("uv", "-q", "pip", "install", "-p", self.folder, *arguments, external=True)

    def meets_needs_of(self, library: Library) -> bool:
        """Install what the library needs, if that can be done beside this JAX."""
        command = ["uv", "pip", "install", "-p", self.folder, f"jax=={self.jax}", *library.needs]
        done = subprocess.run(command, capture_output=True, text=True)
        culprit = library.ruled_out.get(self.jax)
        as_expected = done.returncode and culprit in done.stderr if culprit else not done.returncode
        if not as_expected:
            self.session.error(f"The needs of {library.name}, on JAX {self.jax}:\n{done.stderr}")
        return culprit is None

    def python(self, cwd: Path, *arguments: str | Path, allowed: int = 0) -> None:
        """Run Python. An exit status above `allowed` ends the session."""
        env = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": ""}
        command = [self.folder / "bin" / "python", *arguments]
        done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)
        if not 0 <= done.returncode <= allowed:
            self.session.error(f"{command} failed:\n{done.stdout}{done.stderr}")

    def test(self, library: Library, tree: Path) -> Outcomes:
        """No outcomes, if the library does not even import."""
        report = tree / f"{self.jax}.xml"
        options = ["-o", "addopts=", "--continue-on-collection-errors", f"--junitxml={report}"]
        self.python(tree, "-m", "pytest", *options, *library.tests, allowed=4)
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
        return {f"{case.get('classname')}::{case.get('name')}": _outcome(case) for case in cases}


def _outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    return "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def fetch(env: Environment, library: Library, tree: Path) -> None:
    """Copied and not linked, so that nothing done to the files can reach uv's cache."""
    requirement = f"{library.name}=={library.version}"
    env.install("--no-deps", "--link-mode", "copy", "--target", tree, requirement)
    if (tests := library.tests[0].partition("/")[0]) != library.name:
        env.python(
            tree, "-m", "pip", "download", "--no-deps", "--no-binary", library.name, requirement
        )
        with tarfile.open(next(tree.glob("*.tar.gz"))) as sdist:
            sdist.extractall(tree, filter="data")
        for name in tests, "pyproject.toml":
            (tree / f"{library.name}-{library.version}" / name).rename(tree / name)
    else:
        (tree / "pytest.ini").touch()  # or pytest would find our own settings, further up


def port(env: Environment, library: Library, published: Path, tree: Path) -> None:
    """Our edits come first, so that their line numbers do not depend on what `--fix` does."""
    shutil.copytree(published, tree)
    apply(library.edits, tree)
    check = "-m", "jaxcompat_cli", "check", "--fix", "--jax", f">={TRIED[-1]}", library.name
    env.python(tree, *check, allowed=1)


def _those(outcomes: Outcomes, outcome: str) -> set[str]:
    return {test for test in outcomes if outcomes[test] == outcome}


def _row(
    session: nox.Session, envs: list[Environment], library: Library, folder: Path
) -> list[str]:
    title = f"{library.name} {library.version}"
    published, ported = (folder / f"{title.replace(' ', '-')}-{s}" for s in ["published", "ported"])
    fetch(envs[0], library, published)
    port(envs[0], library, published, ported)
    before, after = count(published / library.name), count(ported / library.name)
    if len(after.gates) != library.leftovers or after.private:
        session.error(f"Ported, {title} still has {after}.")
    row = [title, *(f"{len(old)} → {len(new)}" for old, new in zip(before, after, strict=True))]
    for env in envs:
        if not env.meets_needs_of(library):
            row.append(f"{library.ruled_out[env.jax]} needs a newer JAX")
            continue
        old, new = (
            {
                k: v
                for k, v in env.test(library, tree).items()
                if not re.search(library.shim_tests, k)
            }
            for tree in [published, ported]
        )
        passed, failed = _those(new, "passed"), _those(new, "failed")
        lost = _those(old, "passed") - passed
        if lost or not passed or len(failed) != library.failures.get(env.jax, 0):
            session.error(f"Ported, {title} on JAX {env.jax} loses {lost} and fails {failed}.")
        row.append(f"{len(_those(old, 'passed'))} → {len(passed)} of {len(passed | failed)}")
    session.log(f"Shown: {' | '.join(row)}")
    return row


def run(session: nox.Session) -> None:
    folder = Path(session.create_tmp()).resolve() / "ports"
    shutil.rmtree(folder, ignore_errors=True)
    envs = [Environment(session, folder, jax) for jax in TRIED]
    head = ["Library", "Gates", "Private imports", *(f"Tests passed on {jax}" for jax in TRIED)]
    rows = [_row(session, envs, library, folder) for library in LIBRARIES]
    markdown.fill(ROOT / "docs" / "porting.md", "ports", markdown.table([head, *rows]))
