"""The only code that probes JAX, compares its version or touches one of its unstable modules."""
