import os

# Both must be set before a backend starts.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["XLA_FLAGS"] = " ".join(
    ["--xla_force_host_platform_device_count=4", os.environ.get("XLA_FLAGS", "")]
).strip()
