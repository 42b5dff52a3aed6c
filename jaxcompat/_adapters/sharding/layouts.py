"""How an array lies in a device's memory. 0.7.0 gave the name `Layout` to the other class."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxcompat._adapters.probe import find, native, needs, require

if TYPE_CHECKING:
    from jax.experimental.layout import Format as Format
    from jax.experimental.layout import Layout as Layout
elif find("jax.experimental.layout.Format"):
    Format = native("sharding.Format")
    Layout = find("jax._src.layout.DeviceLocalLayout") or native("sharding.Layout")
else:
    Format = require("sharding.Format", "jax.experimental.layout.Layout", releases=needs("layouts"))
    Layout = native("sharding.Layout", "DeviceLocalLayout")
