"""Which features the installed JAX has of its own, which we adapt, and which it lacks."""

from __future__ import annotations

from typing import Any, Literal

import jax

from jaxcompat._adapters.ir import primitives
from jaxcompat._adapters.probe import FOUND, is_available, optional
from jaxcompat._adapters.rules import ffi, pure_callback, registration
from jaxcompat._adapters.sharding import meshes, shard_map
from jaxcompat._adapters.traces import current_trace, primitive, running_traces, runtime
from jaxcompat._adapters.util import trees
from jaxcompat._adapters.values import types

Support = Literal["native", "adapted", "missing"]


def _exported(ours: Any, *needs: Any) -> Support:
    """Native if the object that we export is JAX's own."""
    return _wrapped(any(ours is found for found in FOUND.values()), ours, *needs)


def _wrapped(jax_has_it: Any, *needs: Any) -> Support:
    if not all(map(is_available, needs)):
        return "missing"
    return "native" if jax_has_it else "adapted"


def feature_support() -> dict[str, Support]:
    """The features that differ by release. "native" means that JAX has it in today's form."""
    return {
        "typeof": _wrapped(optional("core.typeof"), types.typeof),
        "unmapped_aval": _exported(registration.unmapped_aval),
        "DebugInfo": _exported(types.DebugInfo),
        "JaxprEqnContext": _exported(types.JaxprEqnContext),
        "CallPrimitive": _exported(primitive.CallPrimitive),
        "xla_pmap_p": _exported(primitives.xla_pmap_p),
        "trace token": _wrapped(running_traces.LINKED, running_traces.current_trace),
        "current trace": _exported(
            current_trace.take_current_trace,
            current_trace.set_current_trace,
            current_trace.TraceTag,
        ),
        "pure_callback vmap_method": _wrapped(pure_callback.HAS_VMAP_METHOD),
        "ffi_lowering": _exported(ffi.ffi_lowering, ffi.include_dir, ffi.pycapsule),
        "ffi_call": _wrapped(ffi.IS_CURRIED, ffi.jax_ffi_call, ffi.register_ffi_target),
        "ffi_call layouts and aliases": (
            "native" if "input_output_aliases" in ffi.ACCEPTED else "missing"
        ),
        "make_mesh": _wrapped(meshes.HAS_AXIS_TYPES, meshes.AxisType),
        "set_mesh": _exported(meshes.set_mesh),
        "AbstractMesh": _exported(meshes.AbstractMesh),
        "explicit sharding": _exported(
            meshes.reshard, meshes.get_abstract_mesh, meshes.use_abstract_mesh
        ),
        "shard_map": _exported(shard_map.shard_map, shard_map.jax_shard_map),
        "shard_map axis_names": (
            _exported(shard_map.shard_map, shard_map.jax_shard_map)
            if shard_map.HAS_PARTIAL
            else "missing"
        ),
        "pcast": _exported(shard_map.pcast, shard_map.jax_pvary),
        "axis_size": _exported(shard_map.axis_size),
        "tree functions with paths": _exported(trees.flatten_with_path),
        "enable_x64": _wrapped("enable_x64" in vars(jax), runtime.jax_enable_x64),
    }
