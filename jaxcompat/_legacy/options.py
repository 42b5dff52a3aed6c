"""The config options that JAX has removed, and `jax.config` as a module."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import jax

from jaxcompat._legacy import callers, table
from jaxcompat._legacy.stand_ins import absence
from jaxcompat_history.removed import Removed

# For each option that is gone, the values under which programs ran as they do now, the default
# first. Any other value is refused, and so is every other option that the table lists.
_ON, _OFF, _EITHER = (True,), (False,), (False, True)
_HARMLESS: dict[str, tuple[Any, ...]] = {
    "jax_array": _ON,
    "jax_cpu_enable_gloo_collectives": _EITHER,  # Gloo is the default now.
    "jax_custom_vjp_disable_shape_check": _OFF,
    "jax_data_dependent_tracing_fallback": _OFF,
    "jax_default_dtype_bits": ("64",),
    "jax_dynamic_shapes": _OFF,
    "jax_eager_pmap": _ON,
    "jax_enable_custom_vjp_by_custom_transpose": _OFF,
    "jax_enable_memories": (True, False),
    "jax_exec_time_optimization_effort": (0.0,),
    "jax_host_callback_ad_transforms": _OFF,
    "jax_host_callback_outfeed": _OFF,
    "jax_memory_fitting_effort": (0.0,),
    "jax_parallel_functions_output_gda": _OFF,
    "jax_pmap_no_rank_reduction": _ON,
    "jax_pmap_shmap_merge": _EITHER,  # It chose how `pmap` computes, and not what.
    "jax_remat_opt_barrier": _ON,
    "jax_safer_randint": _ON,
    "jax_share_autotune_config_between_hosts": _OFF,
    "jax_spmd_mode": ("allow_jit", "allow_all"),
    "jax_varying_axes_in_types": _ON,
}
# The last release that had each of those that the recorded data does not show.
_UNRECORDED = {"jax_array": "0.4.6", "jax_host_callback_ad_transforms": "0.4.34"}
_RENAMED = {"jax_enable_key_reuse_checks": "jax_debug_key_reuse"}
_values: dict[str, Any] = {}


def _removed(name: str) -> Removed | None:
    """The releases that had this option, if the installed one is later."""
    last = _UNRECORDED.get(name)
    if last and table.is_after(last):
        return Removed("0", last, None)
    return table.names("options").get(name)


def _last_with(name: str) -> str:
    return (_removed(name) or table.UNRECORDED).last


def _is_missing(name: str) -> bool:
    row = _removed(name)
    return row is not None and name not in jax.config.values and table.is_served(row)


def _check(name: str, value: Any) -> None:
    if value not in _HARMLESS.get(name, ()):
        raise absence(f"The option {name}={value!r}", _last_with(name))


def _read(name: str) -> Any:
    callers.note(f"jax.config.{name}")
    if name in _RENAMED:
        return jax.config.values[_RENAMED[name]]
    if name not in _HARMLESS:
        raise absence(f"The option {name}", _last_with(name))
    return _values.get(name, _HARMLESS[name][0])


class _Flags:
    """`config.FLAGS`, on which each option was an attribute."""

    def __getattr__(self, name: str) -> Any:
        if _is_missing(name):
            return _read(name)
        if name not in (values := jax.config.values):
            raise AttributeError(f"Unrecognized config option: {name}")
        return values[name]

    def __setattr__(self, name: str, value: Any) -> None:
        jax.config.update(name, value)  # type: ignore[no-untyped-call]


def _attribute(config: Any, name: str) -> Any:
    is_old = table.is_served(table.UNRECORDED) if name == "FLAGS" else _is_missing(name)
    if is_old and not callers.is_probe(of_any_error=True):
        return _Flags() if name == "FLAGS" else _read(name)
    raise AttributeError(f"'Config' object has no attribute {name!r}")


def restore() -> None:
    """Patch the class of `jax.config`, and let `from jax.config import config` find the object."""
    cls: Any = type(jax.config)
    native_update, native_read = cls.update, cls.read

    def update(config: Any, name: str, val: Any) -> None:
        if not _is_missing(name):
            return native_update(config, name, val)  # type: ignore[no-any-return]
        callers.note(f"jax.config.{name}")
        if name in _RENAMED:
            return native_update(config, _RENAMED[name], val)  # type: ignore[no-any-return]
        _check(name, val)
        _values[name] = val

    def read(config: Any, name: str) -> Any:
        return _read(name) if _is_missing(name) else native_read(config, name)

    cls.update, cls.read, cls.__getattr__ = update, read, _attribute

    if not table.is_lost(table.UNRECORDED.last):
        return
    # An import would put the module in the place of the object. One that is loaded already is not.
    module = sys.modules.setdefault("jax.config", ModuleType("jax.config"))
    vars(module)["__getattr__"] = _in_module


def _in_module(name: str) -> Any:
    if name != "config":
        raise AttributeError(f"module 'jax.config' has no attribute {name!r}")
    callers.note("jax.config.config")
    return jax.config


@contextlib.contextmanager
def spmd_mode(new_val: str) -> Iterator[None]:
    """Operations on arrays that span processes no longer need leave."""
    _check("jax_spmd_mode", new_val)
    yield
