"""Limits on the size of a request. The routes that take samples keep larger ones of their own."""

from contextlib import suppress

import h11
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_HEAD_BYTES = 128 * 2**10
MOST_PLAIN_BODY_BYTES = 256 * 2**10

_LIFTED = "offbeat.has_own_body_limit"


def lift_body_limit(scope: Scope) -> None:
    scope[_LIFTED] = True


class BodyLimit:
    """Before every route, since FastAPI reads a body whole before it looks at it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size_bytes = 0

        async def receive_counted() -> Message:
            nonlocal size_bytes
            message = await receive()
            size_bytes += len(message.get("body", b""))
            if size_bytes > MOST_PLAIN_BODY_BYTES and _LIFTED not in scope:
                raise HTTPException(413, f"this route takes at most {MOST_PLAIN_BODY_BYTES >> 10} KiB")
            return message

        await self._app(scope, receive_counted, send)


class Protocol(H11Protocol):
    """Not uvicorn's faster one, which keeps headers without end, and drops the body of a request that offers HTTP/2."""

    def send_400_response(self, msg: str) -> None:
        if self.cycle:
            self.cycle.disconnected = True  # Or its route would try to answer too.
        with suppress(h11.LocalProtocolError):  # It has been answered already.
            super().send_400_response(f"expected HTTP/1.1, with at most {MOST_HEAD_BYTES >> 10} KiB before the body")
        self.transport.close()
