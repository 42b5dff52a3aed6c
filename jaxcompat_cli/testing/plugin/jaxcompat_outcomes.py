"""A pytest plugin that writes down each failure as it happens, so that a hang loses none.

It runs in the project's environment, on Python 3.9 or later, and is alone in its folder.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

# Taken out, so that workers of pytest-xdist, and a pytest that a test starts, write nothing.
_FILE = os.environ.pop("JAXCOMPAT_OUTCOMES", None)


def _write(**record: object) -> None:
    if _FILE is not None:
        with open(_FILE, "a", encoding="utf-8") as file:
            print(json.dumps(record), file=file)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _write(failed=report.nodeid)
    elif report.passed and report.when == "call":
        _write(passed=report.nodeid)


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _write(failed=report.nodeid)


def pytest_sessionfinish() -> None:
    if _FILE and os.environ.get("JAXCOMPAT_WANTS_GPU") and "jax" in sys.modules:
        _write(backend=sys.modules["jax"].default_backend())
