"""The record of JAX's history is true of the installed JAX, and the manual shows it."""

from packaging.specifiers import SpecifierSet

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
