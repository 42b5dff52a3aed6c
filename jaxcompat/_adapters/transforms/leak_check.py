"""Keep `jax.checking_leaks()` from a false alarm.

From 0.6.2, JAX differentiates a scan that has a callback by holding tracers on its own trace, and
then reports them as leaked. So the check pauses while jaxprs that are already traced are
transformed. It stays on wherever the user's function runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import jax

from jaxcompat._adapters.transforms.effectful_scan import KEEPS_EFFECTS


def _may_false_alarm() -> bool:
    return KEEPS_EFFECTS and bool(jax.config.jax_check_tracer_leaks)


def no_false_leaks(has_effects: object) -> AbstractContextManager[object]:
    """Surrounds the use of a jaxpr."""
    if has_effects and _may_false_alarm():
        paused: AbstractContextManager[object] = jax.check_tracer_leaks(False)
        return paused
    return nullcontext()


@contextmanager
def no_false_leaks_backward() -> Iterator[Callable[[Any], Any]]:
    """Surrounds a `jax.grad`, whose backward pass differentiates checkpointed scans again.

    Pass the loss through the function that this yields. Its transpose runs first, and pauses.
    """
    if not _may_false_alarm():
        yield lambda loss: loss
        return
    with ExitStack() as stack:

        def backward(_: None, cotangent: Any) -> tuple[Any]:
            stack.enter_context(no_false_leaks(True))
            return (cotangent,)

        marked = jax.custom_vjp(lambda loss: loss)
        marked.defvjp(lambda loss: (loss, None), backward)
        yield marked
