"""Run the test command on one release, or on several at once."""

from __future__ import annotations

import errno
import json
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Literal, NamedTuple

from jaxcompat_cli.environments import cache
from jaxcompat_cli.environments.building import Builder, Environment, NotInstalled, disk_is_full
from jaxcompat_cli.environments.processes import Processes
from jaxcompat_cli.environments.projects import Needs
from jaxcompat_cli.errors import CommandError
from jaxcompat_cli.terminal import note
from jaxcompat_history.releases import Release, numbers

_PLUGIN = Path(__file__).with_name("plugin")
_ON_GPU = "import jax; assert jax.default_backend() == 'gpu', 'JAX is on the CPU'"


class Row(NamedTuple):
    """What came of one release."""

    jax: str
    status: Literal["passed", "failed", "not installed"]
    failed: Sequence[str] = ()  # pytest's ids.
    reason: str = ""  # Why it did not install, or failed with no test to blame.
    passed: int = 0
    python: str | None = None
    seconds: float = 0
    log: str | None = None


class Runner:
    """`rows` has the releases that were run to their end, however the run itself ended."""

    def __init__(
        self, needs: Needs, command: Sequence[str], *, gpu: bool, jobs: int, timeout: float
    ) -> None:
        self._processes = Processes()
        self._builder = Builder(needs, self._processes, gpu=gpu)
        self._command, self._gpu, self._jobs, self._timeout = command, gpu, jobs, timeout
        day = time.strftime("%Y-%m-%d-%H%M%S-")
        self._logs = Path(tempfile.mkdtemp(prefix=day, dir=cache.folder("logs")))
        self._rows: dict[str, Row] = {}

    @property
    def rows(self) -> list[Row]:
        return sorted(self._rows.values(), key=lambda row: numbers(row.jax))

    def run(self, releases: Iterable[Release]) -> None:
        new = [release for release in releases if release.jax not in self._rows]
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                for done in as_completed([pool.submit(self._note_row, x) for x in new]):
                    done.result()
            except BaseException:
                self._processes.stop()
                pool.shutdown(cancel_futures=True)
                raise

    def row(self, release: Release) -> Row:
        self.run([release])
        return self._rows[release.jax]

    def _note_row(self, release: Release) -> None:
        started, log = time.monotonic(), self._logs / f"{release.jax}.log"
        note(f"JAX {release.jax}: started")
        try:
            try:
                row = self._test(release, self._builder.environment(release), log)
            except NotInstalled as error:
                log.write_text(f"{error}\n", encoding="utf-8")
                row = Row(release.jax, "not installed", reason=str(error))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise disk_is_full() from None
            raise CommandError(f"JAX {release.jax} could not be run: {error}") from None
        seconds = round(time.monotonic() - started, 1)
        self._rows[release.jax] = row._replace(seconds=seconds, log=str(log))
        note(f"JAX {release.jax}: {row.status}, after {seconds} s")

    def _test(self, release: Release, environment: Environment, log: Path) -> Row:
        outcomes = log.with_suffix(".jsonl")
        outcomes.touch()
        variables = self._variables(environment, outcomes, log.with_suffix(".cache"))
        if self._gpu:
            is_there, output = self._processes.capture(
                [environment.python, "-c", _ON_GPU], env=variables
            )
            if not is_there:
                raise NotInstalled(f"It cannot use a GPU here: {_last_line(output)}")
        program, *arguments = self._command
        if (found := shutil.which(program, path=variables["PATH"])) is None:
            raise CommandError(f"There is no command {program!r}. Add its package with --with.")
        with log.open("wb") as output_file:
            status = self._processes.run(
                [found, *arguments], output_file, env=variables, timeout=self._timeout
            )
        records = [json.loads(x) for x in outcomes.read_text("utf-8").split("\n")[:-1]]
        if any(record.get("backend", "gpu") != "gpu" for record in records):
            raise NotInstalled(
                "The tests moved JAX to the CPU, so this does not count as a GPU run."
            )
        failed = list(dict.fromkeys(x["failed"] for x in records if "failed" in x))
        passed = len({x["passed"] for x in records if "passed" in x} - set(failed))
        row = Row(release.jax, "failed", failed, passed=passed, python=environment.python_version)
        if status is None:
            return row._replace(reason=f"It was stopped after {self._timeout:g} s. See --timeout.")
        if status == 0:  # A plugin may have run a test again, until it passed.
            return row._replace(status="passed", failed=[])
        return row if failed else row._replace(reason=f"Exit status {status}: {_end_of(log)}")

    def _variables(self, environment: Environment, outcomes: Path, scratch: Path) -> dict[str, str]:
        """The caches of pytest and Hypothesis go beside the log, and not into the project."""
        variables = environment.variables()

        def append(name: str, separator: str, value: str) -> None:
            variables[name] = separator.join(filter(None, [variables.get(name), value]))

        append("PYTHONPATH", os.pathsep, str(_PLUGIN))
        append("PYTEST_PLUGINS", ",", "jaxcompat_outcomes")
        append("PYTEST_ADDOPTS", " ", shlex.join(["-o", f"cache_dir={scratch}"]))
        variables |= {
            "JAXCOMPAT_OUTCOMES": str(outcomes),
            "HYPOTHESIS_STORAGE_DIRECTORY": str(scratch),
        }
        if self._gpu:  # With a platform named, JAX raises where it would fall back.
            variables |= {"JAX_PLATFORMS": "cuda,cpu", "JAXCOMPAT_WANTS_GPU": "1"}
        return variables


def _end_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 2000))
        return _last_line(file.read().decode(errors="replace"))


def _last_line(text: str) -> str:
    lines = [line.strip() for line in text.splitlines()]
    lines = [x for x in lines if x.strip("-") and not x.startswith("For simplicity, JAX")]
    return lines[-1] if lines else "it printed nothing"
