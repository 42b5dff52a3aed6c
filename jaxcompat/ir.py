"""Read, run, build and edit jaxprs."""

from jaxcompat._adapters.ir.binding import bind, bind_params, bind_scan
from jaxcompat._adapters.ir.building import dce_jaxpr, new_jaxpr, new_var, replace_eqns
from jaxcompat._adapters.ir.equations import new_eqns, replace_subjaxprs
from jaxcompat._adapters.ir.primitives import (
    call_p,
    cond_p,
    custom_jvp_call_p,
    custom_vjp_call_p,
    jit_p,
    primitive,
    remat_p,
    scan_p,
    shard_map_p,
    while_p,
    xla_pmap_p,
)
from jaxcompat._adapters.ir.reading import kind, literal_value, subjaxprs, walk
from jaxcompat._adapters.ir.source_info import current_source_info, summarize, user_context
from jaxcompat._adapters.ir.views import (
    Call,
    Cond,
    Scan,
    ScanLayout,
    While,
    is_inlined,
    scan_layout,
    view,
)
from jaxcompat._adapters.traces.debug_info import debug_info
from jaxcompat._adapters.traces.wrapped_functions import transformation_with_aux, wrap_init

__all__ = [
    "Call",
    "Cond",
    "Scan",
    "ScanLayout",
    "While",
    "bind",
    "bind_params",
    "bind_scan",
    "call_p",
    "cond_p",
    "current_source_info",
    "custom_jvp_call_p",
    "custom_vjp_call_p",
    "dce_jaxpr",
    "debug_info",
    "is_inlined",
    "jit_p",
    "kind",
    "literal_value",
    "new_eqns",
    "new_jaxpr",
    "new_var",
    "primitive",
    "remat_p",
    "replace_eqns",
    "replace_subjaxprs",
    "scan_layout",
    "scan_p",
    "shard_map_p",
    "subjaxprs",
    "summarize",
    "transformation_with_aux",
    "user_context",
    "view",
    "walk",
    "while_p",
    "wrap_init",
    "xla_pmap_p",
]
