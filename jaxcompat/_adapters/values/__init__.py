"""JAX's classes for types and jaxprs, and questions about one array."""
