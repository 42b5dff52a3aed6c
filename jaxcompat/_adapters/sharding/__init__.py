"""Behind `jaxcompat.sharding`."""
