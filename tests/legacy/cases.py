"""Collect the programs in old spellings, with the releases that run each natively."""

import numpy as np
from packaging.version import Version

CASES = {}
X = np.arange(4.0, dtype=np.float32)


def native(last, first="0.4.25"):
    def register(case):
        CASES[case.__name__] = Version(first), Version(last), case

    return register
