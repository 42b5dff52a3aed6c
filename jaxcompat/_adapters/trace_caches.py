"""What JAX keys its traces on, and a way to step around the traces that it has cached."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager

import jax

from jaxcompat._adapters.probe import require

trace_settings: Callable[[], Hashable] = require("Caching traces", "jax._src.config.trace_context")
"""Every setting that can change a trace: x64, precision, named axes, the mesh and so on."""

salt_caches: Callable[[int], AbstractContextManager[None]] = require(
    "Reading a State under a bare JAX transform", "jax._src.config.jax_xla_profile_version"
)
"""Within this context, JAX reuses only traces that were made under the same number.

The setting behind it is part of every cache key on every release, and tracing never reads it.
"""


def jit_is_disabled() -> bool:
    return bool(jax.config.jax_disable_jit)
