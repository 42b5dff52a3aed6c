"""The adapter suite accepts a refusal for a missing feature. This checks what is missing."""

import re
from pathlib import Path

import jax
from packaging.version import Version

import jaxcompat as jc
from jaxcompat._adapters.support import feature_support

PAGE = Path(__file__).parents[1] / "docs" / "differences.md"


def test_a_feature_is_missing_exactly_where_the_docs_say():
    text = PAGE.read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \| ([\d.]+) or (later|earlier) \|", text, re.MULTILINE)
    here, support = jc.jax_version.release[:3], feature_support()
    lacking = {
        feature
        for feature, limit, side in rows
        if (here < Version(limit).release if side == "later" else here > Version(limit).release)
    }
    assert {feature for feature, _, _ in rows} <= support.keys()
    assert {feature for feature, state in support.items() if state == "missing"} == lacking


def test_native_means_that_jax_has_it():
    support = feature_support()
    for feature, module in [("typeof", jax), ("shard_map", jax), ("axis_size", jax.lax)]:
        assert support[feature] == ("native" if hasattr(module, feature) else "adapted")
