"""`legacy.enable()`. It patches JAX for good, so all that calls it runs in another process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from matrix import legacy_names
from tests.legacy import old_spellings, promises


def outcomes_of(script):
    command = [sys.executable, "-m", script.__name__]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def spellings():
    return outcomes_of(old_spellings)


@pytest.fixture(scope="module")
def kept():
    return outcomes_of(promises)


@pytest.mark.parametrize("case", old_spellings.cases(with_legacy=True))
def test_an_old_spelling_does_the_same_natively_and_after_enable(spellings, case):
    if case in old_spellings.cases(with_legacy=False):
        assert spellings["native"][case] is None, spellings["native"][case]
    assert spellings["legacy"][case] is None, spellings["legacy"][case]


@pytest.mark.parametrize("promise", promises.PROMISES)
def test_enable_keeps_its_promise(kept, promise):
    assert kept[promise] is None, kept[promise]


def test_the_table_of_removed_names_is_current():
    assert legacy_names.FILE.read_text(encoding="utf-8") == legacy_names.text(), (
        "Run `python -m matrix.legacy_names`."
    )
