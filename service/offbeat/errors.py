"""The errors that a user can act on."""

from offbeat.text import printable


class OffbeatError(Exception):
    """A fault in the input or the surroundings. Its message is one line that names the cause, and holds no secret."""

    def __str__(self) -> str:
        return printable(super().__str__())
