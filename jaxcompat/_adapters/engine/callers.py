"""Which part of JAX called the Python that is running, as the call stack shows it."""

from __future__ import annotations

import inspect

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
