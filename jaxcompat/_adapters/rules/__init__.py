"""Behind `jaxcompat.rules` and `pure_callback`."""
