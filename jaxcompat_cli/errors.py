"""How a command ends."""

import os
import traceback

CLEAN, FINDINGS, COULD_NOT_RUN = 0, 1, 2


class CommandError(ValueError):
    """The command cannot go on. The message names the cause and the cure."""


def our_fault(error: BaseException) -> str:
    """One line about an error that nothing expected, with enough for a bug report."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return f"jaxcompat itself failed ({error!r}, at {where}). Please report this"
