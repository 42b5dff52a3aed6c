"""A JAX plugin that lays devices out as on a one-GPU machine: one by default, beside "cpu".

That one is a second CPU client. So this finds tests that count on several default devices, and no
fault of CUDA's.
"""


def initialize() -> None:
    from jax._src import xla_bridge
    from jax._src.lib import xla_client

    def client() -> object:
        return xla_client.make_cpu_client(num_devices=1)

    xla_bridge.register_backend_factory("single", client, priority=400)  # Above the CPU's.
