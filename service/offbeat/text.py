"""Text for people to read."""


def printable(text: str) -> str:
    r"""Users' text must not steer a terminal, or start a line of its own in a log or a header.

    >>> print(printable("größe\x1b[2J"))
    größe\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "sample"), counted(1200, "sample")
    ('1 sample', '1,200 samples')
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"
