import os

# These must be set before a backend starts.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["XLA_FLAGS"] = " ".join(
    ["--xla_force_host_platform_device_count=4", os.environ.get("XLA_FLAGS", "")]
).strip()
# The programs are tiny and run once, so optimising their machine code is most of the suite's time.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# A GPU would otherwise multiply float32 matrices in TF32, to three digits.
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "float32")
