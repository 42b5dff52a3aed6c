"""How an array lies in a device's memory. 0.7.0 gave the name `Layout` to the other class."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import native, needs, optional, require, unavailable
from jaxcompat._adapters.versions import jax_version
from jaxcompat_history.features import FEATURES

if TYPE_CHECKING:
    from jax.experimental.layout import Format as Format
    from jax.experimental.layout import Layout as Layout
elif jax_version.release >= (0, 7):  # No probe can tell what a name means.
    Format, Layout = native("sharding.Format"), native("sharding.Layout")
else:
    Format, Layout = (unavailable(f"sharding.{x}", needs(x)) for x in ("Format", "Layout"))
    if FEATURES["Layout"].releases.holds(jax_version.release):
        Layout = require("sharding.Layout", "jax._src.layout.DeviceLocalLayout")
    if FEATURES["Format"].releases.holds(jax_version.release):
        Format = optional("sharding.Format") or native("sharding.Layout")
