"""How a command ends."""

CLEAN, FINDINGS, COULD_NOT_RUN = 0, 1, 2


class CommandError(ValueError):
    """The command cannot go on. The message names the cause and the cure."""
