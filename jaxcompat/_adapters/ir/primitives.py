"""The primitives whose equations hold jaxprs."""

from __future__ import annotations

from jaxcompat._adapters.core.primitive import Primitive
from jaxcompat._adapters.probe import native
from jaxcompat._adapters.versions import jax_version

call_p: Primitive = native("ir.call_p")
cond_p: Primitive = native("ir.cond_p")
custom_jvp_call_p: Primitive = native("ir.custom_jvp_call_p")
jit_p: Primitive = native("ir.jit_p")
remat_p: Primitive = native("ir.remat_p")
scan_p: Primitive = native("ir.scan_p")
shard_map_p: Primitive = native("ir.shard_map_p")
while_p: Primitive = native("ir.while_p")
xla_pmap_p: Primitive = native("ir.xla_pmap_p")

# Through 0.6.0, tracing puts another primitive in its place, and only that one is in jaxprs.
# Its name outlived it, so no probe can tell.
_CUSTOM_VJP = "custom_vjp_call_jaxpr_p" if jax_version.release < (0, 6, 1) else None
custom_vjp_call_p: Primitive = native("ir.custom_vjp_call_p", _CUSTOM_VJP)
