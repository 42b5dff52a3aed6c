"""The primitives whose equations hold jaxprs."""

from __future__ import annotations

from jaxcompat._adapters.probe import native, require
from jaxcompat._adapters.versions import jax_version

call_p = native("ir.call_p")
cond_p = native("ir.cond_p")
custom_jvp_call_p = native("ir.custom_jvp_call_p")
jit_p = native("ir.jit_p")
remat_p = native("ir.remat_p")
scan_p = native("ir.scan_p")
shard_map_p = native("ir.shard_map_p")
while_p = native("ir.while_p")
xla_pmap_p = native("ir.xla_pmap_p")

# Through 0.6.0, tracing puts another primitive in its place, and only that one is in jaxprs.
# Its name outlived it, so no probe can tell.
if jax_version.release < (0, 6, 1):
    custom_vjp_call_p = require(
        "ir.custom_vjp_call_p", "jax._src.custom_derivatives.custom_vjp_call_jaxpr_p"
    )
else:
    custom_vjp_call_p = native("ir.custom_vjp_call_p")
