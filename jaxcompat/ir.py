"""Read, run, build and edit jaxprs."""

from jaxcompat._adapters.core.reexports import transformation_with_aux, user_context
from jaxcompat._adapters.ir.building import (
    dce_jaxpr,
    new_eqns,
    new_jaxpr,
    new_var,
    replace_eqns,
    replace_subjaxprs,
    wrap_init,
)
from jaxcompat._adapters.ir.debug_info import debug_info
from jaxcompat._adapters.ir.primitives import (
    call_p,
    cond_p,
    custom_jvp_call_p,
    custom_vjp_call_p,
    jit_p,
    remat_p,
    scan_p,
    shard_map_p,
    while_p,
    xla_pmap_p,
)
from jaxcompat._adapters.ir.reading import (
    bind,
    kind,
    literal_value,
    scan_layout,
    subjaxprs,
    view,
    walk,
)

__all__ = [
    "bind",
    "call_p",
    "cond_p",
    "custom_jvp_call_p",
    "custom_vjp_call_p",
    "dce_jaxpr",
    "debug_info",
    "jit_p",
    "kind",
    "literal_value",
    "new_eqns",
    "new_jaxpr",
    "new_var",
    "remat_p",
    "replace_eqns",
    "replace_subjaxprs",
    "scan_layout",
    "scan_p",
    "shard_map_p",
    "subjaxprs",
    "transformation_with_aux",
    "user_context",
    "view",
    "walk",
    "while_p",
    "wrap_init",
    "xla_pmap_p",
]
