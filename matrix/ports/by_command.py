"""Port two current libraries as their maintainers would: the command first, then `jaxcompat test`.

Equinox's sdist has no tests, so its repository is cloned. Pass the path of a clone after `--` to
use that in its place.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from matrix import markdown
from matrix.ports import ROOT, Environment
from matrix.ports.counting import count
from matrix.ports.editing import apply
from matrix.releases import NEWEST

if TYPE_CHECKING:
    import nox


class Port(NamedTuple):
    name: str
    version: str
    needs: str  # for its tests
    tests: str  # a pattern for their files, and then the words that fill it
    also_on: tuple[str, ...] = ()  # beside the releases that `jaxcompat test` picks


PORTS = [
    Port(
        "equinox",
        "0.13.8",
        "beartype",
        "tests/test_{}.py enum errors eval_shape filters finalise_jaxpr make_jaxpr primitive ad",
        ("0.8.2",),
    ),
    Port("flax", "0.12.12", "absl-py cloudpickle", "tests/nnx/{}_test.py module rngs state"),
]


def _fetch(env: Environment, port: Port, tree: Path) -> None:
    if port.name == "equinox":
        source = (env.session.posargs or ["https://github.com/patrick-kidger/equinox"])[0]
        env.session.run("git", "clone", "-q", "--no-checkout", source, tree, external=True)
        parts = "equinox", "tests", "pyproject.toml", "README.md", "LICENSE"
        env.session.run("git", "-C", tree, "checkout", f"v{port.version}", *parts, external=True)
        return
    download = "-m", "pip", "download", "--no-deps", "--no-binary", port.name
    env.python(tree.parent, *download, f"{port.name}=={port.version}")
    with tarfile.open(tree.parent / f"{port.name}-{port.version}.tar.gz") as sdist:
        sdist.extractall(tree.parent, filter="data")
    (tree.parent / f"{port.name}-{port.version}").rename(tree)


def _test(env: Environment, port: Port, tree: Path, *options: str) -> dict[str, Any]:
    """A row for each release. Warnings are not errors, since new ones are no fault of the port."""
    pattern, *words = port.tests.split()
    needs = [f"--with={need}" for need in (*port.needs.split(), ROOT)]
    pytest = "python", "-m", "pytest", "-Wdefault", "--continue-on-collection-errors"
    command = [env.folder / "bin" / "jaxcompat", "test", "--format=json", "-j2", *needs, *options]
    done = subprocess.run(
        [*command, "--", *pytest, *map(pattern.format, words)], cwd=tree, stdout=subprocess.PIPE
    )
    if done.returncode > 1:
        env.session.error(f"{port.name} could not be tested: {done.stdout.decode()}")
    return {row["jax"]: row for row in json.loads(done.stdout)["releases"]}


def _row(env: Environment, port: Port, folder: Path) -> list[str]:
    published, ported = folder / f"{port.name}-published", folder / f"{port.name}-ported"
    _fetch(env, port, published)
    shutil.copytree(published, ported)
    counts = [count(published / port.name)]
    env.python(ported, "-m", "jaxcompat_cli", "check", "--fix", "--gates", port.name, allowed=1)
    counts.append(count(ported / port.name))
    edits = Path(__file__).with_name("edits") / f"{port.name}-{port.version}.txt"
    apply(edits.read_text(encoding="utf-8"), ported)
    counts.append(count(ported / port.name))

    rows = _test(env, port, ported)
    for jax in {*port.also_on} - rows.keys():
        rows |= _test(env, port, ported, f"--jax={jax}")
    before = {NEWEST.jax: _test(env, port, published, f"--jax={NEWEST.jax}")[NEWEST.jax]}
    for jax, row in rows.items():
        if row["status"] != "passed":
            old = before.get(jax) or _test(env, port, published, f"--jax={jax}")[jax]
            if row["passed"] < old["passed"] or (
                old["passed"] and {*row["failed"]} - {*old["failed"]}
            ):
                env.session.error(f"Ported, {port.name} loses tests on JAX {jax}: {row}")
            env.session.log(f"On JAX {jax}, these fail with or without the port: {row['failed']}")
    if not rows[NEWEST.jax]["passed"]:
        env.session.error(f"Ported, {port.name} passes nothing on JAX {NEWEST.jax}.")
    newest, clean = rows[NEWEST.jax], sum(row["status"] == "passed" for row in rows.values())
    tried = newest["passed"] + len(newest["failed"])
    return [
        f"{port.name} {port.version}",
        *(" → ".join(str(len(places)) for places in kind) for kind in zip(*counts, strict=True)),
        f"{before[NEWEST.jax]['passed']} → {newest['passed']} of {tried}",
        f"{clean} of {len(rows)}",
    ]


def run(session: nox.Session) -> None:
    folder = Path(session.create_tmp()).resolve() / "ports_by_command"
    shutil.rmtree(folder, ignore_errors=True)
    env = Environment(session, folder, NEWEST.jax)
    head = ["Library", "Gates", "Private imports", f"Tests passed on {NEWEST.jax}"]
    rows = [[*head, "Releases on which all pass"], *(_row(env, port, folder) for port in PORTS)]
    markdown.fill(ROOT / "docs" / "porting.md", "by_command", markdown.table(rows))
