"""Behind `jaxcompat.core`, and `enable_x64`, `get_backend` and `JaxRuntimeError`."""
