"""Run commands from several threads, and leave no process behind, however a run ends."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO


class Stopped(Exception):
    """The run was interrupted."""


class Processes:
    """Each command gets a process group of its own, so that its children can be ended with it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False

    def run(
        self,
        command: Sequence[str | Path],
        output: IO[bytes],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> int | None:
        """The exit status, or None if the time ran out."""
        with self._lock:
            if self._is_stopped:
                raise Stopped
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
            self._running.add(process)
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            _end(process)
            process.wait()
            self._running.discard(process)
        if self._is_stopped:
            raise Stopped
        return status

    def capture(
        self,
        command: Sequence[str | Path],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> tuple[bool, str]:
        """Whether the command succeeded, and what it printed."""
        with tempfile.TemporaryFile() as output:
            status = self.run(command, output, cwd=cwd, env=env)
            output.seek(0)
            return status == 0, output.read().decode(errors="replace")

    def stop(self) -> None:
        """End all that runs, and start nothing more."""
        with self._lock:
            self._is_stopped = True
            for process in list(self._running):
                _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # It has ended already.
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
