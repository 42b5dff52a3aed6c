"""The config options that JAX has removed, and `jax.config` as a module."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

import jax

from jaxcompat._adapters.legacy import callers
from jaxcompat._adapters.legacy.stand_ins import refusal
from jaxcompat._adapters.legacy.table import is_after


class _Option(NamedTuple):
    last: str
    values: tuple[Any, ...]  # those under which programs ran as they do now, the default first


_ON, _OFF, _EITHER = (True,), (False,), (False, True)
_REMOVED = {
    "jax_array": _Option("0.4.6", _ON),
    "jax_parallel_functions_output_gda": _Option("0.4.25", _OFF),
    "jax_host_callback_ad_transforms": _Option("0.4.34", _OFF),
    "jax_host_callback_outfeed": _Option("0.4.34", _OFF),
    "jax_enable_memories": _Option("0.4.38", (True, False)),
    "jax_share_autotune_config_between_hosts": _Option("0.4.37", _OFF),
    "jax_spmd_mode": _Option("0.6.0", ("allow_jit", "allow_all")),
    "jax_eager_pmap": _Option("0.5.3", _ON),
    "jax_remat_opt_barrier": _Option("0.5.3", _ON),
    "jax_cpu_enable_gloo_collectives": _Option("0.7.2", _EITHER),  # Gloo is the default now.
    "jax_data_dependent_tracing_fallback": _Option("0.5.3", _OFF),
    "jax_varying_axes_in_types": _Option("0.6.0", _ON),
    "jax_custom_vjp_disable_shape_check": _Option("0.8.1", _OFF),
    "jax_safer_randint": _Option("0.8.3", _ON),
    "jax_dynamic_shapes": _Option("0.8.1", _OFF),
    "jax_pmap_no_rank_reduction": _Option("0.8.3", _ON),
    "jax_pmap_shmap_merge": _Option("0.9.2", _ON),
    "jax_default_dtype_bits": _Option("0.9.2", ("64",)),
    "jax_enable_custom_vjp_by_custom_transpose": _Option("0.9.2", _OFF),
    "jax_exec_time_optimization_effort": _Option("0.11.0", (0.0,)),
    "jax_memory_fitting_effort": _Option("0.11.0", (0.0,)),
}
_RENAMED = {"jax_enable_key_reuse_checks": "jax_debug_key_reuse"}
_values: dict[str, Any] = {}


def _is_missing(name: str) -> bool:
    is_removed = name in _RENAMED or (name in _REMOVED and is_after(_REMOVED[name].last))
    return is_removed and name not in jax.config.values


def _check(name: str, value: Any) -> None:
    if value not in _REMOVED[name].values:
        raise refusal(f"The option {name}={value!r}", _REMOVED[name].last)


def _read(name: str) -> Any:
    callers.note(f"jax.config.{name}")
    if name in _RENAMED:
        return jax.config.values[_RENAMED[name]]
    return _values.get(name, _REMOVED[name].values[0])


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
    if (name == "FLAGS" or _is_missing(name)) and not callers.is_probe():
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
