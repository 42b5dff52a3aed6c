"""Compare `jaxcompat run --as` with the real releases: on single calls, and on a whole training."""

from __future__ import annotations

import json
import math
import re
import shutil
import tarfile
from typing import TYPE_CHECKING

from matrix.old_libraries import HERE, ROOT, RUN, Environment
from matrix.releases import NEWEST

if TYPE_CHECKING:
    import nox

CALLS = ROOT / "tests" / "legacy" / "old_results.py"
# Tests that come with the old libraries. flax's are in its sdist.
SAMPLE = [
    *("--pyargs", "haiku._src.jaxpr_info_test", "haiku._src.base_test"),
    *("optax.tree_utils._tree_math_test", "distrax._src.utils.transformations_test"),
    "flax-0.8.2/tests/linen/partitioning_test.py",
    "flax-0.8.2/tests/linen/linen_meta_test.py",
]


def run(session: nox.Session) -> None:
    new = _with_old_libraries(session, NEWEST.jax)
    for jax in "0.4.38", "0.6.2":
        _same_calls(Environment(session, jax), new)
    old = _with_old_libraries(session, "0.4.25")
    _same_calls(old, new)
    _same_training(old, new)
    _same_tests(old, new)


def _with_old_libraries(session: nox.Session, jax: str) -> Environment:
    env = Environment(session, jax)
    env.install("--no-deps", "-r", HERE / "requirements.txt")
    env.install("pip", "pytest")
    return env


def _same_calls(old: Environment, new: Environment) -> None:
    real = old.python(CALLS, devices=4)
    imitated = new.python(*RUN, "--as", old.jax, "--report", CALLS, devices=4)
    theirs, ours = json.loads(real.stdout), json.loads(imitated.stdout)
    named = imitated.stderr.partition("These still differ:")[2]
    differing = [key for key in theirs if theirs[key] != ours[key]]
    claim = (
        f"as {old.jax}, {len(theirs) - len(differing)} of {len(theirs)} calls agree, and the "
        f"report names the other {len(differing)}"
    )
    new.show(all(f"  {key} (" in named for key in differing), claim, differing)


def _same_training(old: Environment, new: Environment) -> None:
    (project := new.folder / "paper").mkdir()
    (project / "requirements.txt").write_text(f"jax=={old.jax}\n", encoding="utf-8")
    script = shutil.copy(HERE / "training.py", project)
    runs = old.python(script), new.python(*RUN, script)
    real, imitated = (float(done.stdout) for done in runs)
    claim = f"a pinned training ends at {imitated:.8f} under run, and at {real:.8f} on {old.jax}"
    new.show(math.isclose(real, imitated, rel_tol=1e-6), claim, runs)


def _same_tests(old: Environment, new: Environment) -> None:
    old.python("-m", "pip", "download", "--no-deps", "--no-binary", "flax", "flax==0.8.2")
    passed = []
    for env, launcher in (old, ()), (new, (*RUN, "--as", old.jax)):
        with tarfile.open(old.folder / "flax-0.8.2.tar.gz") as sdist:
            tests = [member for member in sdist if "/tests/linen/" in member.name]
            sdist.extractall(env.folder, tests, filter="data")
        (env.folder / "pytest.ini").touch()  # or pytest would find our own settings, further up
        done = env.python(*launcher, "-m", "pytest", "-q", "-rp", *SAMPLE, devices=4)
        passed.append(set(re.findall(r"(?m)^PASSED (.*)", done.stdout)))
    lost = sorted(passed[0] - passed[1])
    claim = f"of {len(passed[0])} of their own tests that pass on {old.jax}, run loses {len(lost)}"
    new.show(passed[0] and len(lost) <= len(passed[0]) / 20, f"{claim}: {lost}", done.stdout)
