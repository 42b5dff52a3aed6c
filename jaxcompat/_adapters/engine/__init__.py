"""What State and the transforms need from JAX's internals. None of it is exported."""
