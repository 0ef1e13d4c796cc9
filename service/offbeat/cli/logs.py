"""The log of a command that keeps running."""

import logging

from offbeat.text import printable


class PlainFormatter(logging.Formatter):
    """Whatever a name holds, it can't steer a terminal or pass for an entry of its own."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        """Only a traceback has more lines, and they are indented."""
        return "\n    ".join(map(printable, super().format(record).split("\n")))


def log_to_standard_error() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(PlainFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("offbeat").setLevel(logging.INFO)
    # It warns whenever a job is still running at its next turn, which is how a backlog is worked off.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    # `catch_warnings` does not hold across threads, so a library's warnings get past the code that expects them.
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").setLevel(logging.ERROR)
