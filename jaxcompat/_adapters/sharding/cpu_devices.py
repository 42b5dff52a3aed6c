"""Split the CPU into several devices."""

from __future__ import annotations

import os
import re

import jax

from jaxcompat._adapters.probe import require
from jaxcompat._errors import InvalidValueError

_started = require("sharding.set_cpu_device_count", "jax._src.xla_bridge.backends_are_initialized")

_SETTING = "jax_num_cpu_devices"  # from 0.5.0
_FLAG = "--xla_force_host_platform_device_count"


def set_cpu_device_count(n: int) -> None:
    """Have JAX show the CPU as several devices. Call it before any array or device is made.

    Before JAX 0.5.0 it edits the environment variable `XLA_FLAGS`, which child processes inherit.

    Args:
        n: The number of devices. It overrides a count in `XLA_FLAGS`.

    Raises:
        ValueError: If `n` is not a positive integer, or JAX has started with another count.
    """
    if isinstance(n, bool) or not isinstance(n, int) or n < 1:
        raise InvalidValueError(f"The number of CPU devices must be a positive int, not {n!r}.")
    if _started():
        if (count := len(jax.local_devices(backend="cpu"))) != n:
            raise InvalidValueError(
                f"JAX has already started with {count} CPU devices, and cannot change to {n}. "
                "Call set_cpu_device_count before any array or device is made."
            )
    elif _SETTING in jax.config.values:
        jax.config.update(_SETTING, n)  # type: ignore[no-untyped-call]
    else:
        others = re.sub(rf"{_FLAG}=\S*", "", os.environ.get("XLA_FLAGS", ""))
        os.environ["XLA_FLAGS"] = f"{others} {_FLAG}={n}".strip()
