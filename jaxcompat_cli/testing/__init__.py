"""Behind `jaxcompat test`: run a command on several releases, and say what came of it."""
