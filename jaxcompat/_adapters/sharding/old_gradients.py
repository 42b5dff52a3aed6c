"""Find the gradients inside `shard_map` to which JAX through 0.5.3 gives another value.

Those releases mark where a shared value starts to vary only after they have differentiated. So the
gradient of a shared input is not summed over the shards, and that of a `psum` is summed once too
often. No adapter can step in between, but the finished jaxpr shows both.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import jax
import jax.numpy as jnp

from jaxcompat._adapters.probe import native
from jaxcompat._adapters.traces.running_traces import LINKED
from jaxcompat._errors import UnsupportedFeatureError

MARKED = "jaxcompat_pvary"
"""The name scope of the marks that `pvary` makes. The others are JAX's own."""

_summarize = native("ir.summarize")


_OF_A_SUM = (
    "the gradient of a `psum` or a `pmean`",
    "Apply pvary to the input, differentiate each shard's own value, and sum the gradients",
)
_OF_A_SHARED_INPUT = (
    "the gradient of an input that all shards share",
    "Apply pvary to each shared input: before the differentiated function for each shard's own "
    "gradient, or inside it for their sum",
)


def check(jaxpr: Any) -> None:
    """Refuse a jaxpr in which a checked `shard_map` takes such a gradient."""
    for body in (body for eqn in jaxpr.eqns for body in _bodies(eqn)):
        if found := _fault(body):
            raise UnsupportedFeatureError(
                f"Inside shard_map, JAX {jax.__version__} gives {found[0]} another value than JAX "
                f"0.6.0 and later do. {found[1]}. That is right on every release."
            )


def _fault(body: Any) -> tuple[str, str] | None:
    forward = [eqn for eqn in body.eqns if _phase(eqn) == "forward"]
    backward = [eqn for eqn in body.eqns if _phase(eqn) == "backward"]
    inner = (jaxpr for eqn in body.eqns if not _phase(eqn) for jaxpr in _bodies(eqn))
    if found := next(filter(None, map(_fault, inner)), None):
        return found
    if not backward and not _only_adds(forward):
        return None

    unused_sums: list[Any] = []
    widened = _widened(forward, (), unused_sums)
    summed_again = {_summarize(x.source_info) for x in _within(backward) if _is_users_sum(x)}
    read = {id(x) for eqn in _within(forward) for x in eqn.invars}
    for eqn in unused_sums:
        # Through 0.4.35 the backward sum of a constant is worked out at once, and leaves no trace.
        is_last = any(
            id(x) not in read and _is_inexact(x) and not x.aval.shape for x in eqn.outvars
        )
        if _summarize(eqn.source_info) in summed_again or (is_last and backward and not LINKED):
            return _OF_A_SUM

    read_later = {id(x) for eqn in body.eqns if _phase(eqn) != "backward" for x in eqn.invars}
    read_later |= set(map(id, body.outvars))
    gradients = [x for eqn in backward for x in eqn.outvars if id(x) in read_later]
    made = {id(x) for eqn in forward for x in eqn.outvars}
    inputs = [x for eqn in forward for x in eqn.invars if id(x) not in made and _is_inexact(x)]
    # Which input a gradient belongs to is not recorded, so its shape must tell.
    for shape in {x.aval.shape for x in gradients if _is_inexact(x)} or {()}:
        alike = [x for x in inputs if x.aval.shape == shape]
        variables = [x for x in alike if not hasattr(x, "val")]  # A literal is seldom the input.
        if any(id(x) in widened for x in variables or alike):
            return _OF_A_SHARED_INPUT
    return None


def _phase(eqn: Any) -> str:
    """Which pass of a derivative made this equation. It is empty for none."""
    stack = eqn.source_info.name_stack.stack
    transforms = {part.name for part in stack if type(part).__name__ == "Transform"}
    return "backward" if "transpose" in transforms else "forward" if "jvp" in transforms else ""


def _only_adds(forward: list[Any]) -> bool:
    """Whether a gradient may be taken of a shared value that is added to a varying one.

    Its backward pass has no equations, so only the call stack tells it from `jvp`.
    """
    marks = (x for x in forward if x.primitive.name == "pbroadcast" and not _is_ours(x))
    marked = {id(x) for eqn in marks for x in eqn.outvars}
    sums = (
        x for x in forward if x.primitive.name in ("add", "sub") and marked & {*map(id, x.invars)}
    )
    frames = (frame for eqn in sums for frame in getattr(eqn.source_info.traceback, "frames", ()))
    return any(x.function_name == "vjp" and x.file_name.endswith("ad.py") for x in frames)


def _is_ours(eqn: Any) -> bool:
    return MARKED in str(eqn.source_info.name_stack)


def _is_users_sum(eqn: Any) -> bool:
    return eqn.primitive.name == "psum2" and not _is_ours(eqn)


def _is_inexact(atom: Any) -> bool:
    return hasattr(atom.aval, "dtype") and jnp.issubdtype(atom.aval.dtype, jnp.inexact)


def _bodies(eqn: Any) -> list[Any]:
    values = (x for p in eqn.params.values() for x in (p if isinstance(p, tuple) else [p]))
    return [getattr(x, "jaxpr", x) for x in values if hasattr(x, "eqns")]


def _within(eqns: list[Any]) -> Iterator[Any]:
    for eqn in eqns:
        yield eqn
        for body in _bodies(eqn):
            yield from _within(body.eqns)


def _widened(eqns: list[Any], outputs: Collection[int], unused_sums: list[Any]) -> set[int]:
    """The ids of the shared values that lead to one of JAX's own marks, or to these outputs.

    `unused_sums` gets each `psum` that leads to none.
    """
    found = set(outputs)
    for eqn in reversed(eqns):
        leads = [id(x) in found for x in eqn.outvars]
        if eqn.primitive.name == "psum2":
            unused_sums += [] if any(leads) or _is_ours(eqn) else [eqn]
        elif eqn.primitive.name == "pbroadcast" and _is_ours(eqn):
            continue
        elif bodies := _bodies(eqn):
            for body in bodies:
                wanted = [id(x) for x, flag in zip(body.outvars, leads, strict=False) if flag]
                inside = _widened(body.eqns, wanted, unused_sums)
                pairs = zip(reversed(eqn.invars), reversed(body.invars), strict=False)
                found.update(id(outer) for outer, own in pairs if id(own) in inside)
        elif any(leads) or eqn.primitive.name == "pbroadcast":
            found.update(map(id, eqn.invars))
    return found
