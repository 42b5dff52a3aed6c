"""`jit`: its warm path, its checked path, and compiling ahead of time."""
