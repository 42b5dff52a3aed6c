"""Which features the installed JAX has of its own, which we adapt, and which it lacks."""

from __future__ import annotations

from typing import Any, Literal

import jax

from jaxcompat._adapters import (
    callbacks,
    ffi,
    higher_order,
    manual,
    meshes,
    names,
    primitives,
    runtime,
    trace_token,
    trees,
    types,
)
from jaxcompat._adapters.probe import FOUND, find, is_available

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
        "typeof": _wrapped(find("jax.typeof"), types.typeof),
        "unmapped_aval": _exported(primitives.unmapped_aval),
        "DebugInfo": _exported(names.DebugInfo),
        "JaxprEqnContext": _exported(names.JaxprEqnContext),
        "CallPrimitive": _exported(names.CallPrimitive),
        "xla_pmap_p": _exported(higher_order.xla_pmap_p),
        "trace token": _exported(trace_token.current_token),
        "current trace": _exported(
            names.take_current_trace, names.set_current_trace, names.TraceTag
        ),
        "pure_callback vmap_method": _wrapped(callbacks.HAS_VMAP_METHOD),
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
        "shard_map": _exported(manual.shard_map, manual.jax_shard_map),
        "shard_map axis_names": (
            _exported(manual.shard_map, manual.jax_shard_map) if manual.HAS_PARTIAL else "missing"
        ),
        "pcast": _exported(manual.pcast, manual.jax_pvary),
        "axis_size": _exported(manual.axis_size),
        "tree functions with paths": _exported(trees.flatten_with_path),
        "enable_x64": _wrapped("enable_x64" in vars(jax), runtime.jax_enable_x64),
    }
