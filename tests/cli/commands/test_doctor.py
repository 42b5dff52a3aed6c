"""`jaxcompat doctor`, on environments made of metadata and a few files."""

import json
import os
import shlex
import sys
import textwrap
from importlib import metadata
from pathlib import Path

import pytest
from packaging.version import Version

from jaxcompat_cli.doctor import environment, packages
from jaxcompat_cli.recorded import surface

ROOT = Path(__file__).parents[3]
# Enough of a JAX to pass the trial at once. jaxcompat does not import on it.
WORKING_JAX = """
from unittest.mock import MagicMock
import sys
jax = sys.modules["jax"] = sys.modules["jax.scipy"] = sys.modules["jax.scipy.linalg"] = MagicMock()
jax.jit()().tolist.return_value = [0.5, 0.5]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Adds a distribution to an environment that starts empty."""
    site = tmp_path / "site-packages"
    real = metadata.distributions
    monkeypatch.setattr(metadata, "distributions", lambda: real(path=[str(site)]))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(site), str(ROOT)]))

    def install(name, version, *requires, files=()):
        info = site / f"{name.replace('-', '_')}-{version}.dist-info"
        info.mkdir(parents=True)
        fields = [
            f"Name: {name}",
            f"Version: {version}",
            *(f"Requires-Dist: {r}" for r in requires),
        ]
        (info / "METADATA").write_text("\n".join(fields))
        (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))
        for file in files:
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            (site / file).write_text(textwrap.dedent(files[file]))

    return install


@pytest.fixture
def install_jax(install):
    def install_jax(version, code=WORKING_JAX, jaxlib=None):
        install("jax", version, f"jaxlib>={version}", files={"jax.py": code} if code else {})
        install("jaxlib", jaxlib or version)

    return install_jax


@pytest.fixture
def doctor(cli):
    def doctor(*names):
        status, out, _ = cli("doctor", "--format", "json", *names)
        return {"status": status, **json.loads(out)}

    return doctor


def test_a_sound_environment_needs_no_change(install, install_jax, cli):
    install_jax("0.6.2")
    install("numpy", "2.5.0")  # later than this JAX, and harmless
    install("fine", "1", "jax", files={"fine.py": "import jax\njax.experimental.pjit.pjit_p"})
    status, out, _ = cli("doctor")
    assert (status, out.splitlines()[-1]) == (0, "Nothing needs to change.")
    assert "numpy 2.5.0" in out


@pytest.mark.parametrize(
    ("jax", "jaxlib", "others", "problem"),
    [
        ("0.4.20", "0.4.20", {}, "jax 0.4.20 is below 0.4.25"),
        ("0.5.0", "0.6.0", {}, "jaxlib 0.6.0 is newer than jax 0.5.0"),
        ("0.6.0", "0.5.0", {}, "needs jaxlib>=0.6.0, and 0.5.0 is installed"),
        ("0.4.25", "0.4.25", {"numpy": "2.5.0"}, "numpy 2.5.0 is too new for jax 0.4.25"),
        ("0.6.0", "0.6.0", {"jax-cuda12-pjrt": "0.5.0"}, "0.5.0 is not built for jaxlib 0.6.0"),
        ("0.6.0", "0.6.0", {"jax-cuda12-plugin": "0.6.0"}, "needs jax-cuda12-pjrt"),
        ("0.8.0", "0.8.0", {f"jax-cuda{n}-pjrt": "0.8.0" for n in (12, 13)}, "can load only one"),
    ],
)
def test_parts_that_do_not_belong_together(install, install_jax, jax, jaxlib, others, problem):
    install_jax(jax, jaxlib=jaxlib)
    for name, version in others.items():
        install(name, version)
    (found,) = environment.problems(packages.installed(), None)
    assert problem in found


def test_a_jax_that_kills_python_is_reported_with_a_cure(install, install_jax, cli):
    install_jax("0.11.1", "import os, signal; os.kill(os.getpid(), signal.SIGKILL)")
    install("scipy", "1.99.0")
    install("jax-cuda12-pjrt", "0.11.1")
    status, out, _ = cli("doctor")
    assert status == 1
    assert "scipy 1.99.0 may be too new for jax 0.11.1" in out
    assert "it crashes Python" in out
    pins = ["--exclude-newer=2026-08-19", "jax[cuda12]==0.11.1"]
    assert shlex.split(out.splitlines()[-1])[-2:] == pins


def test_the_command_that_mends_an_environment_asks_for_what_belongs_together(install):
    index = [row.jax for row in surface.RELEASES].index("0.4.35")
    command = lambda: shlex.split(environment.install_command(packages.installed(), index))
    assert command()[-4:] == ["jax[cpu]==0.4.35", "numpy<2.2", "scipy<1.15", "ml-dtypes<0.6"]
    install("jax-cuda12-pjrt", "0.4.35")
    assert "jax-cuda12-plugin==0.4.34" in command()


def test_dependencies_and_requirements_narrow_the_releases(
    install, install_jax, doctor, monkeypatch
):
    monkeypatch.setattr(environment, "installable", lambda: surface.EVERY)
    install_jax("0.12.1")
    base = {
        "base/late.py": "import jax\ndef f(): return jax.core.ConcreteArray, jax.never_was",
        "base/top.py": "from jax.experimental import maps",
        "base/tests/old.py": "import jax\njax.experimental.key_reuse.reuse_key",
    }
    install("base", "1", "jax; extra == 'more'", files=base)
    install("paper", "2", "base", "jax>=0.4.27", "absent")
    install("other", "3", "jax>=0.8")
    found = doctor("Paper")
    suits = ["0.4.27", "0.4.28", "0.4.29", "0.4.30"]
    assert [(p["name"], p["suits"][0]) for p in found["packages"]] == [
        ("base", "0.4.25"),
        ("paper", "0.4.27"),
    ]
    assert (found["status"], found["suits"], found["recommended"]) == (1, suits, "0.4.30")
    assert [(one["name"], one["at_import"]) for one in found["breaks"]] == [
        ("jax.experimental.maps", True),
        ("jax.core.ConcreteArray", False),
    ]
    assert doctor()["suits"] == []


def test_the_real_jax_says_what_run_covers(install, install_jax, doctor):
    """The metadata names the newest release, so that each of these is a break."""
    install_jax("0.12.1", code=None)
    code = """
        import jax.numpy as jnp, jax
        jax.tree_map, jax.lax.pdot, jax._src.core.Sublevel
        jax.core.Var("", 1), jax.sharding.PmapSharding.default(1), jax.util.safe_zip.cache_clear
        jnp.reshape(0, newshape=1)
        jnp.zeros(1).device_buffer
        jax.config.update("jax_spmd_mode", "allow_all")
        jax.config.update("jax_host_callback_inline", True)
        from jax.config import config
        jax.ShapeDtypeStruct((), float, {})
        jax.interpreters.mlir.emit_python_callback(1, 2, 3, 4, 5, 6, True)
        """
    install("paper", "1", "jax", files={"paper.py": code})
    found = {one["name"]: one["run"] for one in doctor()["breaks"]}
    here = Version(sys.modules["jax"].__version__)
    assert found["jax.tree_map"] == "restored"
    assert found["jax.lax.pdot"] == ("no" if here > Version("0.4.30") else "restored")
    assert found["jax.core.Var"] == "restored"
    if here > Version("0.9.2"):
        assert found["jax.sharding.PmapSharding"] == found["jax.util.safe_zip"] == "imports"
    assert found["jax._src.core.Sublevel"] == ("no" if here > Version("0.4.35") else "restored")
    assert found["jax.numpy.reshape"] == ("restored" if here > Version("0.4.35") else "no")
    assert found["jax.Array.device_buffer"] == found["jax.config.jax_spmd_mode"] == "restored"
    assert found["jax.ShapeDtypeStruct"] == ("restored" if here > Version("0.4.30") else "no")
    assert found["jax.interpreters.mlir.emit_python_callback"] == "no"
    if here > Version("0.4.34"):
        assert found["jax.config.jax_host_callback_inline"] == "no"


def test_a_module_of_jaxs_that_needs_an_absent_package(install, install_jax, doctor):
    install_jax("0.12.1", code=None)
    hide = "import sys; sys.modules['scipy.sparse'] = sys.modules['scipy.sparse.linalg'] = None"
    files = {"thin.py": "from jax.experimental.sparse import BCOO", "sitecustomize.py": hide}
    install("thin", "1", "jax", files=files)
    found = doctor()
    assert found["status"] == 1
    assert "scipy" in found["problems"][0]
    # Another JAX is advised only if this one does not run at all, as old ones do not without SciPy.
    assert (found["install"] is not None) == any("does not run" in x for x in found["problems"])


def test_an_unrecorded_jax_beside_a_new_scipy(install, install_jax):
    install_jax("0.4.23")
    install("scipy", "1.14.0")
    assert "scipy 1.14.0 may be too new" in [*environment.problems(packages.installed(), None)][1]


def test_no_jax_at_all(install, doctor):
    install("paper", "1", "jax")
    found = doctor()
    assert found["problems"] == ["jax is not installed.", "jaxlib is not installed."]
    assert found["status"] == 1
    assert "jax[cpu]==" in found["install"]


def test_a_file_that_cannot_be_read_is_named(install, install_jax, cli):
    install_jax("0.6.2")
    install("paper", "1", "jax", files={"paper.py": "import jax\nprint 'old'"})
    status, _, err = cli("doctor")
    assert status == 2
    assert "paper.py" in err


def test_a_package_that_is_not_installed(install, cli):
    install("equinox", "1")
    status, _, err = cli("doctor", "equinx")
    assert status == 2
    assert "Did you mean equinox?" in err


@pytest.mark.parametrize(
    ("python", "specifier"),
    [((3, 10), "<0.7"), ((3, 11), "<0.11"), ((3, 12), ""), ((3, 14), ">=0.7.1")],
)
def test_the_releases_that_each_python_can_install(python, specifier):
    assert environment.installable(python) == surface.admitted(specifier)


def test_this_python_can_install_this_jax(installed):
    assert installed in [r.jax for r in surface.among(environment.installable(), surface.RELEASES)]
