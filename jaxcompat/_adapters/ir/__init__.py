"""Behind `jaxcompat.ir`."""
