"""What changed its result from one release to the next, under a name that stayed."""

from __future__ import annotations

from typing import NamedTuple


class Change(NamedTuple):
    since: str  # the first release with the new behaviour
    names: tuple[str, ...]  # code that uses none of these is not affected
    what: str
    cure: str


CHANGES = {
    "random stream": Change(
        "0.5.0",
        ("jax.random",),
        "`jax_threefry_partitionable` is on by default, so a key gives other numbers.",
        "Set that option, if numbers must repeat across releases.",
    ),
    "mesh axes": Change(
        "0.9.0",
        ("jax.make_mesh",),
        "The axes of a mesh are Explicit by default, and were Auto.",
        "Pass `axis_types`, or use `jaxcompat.sharding.make_mesh`.",
    ),
    "inline": Change(
        "0.11.0",
        ("jax.extend.core.primitives.jit_p",),
        "The parameter `inline` of a `jit` equation is an enum, and was a bool.",
        "Ask `jaxcompat.ir.is_inlined`.",
    ),
}
