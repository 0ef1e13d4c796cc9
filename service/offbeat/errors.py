"""The errors that a user can act on."""


class OffbeatError(Exception):
    """A fault in the input or the surroundings. Its message is one line that names the cause, and holds no secret."""
