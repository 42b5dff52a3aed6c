"""What the stateful `shard_map` must know of a mesh."""

from __future__ import annotations

from typing import Any

import jax

from jaxcompat._adapters.probe import find
from jaxcompat._adapters.sharding.meshes import HAS_AXIS_TYPES, current_mesh
from jaxcompat._adapters.values.types import ShapedArray
from jaxcompat._errors import InvalidValueError

_abstract_mesh = find("jax.sharding.get_abstract_mesh")


def mesh_in_use(given: object) -> Any:
    """The mesh that a `shard_map` which was given this one maps over."""
    mesh = current_mesh() if given is None else given
    if mesh is None and _abstract_mesh is not None:
        mesh = _abstract_mesh()
    if not getattr(mesh, "shape", None):
        raise InvalidValueError("shard_map has no mesh. Pass mesh=, or call set_mesh first.")
    return mesh


def explicit_spec(aval: ShapedArray) -> Any:
    """The PartitionSpec in a type whose mesh has an Explicit axis, and None for any other type."""
    if not HAS_AXIS_TYPES or not hasattr(aval, "sharding"):
        return None
    is_explicit = jax.sharding.AxisType.Explicit in aval.sharding.mesh.axis_types
    return aval.sharding.spec if is_explicit else None


def has_explicit_axes(mesh: Any) -> bool:
    return HAS_AXIS_TYPES and jax.sharding.AxisType.Explicit in (mesh.axis_types or ())
