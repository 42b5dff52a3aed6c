"""The tools that record and report the matrix."""

import os
import subprocess
import sys
import types
import zipfile

import jax
import pytest
from packaging.version import Version

from jaxcompat_cli.environments import recipes
from matrix import discover, nightly, report, results
from matrix.releases import NEWEST, OLDEST, RELEASES, ROWS


def test_releases_are_in_order_and_each_row_has_a_python_that_it_supports():
    assert list(RELEASES) == sorted(RELEASES, key=Version)
    for release, python, _ in ROWS.values():
        assert Version(release.oldest_python) <= Version(python) <= Version(release.newest_python)
    assert len(ROWS) > len(RELEASES)


def passed(on_backend, elsewhere):
    notes = [[("on_backend", True)]] * on_backend + [[]] * elsewhere
    return [types.SimpleNamespace(user_properties=note) for note in notes]


def test_a_run_records_itself_and_the_report_shows_only_what_ran(tmp_path):
    results.record(OLDEST.jax, {"passed": passed(1, 2), "skipped": "d"}, 1.0, tmp_path)
    results.record(NEWEST.jax, {"passed": passed(2, 0), "error": "c"}, 1.0, tmp_path)
    loaded = results.load(tmp_path).items()
    found = {("cpu", row): {**result, "backend": "cpu"} for (_, row), result in loaded}
    assert found["cpu", OLDEST.jax]["jax"] == jax.__version__
    total, page = len(RELEASES), report.page(found)
    assert f"CPU: **1 of {total}** pass, 1 fail, {total - 2} not run. GPU: not run." in page
    assert "| 3 passed, 1 skipped at" in page
    assert "| **1 failed**, 2 passed, 0 skipped at" in page
    assert "| 0.5.0 |  |  |  | not run | not run |" in page


def test_discover_finds_new_releases_and_gaps():
    published = [*RELEASES, "0.4.24", "99.0.0", "0.4.25.1", "99.1.0rc1"]
    assert discover.missing(published) == ["0.4.25.1", "99.0.0"]


def test_a_gpu_run_on_the_installed_jax_counts_if_anything_ran_there(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no git
    row = f"{NEWEST.jax}-installed"
    for on_gpu, verdict in ((2, f"**1 of {len(RELEASES)}** pass, "), (0, "pass, 1 fail")):
        results.record(row, {"passed": passed(on_gpu, 1)}, 1.0, tmp_path)
        (result,) = results.load(tmp_path).values()
        found = {("gpu", row): {**result, "backend": "gpu"}}
        assert verdict in report.summary(found).partition("GPU: ")[2]
        assert f"passed ({on_gpu} on the GPU), 0 skipped at `sha256:" in report.page(found)


@pytest.mark.parametrize(
    ("plugin", "nvcc", "fault"),
    [
        ("  # via jax-cuda12-plugin==1", "12.9", "no CUDA plugin"),
        ("jax-cuda12-plugin==2", "12.9", "beside jaxlib 1"),
        ("jax-cuda12-plugin==1", "12.6.77", "ptxas"),
        ("jax-cuda12-plugin==1", "12.6.85", "None"),
    ],
)
def test_a_gpus_packages_must_belong_together(plugin, nvcc, fault):
    assert fault in str(recipes.cuda_fault(f"jaxlib==1\n{plugin}\nnvidia-cuda-nvcc-cu12=={nvcc}\n"))


@pytest.mark.installs
@pytest.mark.parametrize("version", ["99.0.0.dev20990101", NEWEST.jax])
def test_nightly_takes_a_pre_release_and_refuses_a_tested_one(version, tmp_path):
    for name in ("jax", "jaxlib"):
        with zipfile.ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            info = f"{name}-{version}.dist-info"
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    target = tmp_path / "site"
    install = [sys.executable, "-m", "uv", "pip", "install", "--offline", "--target", str(target)]
    subprocess.run([*install, "--no-index", *nightly.arguments(str(tmp_path))], check=True)
    check = [sys.executable, "-m", "matrix.nightly"]
    env = os.environ | {"PYTHONPATH": str(target)}
    done = subprocess.run(check, cwd=results.ROOT, env=env, capture_output=True, text=True)
    assert (done.returncode == 0) == (version != NEWEST.jax)
    assert version in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("option", "message"), [("--jax=0.0.1", "Asked for JAX 0.0.1"), ("--backend=gpu", "are on cpu")]
)
def test_the_suite_refuses_the_wrong_jax_or_backend(option, message, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    command = [sys.executable, "-m", "pytest", option, "--collect-only", __file__]
    run = subprocess.run(command, cwd=results.ROOT, capture_output=True, text=True)
    assert run.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in run.stderr
