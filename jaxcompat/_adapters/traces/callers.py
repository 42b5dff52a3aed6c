"""Which part of JAX called the Python that is running, as the call stack shows it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any

from jaxcompat._adapters.traces.running_traces import LINKED

# By the last part of a module's name, and by a function's name.
_MODULES = {"shard_map": "shard_map", "pmap": "pmap", "custom_derivatives": "custom derivative"}
_FUNCTIONS = {
    "jvp": "jvp",
    "jacfun": "jvp",
    "stage_parallel_callable": "pmap",
    "process_map": "pmap",
}
_CALLBACK_MODULES = {"jax._src.callback", "jax._src.debugging"}


def innermost_transform() -> str | None:
    """One of the values above, or None for any other. It only chooses the wording of an error."""
    frame, found, inside = inspect.currentframe(), None, False
    while frame is not None:
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if module == "jax._src.traceback_util":  # It also sits between our own frames.
            pass
        elif module.startswith("jax."):
            inside = True
            last = module.rpartition(".")[2]
            if name == "value_and_grad_f":
                return found if found == "custom derivative" else None
            found = found or _MODULES.get(last) or _FUNCTIONS.get(name)
        elif inside and not module.startswith(("jaxcompat.", "contextlib")):
            break  # This is the code that called the transform.
        frame = frame.f_back
    return found


def in_callback() -> bool:
    """Whether compiled code has called the Python that is running."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__") not in _CALLBACK_MODULES:
        frame = frame.f_back
    return frame is not None


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


_RULE_CALLERS = {"process_custom_jvp_call", "process_custom_vjp_call"}


def _rule_frames() -> list[FrameType]:
    return [frame for frame in _frames() if frame.f_code.co_name in _RULE_CALLERS]


def in_rule() -> bool:
    """Whether a custom derivative has called the Python that is running."""
    return bool(_rule_frames())


def rule_depth() -> int:
    """How many custom derivatives are running. 0 where each has a current trace of its own."""
    return 0 if LINKED else len(_rule_frames())


def is_in_rule_of(tracer: Any, depth: int) -> bool:
    """Whether this tracer's transform has handed over to a custom derivative, and cannot use it.

    `depth` is the `rule_depth` at which that transform began.
    """
    frames, own = _rule_frames(), tracer._trace
    traces = [frame.f_locals["self"] for frame in frames[: len(frames) - depth]]
    return any(trace is own if LINKED else trace.level <= own.level for trace in traces)


def in_batching_rule_of_jaxpr() -> bool:
    """Whether `vmap` runs a `custom_vmap` rule from a jaxpr that cannot close over more values.

    That is the jaxpr of a `jit`, a loop or a branch. That of a `checkpoint` can.
    """
    is_in_rule = is_in_jaxpr = False
    for frame in _frames():
        name = frame.f_code.co_name
        is_in_rule |= frame.f_globals.get("__name__") == "jax._src.custom_batching"
        if is_in_jaxpr and name in ("remat_vmap", "process_primitive"):
            return name != "remat_vmap"
        is_in_jaxpr |= is_in_rule and name.lstrip("_").startswith("batch_jaxpr")
    return False
