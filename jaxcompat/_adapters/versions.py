"""The installed versions, and the floor under them."""

import jax
import jaxlib.version
from packaging.version import Version

from jaxcompat_history.releases import RELEASES

OLDEST = Version(RELEASES[0].jax)

jax_version = Version(jax.__version__)
jaxlib_version = Version(jaxlib.version.__version__)

if jax_version.release < OLDEST.release:
    raise ImportError(
        f"jaxcompat needs JAX {OLDEST} or later, and found {jax_version}. "
        f"Upgrade with: pip install 'jax[cpu]>={OLDEST}'"
    )
