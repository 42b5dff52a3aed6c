"""One API for state, tracing and JAX internals, on every JAX release since 0.4.25."""
