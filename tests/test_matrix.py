"""The tools that record and report the matrix."""

import subprocess
import sys

import jax
import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from matrix import discover, gpu, report, results
from matrix.releases import NEWEST, OLDEST, RELEASES, ROWS


def test_releases_are_in_order_and_each_row_has_a_python_that_it_supports():
    assert list(RELEASES) == sorted(RELEASES, key=Version)
    assert all(row.python in SpecifierSet(row.requires_python) for row in ROWS.values())
    assert len(ROWS) > len(RELEASES)


def test_a_run_records_itself_and_the_report_shows_only_what_ran(tmp_path):
    results.record(OLDEST.row, {"passed": "abc", "skipped": "d"}, 1.0, tmp_path)
    results.record(NEWEST.row, {"passed": "ab", "error": "c"}, 1.0, tmp_path)
    found = {("cpu", row): result for (_, row), result in results.load(tmp_path).items()}
    assert found["cpu", OLDEST.row]["jax"] == jax.__version__
    total, page = len(RELEASES), report.page(found)
    assert f"CPU: **1 of {total}** pass, 1 fail, {total - 2} not run. GPU: not run." in page
    assert "| 3 passed, 1 skipped at" in page
    assert "| **1 failed**, 2 passed, 0 skipped at" in page
    assert "| 0.5.0 |  |  |  | not run | not run |" in page


def test_discover_finds_new_releases_and_gaps():
    published = [*RELEASES, "0.4.24", "99.0.0", "0.4.25.1", "99.1.0rc1"]
    assert discover.missing(published) == ["0.4.25.1", "99.0.0"]


def test_a_cpu_only_resolution_has_no_cuda_plugin():
    assert gpu.plugin_in("jax==1\njaxlib==1\n  # via jax-cuda12-plugin==1") is None
    assert gpu.plugin_in("jax==1\njax-cuda12-plugin==1\n") == "jax-cuda12-plugin==1"


@pytest.mark.parametrize(
    ("option", "message"), [("--jax=0.0.1", "Asked for JAX 0.0.1"), ("--backend=gpu", "are on cpu")]
)
def test_the_suite_refuses_the_wrong_jax_or_backend(option, message, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    command = [sys.executable, "-m", "pytest", option, "--collect-only", __file__]
    run = subprocess.run(command, cwd=results.ROOT, capture_output=True, text=True)
    assert run.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in run.stderr
