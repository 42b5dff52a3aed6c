"""Run programs in the spellings of earlier releases. tests/legacy/test_legacy.py runs this file.

Each case asserts what the old release did, and names the releases that run it natively. There it
is run on plain JAX, which is the oracle. Then every case is run after `enable()`.
"""

import contextlib
import json
import sys
import traceback
import warnings

import jax
from packaging.version import Version

from tests.legacy import old_internals, old_public_api  # noqa: F401 (they fill CASES)
from tests.legacy.cases import CASES


def cases(with_legacy):
    """The names of those that the installed release runs."""
    version = Version(jax.__version__)
    return [
        name
        for name, (first, last, _) in CASES.items()
        if first <= version and (with_legacy or version <= last)
    ]


def run(with_legacy):
    """What each case raised, or None."""
    outcomes = {}
    for name in cases(with_legacy):
        try:
            outcomes[name] = CASES[name][-1]()
        except Exception:
            outcomes[name] = traceback.format_exc()
    return outcomes


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The last releases that have a spelling deprecate it.
    with contextlib.redirect_stdout(sys.stderr):
        outcomes = {"native": run(with_legacy=False)}
        import jaxcompat.legacy

        jaxcompat.legacy.enable()
        outcomes["legacy"] = run(with_legacy=True)
    print(json.dumps(outcomes))
