import jax
import pytest

from jaxcompat._adapters.support import feature_support
from jaxcompat._errors import UnsupportedFeatureError


@pytest.fixture
def has():
    """Whether JAX has a feature. Where it has not, each of `uses` must refuse to be called.

    tests/test_support.py checks that a feature is missing only where the docs say so.
    """

    def check(feature, *uses):
        if feature_support()[feature] != "missing":
            return True
        for use in uses:
            with pytest.raises(UnsupportedFeatureError, match=f"JAX {jax.__version__}. It needs"):
                use()
        return False

    return check


@pytest.fixture
def on_cpu():
    """For the tests that need several devices, or a handler compiled for the CPU."""
    with jax.default_device(jax.devices("cpu")[0]):
        yield
