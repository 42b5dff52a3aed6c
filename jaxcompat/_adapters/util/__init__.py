"""Behind `jaxcompat.util`."""
