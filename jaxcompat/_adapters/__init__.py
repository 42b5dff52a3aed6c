"""The code that probes JAX, compares its version or touches one of its unstable modules.

Each may import only those above it in this list:

versions, probe     the installed release, and how to look for a name in it
util/               pytrees, tracebacks and small helpers
values/             JAX's classes for types and jaxprs, and questions about one array
traces/             making a trace, and the traces that are running
sharding/           meshes and `shard_map`
ir/                 reading, comparing and building jaxprs
rules/              the rules of primitives, callbacks and the FFI
core/               `interpret`, and what is known of a traced value
transforms/         what `jit`, `vmap` and `scan` mishandle
features, support   what the probes found
"""
