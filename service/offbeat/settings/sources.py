"""`[[source]]` tables."""

from dataclasses import dataclass

from offbeat.errors import OffbeatError


@dataclass(frozen=True)
class Source:
    pass


def read_sources(tables: list[dict[str, object]]) -> tuple[Source, ...]:
    if tables:
        raise OffbeatError("[[source]] is not supported yet")
    return ()
