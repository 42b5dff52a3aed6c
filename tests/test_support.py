"""The adapter suite accepts a refusal for a missing feature. This checks what is missing."""

import jax

import jaxcompat as jc
from jaxcompat._adapters.support import feature_support
from jaxcompat_history.features import FEATURES


def test_a_feature_is_missing_exactly_where_the_history_says():
    support = feature_support()
    here = jc.jax_version.release
    lacking = {name for name, feature in FEATURES.items() if not feature.releases.holds(here)}
    missing = {name for name, state in support.items() if state == "missing"}
    assert missing == lacking & support.keys()


def test_native_means_that_jax_has_it():
    support = feature_support()
    for feature, module in [("typeof", jax), ("shard_map", jax), ("axis_size", jax.lax)]:
        assert support[feature] == ("native" if hasattr(module, feature) else "adapted")
