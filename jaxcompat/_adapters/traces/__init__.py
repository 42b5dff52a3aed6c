"""Make a trace, and learn which traces are running and what JAX caches of them."""
