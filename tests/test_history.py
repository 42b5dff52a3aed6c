"""The record of JAX's history is true of the installed JAX, and the manual shows it."""

import jax
import numpy as np
import pytest
from packaging.specifiers import SpecifierSet

import jaxcompat as jc
from jaxcompat_history.behaviours import CHANGES
from jaxcompat_history.features import FEATURES
from jaxcompat_history.releases import RELEASES, numbers
from matrix import pages


def test_a_span_and_its_specifier_admit_the_same_releases():
    for span in (feature.releases for feature in FEATURES.values()):
        admitted = [row for row in RELEASES if row.jax in SpecifierSet(span.specifier)]
        assert admitted == [row for row in RELEASES if span.holds(numbers(row.jax))]
        assert 0 < len(admitted) < len(RELEASES)


def test_the_manual_is_current():
    spellings, differences = (
        (pages.DOCS / name).read_text(encoding="utf-8")
        for name in ("spellings.md", "differences.md")
    )
    cure = "Run python -m matrix.pages"
    assert spellings == pages.spellings(), cure
    assert pages.features() in differences, cure
    assert pages.behaviours() in differences, cure


def has_explicit_axes():
    mesh = jax.make_mesh((1,), ("i",)) if hasattr(jax, "make_mesh") else None
    return "Explicit" in str(getattr(mesh, "axis_types", ""))


# Each says whether the installed JAX has the new behaviour.
PROBES = {
    "random stream": lambda: jax.config.jax_threefry_partitionable,
    "mesh axes": has_explicit_axes,
    "inline": lambda: (
        type(jax.make_jaxpr(jax.jit(abs))(np.float32(1)).eqns[0].params["inline"]) is not bool
    ),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # JAX announces some changes so.
@pytest.mark.parametrize("name", CHANGES)
def test_each_change_of_behaviour_begins_where_the_history_says(name):
    assert PROBES[name]() == (jc.jax_version.release >= numbers(CHANGES[name].since))
