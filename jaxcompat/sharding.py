"""Meshes, shardings and `shard_map`."""

from jaxcompat._adapters.sharding.meshes import (
    AbstractMesh,
    AxisType,
    Mesh,
    NamedSharding,
    P,
    PartitionSpec,
    get_abstract_mesh,
    is_single_device_sharding,
    make_mesh,
    make_single_device_sharding,
    reshard,
    set_mesh,
    use_abstract_mesh,
)
from jaxcompat._adapters.sharding.shard_map import axis_size, pcast, pmap, pvary, shard_map

__all__ = [
    "AbstractMesh",
    "AxisType",
    "Mesh",
    "NamedSharding",
    "P",
    "PartitionSpec",
    "axis_size",
    "get_abstract_mesh",
    "is_single_device_sharding",
    "make_mesh",
    "make_single_device_sharding",
    "pcast",
    "pmap",
    "pvary",
    "reshard",
    "set_mesh",
    "shard_map",
    "use_abstract_mesh",
]
