"""What every pushing route does: take the body within its limits, decode it off the event loop, await the commit."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import NamedTuple

from fastapi import FastAPI, Request
from sqlalchemy import Engine
from starlette.requests import ClientDisconnect

from offbeat.errors import OffbeatError
from offbeat.ingest.wire.compression import ENCODINGS, decompress, require_modest_size
from offbeat.ingest.wire.decoded import Decoded, TooLargeError
from offbeat.ingest.wire.influx import LineProtocolReader
from offbeat.ingest.wire.otlp import OtlpReader
from offbeat.ingest.wire.prometheus import RemoteWriteReader
from offbeat.store.counts import Count
from offbeat.store.push import Committer, TryLaterError
from offbeat.web.sizes import lift_body_limit

MOST_BYTES_IN_FLIGHT = 256 * 2**20
MOST_SECONDS_A_BODY = 120

_BYTES_A_SAMPLE = 24
_REFUSED = (OffbeatError, TryLaterError, MemoryError)


class UnsupportedError(OffbeatError):
    """A content type or encoding that the route does not read."""


class Outcome(NamedTuple):
    status: int  # 200 once the request is committed, whatever part of it was rejected.
    error: str = ""
    accepted: int = 0
    rejected: int = 0
    decoded: Decoded | None = None

    @property
    def headers(self) -> dict[str, str]:
        return {"Retry-After": "5"} if self.status == 503 else {}


class Intake:
    def __init__(self, engine: Engine, backlog: Count) -> None:
        self.prometheus, self.influx, self.otlp = RemoteWriteReader(), LineProtocolReader(), OtlpReader()
        # A thread a format: that bounds memory, keeps its reader to itself, and a slow format from delaying the rest.
        self._decoders = {name: ThreadPoolExecutor(1, name) for name in ("json", "prometheus", "influx", "otlp")}
        self._committer = Committer(engine, backlog)
        self._held_bytes: dict[int, int] = {}

    def close(self) -> None:
        self._committer.close()
        for decoder in self._decoders.values():
            decoder.shutdown(wait=False)

    async def take(
        self, request: Request, wire_format: str, read: Callable[[bytes], Decoded], default_encoding: str = "identity"
    ) -> Outcome:
        try:
            encoding = request.headers.get("content-encoding", "").lower() or default_encoding
            if encoding not in ENCODINGS:
                raise UnsupportedError(f"Content-Encoding must be one of {', '.join(ENCODINGS)}")
            decoding = self._decoders[wire_format].submit(_decode, read, await self._body(request), encoding)
            if isinstance(decoded := await asyncio.wrap_future(decoding), Outcome):
                return decoded
            self._hold(request, _BYTES_A_SAMPLE * len(decoded.batch.times) + sum(map(len, decoded.batch.keys)))
            accepted = await asyncio.wrap_future(self._committer.commit(decoded, request.app.state.settings))
        except _REFUSED as error:
            return _refusal(error)
        finally:
            self._held_bytes.pop(id(request), None)
        return _committed(decoded, accepted)

    async def _body(self, request: Request) -> bytes:
        require_modest_size(int(request.headers.get("content-length", 0)))
        lift_body_limit(request.scope)
        chunks = []
        try:
            async with asyncio.timeout(MOST_SECONDS_A_BODY):
                async for chunk in request.stream():
                    require_modest_size(self._hold(request, len(chunk)))
                    chunks.append(chunk)
        except (TimeoutError, ClientDisconnect) as error:
            raise TryLaterError("the body did not arrive in full") from error
        return b"".join(chunks)

    def _hold(self, request: Request, more_bytes: int) -> int:
        """Count memory against a request, and return its total."""
        held = self._held_bytes[id(request)] = self._held_bytes.get(id(request), 0) + more_bytes
        if sum(self._held_bytes.values()) > MOST_BYTES_IN_FLIGHT:
            raise TryLaterError("too many requests are waiting")
        return held


def _decode(read: Callable[[bytes], Decoded], body: bytes, encoding: str) -> Decoded | Outcome:
    """An error that passed through a future would keep all that was parsed in a cycle, until a rare collection."""
    try:
        return read(decompress(body, encoding))
    except _REFUSED as error:
        return _refusal(error)


def _refusal(error: Exception) -> Outcome:
    if isinstance(error, OffbeatError):
        return Outcome({TooLargeError: 413, UnsupportedError: 415}.get(type(error), 400), str(error))
    return Outcome(503, str(error) or "out of memory")  # Never 429 or 500, on which some senders discard their samples.


def _committed(decoded: Decoded, accepted: int) -> Outcome:
    faults = decoded.faults
    rejected = faults.count + len(decoded.batch.times) - accepted
    first = f" (first: {faults.first[0].reason})" if faults.first else ""
    error = f"partial write: {rejected} of {accepted + rejected} samples rejected{first}; see offbeat.rejected"
    return Outcome(200, error if rejected else "", accepted, rejected, decoded)


@asynccontextmanager
async def taking_samples(app: FastAPI) -> AsyncIterator[None]:
    app.state.intake = Intake(app.state.engine, app.state.counts.backlog)
    try:
        yield
    finally:
        app.state.intake.close()
