"""Train data-parallel across processes that `jax.distributed` joins on loopback.

`python data_parallel.py 2` starts two CPU processes and prints the weights that they learn.
Sharding is JAX's own: the States hold global arrays, and `jit` needs to be told nothing.
"""

import json
import os
import socket
import subprocess
import sys

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

import jaxcompat as jc


def train():
    """Fit a line, with the rows of the data spread over every device of every process."""
    mesh = jc.sharding.make_mesh((jax.device_count(),), ("data",))

    def spread(array, *axes):
        sharding = NamedSharding(mesh, PartitionSpec(*axes))
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])

    x = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")
    y = x @ np.array([1.0, -2.0, 0.5], "float32")
    w = jc.State(spread(np.zeros(3, "float32")))

    @jc.jit
    def step(x, y):
        w.value -= 0.1 * jc.grad(lambda: ((x @ w.value - y) ** 2).mean(), wrt=w)()

    for _ in range(10):
        step(spread(x, "data"), spread(y, "data"))
    return np.asarray(w.value.addressable_data(0)).tolist()


def work(address, processes, index):
    for option, value in [
        ("jax_cpu_collectives_implementation", "gloo"),
        ("jax_cpu_enable_gloo_collectives", True),  # The name that it had at first.
    ]:
        if option in jax.config.values:
            jax.config.update(option, value)
            break
    jax.distributed.initialize(address, processes, index)
    print(json.dumps({"processes": jax.process_count(), "w": train()}))


def launch(processes):
    """What each process learnt."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    # One CPU device each. A proxy must not come between the processes.
    env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    env.update(JAX_PLATFORMS="cpu", XLA_FLAGS="")
    env["PYTHONPATH"] = os.pathsep.join(sys.path)  # They import what this process can.
    command = [sys.executable, __file__, address, str(processes)]
    workers = [
        subprocess.Popen([*command, str(index)], env=env, stdout=subprocess.PIPE, text=True)
        for index in range(processes)
    ]
    try:
        outputs = [worker.communicate(timeout=180)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    if any(worker.returncode for worker in workers):
        raise RuntimeError("A worker failed. Its error is above.")
    lines = [line for output in outputs for line in output.splitlines()]
    return [json.loads(line[line.index("{") :]) for line in lines if '{"processes"' in line]


if __name__ == "__main__":
    if len(sys.argv) == 4:
        work(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    else:
        print(*launch(int(sys.argv[1]) if sys.argv[1:] else 2), sep="\n")
