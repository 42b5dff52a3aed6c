"""Measure the CPU time of `jaxcompat check`: its start, and four kinds of work at three sizes.

python benchmarks/scanner.py
"""

import contextlib
import io
import platform
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax

from jaxcompat_cli.main import main

SIZES = (8_000, 16_000, 32_000)  # A dense file of 50,000 lines is more than `check` takes.
REPEATS = 3

# Ten lines with a guard, four uses of JAX and one name that went away.
DENSE = """\
def step_{n}(params, x, *, rate=0.{n}):
    if jax.__version_info__ >= (0, 5, 3):
        shape = jax.typeof(x).shape
    else:
        shape = x.shape
    hidden = jnp.tanh(x @ params["w"] + params["b"]).reshape(shape)
    total = jnp.sum(hidden, axis=0, keepdims=True)
    return jax.tree_map(lambda p: p - rate * total, params)

SCALE_{n} = {n} if len(__name__) > 3 else None
"""


def real_code(folder: Path, lines: int) -> int:
    """Whole files of the installed JAX, again and again if it has too few."""
    files = sorted(Path(jax.__file__).parent.rglob("*.py"))
    files = [file for file in files if "internal_test_util" not in file.parts]
    written = count = 0
    while written < lines:
        data = files[count % len(files)].read_bytes()
        (folder / f"m{count}.py").write_bytes(data)
        written, count = written + data.count(b"\n"), count + 1
    return written


def dense_files(folder: Path, lines: int, each: int = 500) -> int:
    for count in range(lines // each):
        body = "".join(DENSE.format(n=n) for n in range(each // 10))
        (folder / f"m{count}.py").write_text(f"import jax, jax.numpy as jnp\n{body}")
    return lines


def dense_file(folder: Path, lines: int) -> int:
    return dense_files(folder, lines, each=lines)


def seconds(folder: Path, options: list[str]) -> float:
    with (
        contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())),
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        start = time.process_time()
        status = main(["check", str(folder), *options])
        elapsed = time.process_time() - start
    if status != 1 or re.search("not (checked|fixed)", err.getvalue()):
        raise SystemExit(f"Expected findings and no skipped file: {status}, {err.getvalue()}")
    return elapsed


def start_up() -> float:
    """A new process that checks one line."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "m.py").write_text("import jax")
        command = [sys.executable, "-m", "jaxcompat_cli", "check", folder]
        before = spent()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return spent() - before


if __name__ == "__main__":
    print(f"Python {platform.python_version()}, JAX {jax.__version__}; the median of {REPEATS}")
    print(f"start-up {statistics.median(start_up() for _ in range(REPEATS)):.2f} s")
    for make, *options in [real_code], [dense_files], [dense_file], [dense_file, "--diff"]:
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                lines = make(Path(folder), size)
                median = statistics.median(seconds(Path(folder), options) for _ in range(REPEATS))
            label, rate = " ".join([make.__name__, *options]), median / lines * 1e6
            print(f"{label:<18}{lines:>8,} lines {median:6.2f} s {rate:5.1f} µs a line")
