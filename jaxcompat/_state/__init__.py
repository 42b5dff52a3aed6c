"""State, the per-thread frames that hold its traced values, and tracing to a jaxpr."""
