"""jaxcompat beside plain JAX and its peers. Run them with `nox -s bench`."""
