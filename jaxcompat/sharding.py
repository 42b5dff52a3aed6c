"""Meshes, shardings and `shard_map`."""

from jaxcompat._adapters.sharding.cpu_devices import set_cpu_device_count
from jaxcompat._adapters.sharding.layouts import Format, Layout
from jaxcompat._adapters.sharding.meshes import (
    UNSPECIFIED,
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
from jaxcompat._adapters.sharding.varying import vary_like, varying_axes

__all__ = [
    "UNSPECIFIED",
    "AbstractMesh",
    "AxisType",
    "Format",
    "Layout",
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
    "set_cpu_device_count",
    "set_mesh",
    "shard_map",
    "use_abstract_mesh",
    "vary_like",
    "varying_axes",
]
