"""Write primitives: their rules, their effects and their calls into compiled code."""

from jaxcompat._adapters.rules.ffi import (
    ffi_call,
    ffi_lowering,
    include_dir,
    pycapsule,
    register_ffi_target,
)
from jaxcompat._adapters.rules.registration import (
    Zero,
    control_flow_allowed_effects,
    def_batching,
    lowerable_effects,
    moveaxis,
    not_mapped,
    register_lowering,
    zero_tangent,
)
from jaxcompat._adapters.rules.shard_local import def_shard_local

__all__ = [
    "Zero",
    "control_flow_allowed_effects",
    "def_batching",
    "def_shard_local",
    "ffi_call",
    "ffi_lowering",
    "include_dir",
    "lowerable_effects",
    "moveaxis",
    "not_mapped",
    "pycapsule",
    "register_ffi_target",
    "register_lowering",
    "zero_tangent",
]
