"""What JAX's `jit`, `vmap` and `scan` mishandle or hide, for our transforms. None is exported."""
