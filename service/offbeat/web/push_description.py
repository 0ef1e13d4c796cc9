"""The OpenAPI description of the pushing routes. They read their bodies themselves, so FastAPI can't infer it."""

from typing import Any

from offbeat.ingest.wire.decoded import MOST_LABELS
from offbeat.ingest.wire.influx import NANOSECONDS

_SAMPLE = {
    "type": "object",
    "required": ["metric", "value"],
    "additionalProperties": False,
    "properties": {
        "metric": {"type": "string", "minLength": 1},
        "labels": {
            "type": ["object", "null"],
            "maxProperties": MOST_LABELS,
            "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
        },
        "time": {
            "description": "ISO 8601, or Unix seconds, milliseconds, microseconds or nanoseconds. Without it, now.",
            "anyOf": [{"type": "string", "format": "date-time"}, {"type": ["number", "null"]}],
        },
        "value": {"type": ["number", "boolean", "string"]},
    },
    "examples": [{"metric": "latency_ms", "labels": {"host": "a"}, "time": "2026-01-05T12:00:00Z", "value": 41.5}],
}
_COUNTS = {
    "type": "object",
    "required": ["accepted", "rejected"],
    "properties": {"accepted": {"type": "integer"}, "rejected": {"type": "integer"}, "error": {"type": "string"}},
}
_BINARY = {"type": "string", "format": "binary"}
_FAILURES = {
    400: {"description": "Unreadable, or partly rejected with the rest committed. Don't send it again."},
    401: {"description": "The token is missing or wrong."},
    403: {"description": "It came from a page on another site, or under a foreign host name."},
    413: {"description": "Past a limit on size. Nothing is stored."},
    415: {"description": "The content type or encoding is not read here."},
    503: {"description": "The database is away or the backlog is full. Send it again."},
}


def _route(status: int, bodies: dict[str, Any], reply: dict[str, Any], **more: object) -> dict[str, Any]:
    def content(schemas: dict[str, Any]) -> dict[str, Any]:
        return {"content": {media_type: {"schema": schema} for media_type, schema in schemas.items()}}

    return {
        "status_code": status,
        "responses": {status: {"description": "Committed.", **(content(reply) if reply else {})}, **_FAILURES},
        "openapi_extra": {"requestBody": content(bodies), **more},
    }


_OTLP_BODIES = {"application/x-protobuf": _BINARY, "application/json": {"type": "object"}}

SAMPLES = _route(
    200,
    {"application/json": {"anyOf": [{"type": "array", "items": _SAMPLE}, _SAMPLE]}, "application/x-ndjson": _BINARY},
    {"application/json": _COUNTS},
)
REMOTE_WRITE = _route(204, {"application/x-protobuf": _BINARY}, {})
LINE_PROTOCOL = _route(
    204,
    {"text/plain": {"type": "string", "examples": ["latency,host=a ms=41.5"]}},
    {},
    parameters=[{"name": "precision", "in": "query", "schema": {"enum": list(NANOSECONDS), "default": "ns"}}],
)
OTLP = _route(200, _OTLP_BODIES, _OTLP_BODIES)
