"""JAX's transforms, made aware of State. None of them knows a JAX version."""
