"""Limits on the size of a request. The routes that take samples keep larger ones of their own."""

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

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


class HeadLimit(HttpToolsProtocol):
    """uvicorn keeps headers without end, and does so before anyone has shown a token. Trailers count as headers."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"a request's address and headers may take at most {MOST_HEAD_BYTES >> 10} KiB")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
