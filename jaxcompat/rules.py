"""Write primitives: their rules, their effects and their calls into compiled code."""

from jaxcompat._adapters.rules.axis_batching import BatchAxis
from jaxcompat._adapters.rules.compiler_hints import optimization_barrier, triton_params
from jaxcompat._adapters.rules.ffi import (
    ffi_call,
    ffi_lowering,
    include_dir,
    pycapsule,
    register_ffi_target,
)
from jaxcompat._adapters.rules.registration import (
    NotMapped,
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
from jaxcompat._adapters.rules.tracers import batch_dim, is_perturbed

__all__ = [
    "BatchAxis",
    "NotMapped",
    "Zero",
    "batch_dim",
    "control_flow_allowed_effects",
    "def_batching",
    "def_shard_local",
    "ffi_call",
    "ffi_lowering",
    "include_dir",
    "is_perturbed",
    "lowerable_effects",
    "moveaxis",
    "not_mapped",
    "optimization_barrier",
    "pycapsule",
    "register_ffi_target",
    "register_lowering",
    "triton_params",
    "zero_tangent",
]
