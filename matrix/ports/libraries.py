"""The libraries that are ported, and what each port must achieve."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    needs: tuple[str, ...]
    """What it and its tests need besides JAX."""
    tests: tuple[str, ...]
    """Its own tests. Those outside the package are taken from its sdist."""
    shim_tests: str = "$^"
    """Matches the tests of the shims that the port deletes."""
    leftovers: int = 0
    """How many gates remain."""
    failures: Mapping[str, int] = field(default_factory=dict)
    """How many of its tests fail on a JAX release. docs/porting.md says why."""
    ruled_out: Mapping[str, str] = field(default_factory=dict)
    """JAX releases beside which its dependencies cannot be installed, and the one at fault."""

    @property
    def edits(self) -> str:
        path = Path(__file__).with_name("edits") / f"{self.name}-{self.version}.txt"
        return path.read_text(encoding="utf-8")


def _each(pattern: str, names: str) -> tuple[str, ...]:
    return tuple(map(pattern.format, names.split()))


LIBRARIES = [
    Library(
        "brainstate",
        "0.1.0.post20250126",
        needs=("brainunit==0.6.0", "absl-py", "tqdm"),
        tests=("brainstate/compile", "brainstate/augment"),
    ),
    Library(
        "brainstate",
        "0.6.1",
        needs=("brainunit==0.6.0", "brainevent>=0.0.7", "absl-py", "tqdm"),
        tests=(
            *_each("brainstate/transform/_{}_test.py", "ir_processing ir_inline unvmap jit"),
            "brainstate/_compatible_import_test.py",
        ),
        failures={"0.6.2": 2},
        ruled_out={"0.4.25": "brainevent"},
    ),
    Library(
        "folx",
        "0.2.31",
        needs=("jaxtyping", "parameterized", "pytest-env"),
        tests=_each("test/test_{}.py", "interpreter control_flow customjvp shard_map"),
        shim_tests=r"test_(split_bind_params|version_key|scan_num_consts_carry\[)",
        failures={"0.4.25": 4},
    ),
    Library(
        "quax",
        "0.4.6",
        needs=("equinox>=0.13.3", "jaxtyping", "plum-dispatch", "beartype", "pytest-env"),
        tests=(
            *_each("tests/usage/test_{}.py", "cond while scan loop_carry unitful"),
            *_each("tests/unit/test_{}.py", "core custom_jvp scan stage_value"),
        ),
        leftovers=1,
        ruled_out={"0.4.25": "equinox"},
    ),
]
