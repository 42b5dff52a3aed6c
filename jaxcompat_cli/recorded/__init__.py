"""What each JAX release has, and what to write in place of a name that fails."""
