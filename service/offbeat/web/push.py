"""The routes that take samples, each answering as its protocol's senders expect."""

from functools import partial
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from offbeat.ingest.batch import STALE_BITS
from offbeat.ingest.wire.json_samples import read_json, read_ndjson
from offbeat.ingest.wire.messages import Status
from offbeat.units import machine_now
from offbeat.web import push_description as described
from offbeat.web.intake import Intake, Outcome, taking_samples

router = APIRouter(tags=["samples"], lifespan=taking_samples)

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_JSON_LINES = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")
_REMOTE_WRITE_1 = (_PROTOBUF, f"{_PROTOBUF};proto=prometheus.writerequest", "")
_INFLUX_HEADERS = {"X-Influxdb-Version": "1.8-offbeat", "X-Influxdb-Build": "OSS"}


@router.post("/api/v1/samples", **described.SAMPLES)
async def push_samples(request: Request) -> Response:
    """Samples as a JSON array, or one object a line."""
    read = read_ndjson if _content_type(request).partition(";")[0] in _JSON_LINES else read_json
    timezone = request.app.state.settings.timezone
    outcome = await _intake(request).take(request, "json", partial(read, timezone=timezone, now=machine_now()))
    reply: dict[str, Any] = {"accepted": outcome.accepted, "rejected": outcome.rejected}
    if outcome.error:
        reply["error"] = outcome.error
    return JSONResponse(reply, 400 if outcome.rejected else outcome.status, outcome.headers)


@router.post("/api/v1/write", **described.REMOTE_WRITE)
async def push_prometheus(request: Request) -> Response:
    """Prometheus remote write 1.0."""
    version = request.headers.get("x-prometheus-remote-write-version", "")
    # Read as 1.0, a body of 2.0 would pass for an empty one.
    if _content_type(request) not in _REMOTE_WRITE_1 or version.startswith("2"):
        return PlainTextResponse(f"only remote write 1.0 is read: prometheus.WriteRequest, as {_PROTOBUF}\n", 415)
    intake = _intake(request)
    outcome = await intake.take(request, "prometheus", intake.prometheus.read, "snappy")
    if outcome.status != 200:
        return PlainTextResponse(f"{outcome.error}\n", outcome.status, outcome.headers)
    if outcome.rejected and outcome.rejected > _count_not_finite(outcome):
        return PlainTextResponse(f"{outcome.error}\n", 400)
    return Response(status_code=204)


@router.post("/write", **described.LINE_PROTOCOL)
@router.post("/api/v2/write", **described.LINE_PROTOCOL)
async def push_influx(request: Request) -> Response:
    """Influx line protocol. The database, organisation and bucket are ignored."""
    intake, precision = _intake(request), request.query_params.get("precision") or "ns"
    outcome = await intake.take(request, "influx", partial(intake.influx.read, precision=precision, now=machine_now()))
    if outcome.status == 200 and not outcome.rejected:
        return Response(status_code=204, headers=_INFLUX_HEADERS)
    status = 400 if outcome.rejected else outcome.status
    code = {413: "request too large", 415: "unsupported media type", 503: "unavailable"}.get(status, "invalid")
    # Version 1's clients read `error`, and version 2's the other two.
    reply = {"error": outcome.error, "code": code, "message": outcome.error}
    return JSONResponse(reply, status, _INFLUX_HEADERS | outcome.headers)


@router.get("/ping", status_code=204)
@router.head("/ping", status_code=204, include_in_schema=False)
async def ping() -> Response:
    """For Influx clients that look before they write."""
    return Response(status_code=204, headers=_INFLUX_HEADERS)


@router.get("/query", include_in_schema=False)
@router.post("/query")
async def query() -> Response:
    """Runs nothing. Telegraf sends CREATE DATABASE here when it starts."""
    return JSONResponse({"results": []}, headers=_INFLUX_HEADERS)


@router.post("/v1/metrics", **described.OTLP)
async def push_otlp(request: Request) -> Response:
    """OTLP/HTTP metrics."""
    intake, media_type = _intake(request), _content_type(request).partition(";")[0]
    if media_type in (_PROTOBUF, _JSON):
        read = intake.otlp.read_json if media_type == _JSON else intake.otlp.read_protobuf
        outcome = await intake.take(request, "otlp", read)
    else:
        outcome = Outcome(415, f"Content-Type must be {_PROTOBUF} or {_JSON}")
    reply = ExportMetricsServiceResponse() if outcome.status == 200 else Status(message=outcome.error)
    if outcome.rejected:
        reply.partial_success.rejected_data_points = outcome.rejected
        reply.partial_success.error_message = outcome.error
    if media_type == _PROTOBUF:
        return Response(reply.SerializeToString(), outcome.status, outcome.headers, _PROTOBUF)
    return JSONResponse(json_format.MessageToDict(reply), outcome.status, outcome.headers)


def _intake(request: Request) -> Intake:
    intake: Intake = request.app.state.intake
    return intake


def _content_type(request: Request) -> str:
    return request.headers.get("content-type", "").lower().replace(" ", "")


def _count_not_finite(outcome: Outcome) -> int:
    """To Prometheus these are ordinary: an idle summary's quantiles are NaN. So they are no reason for an error."""
    values = outcome.decoded.batch.values if outcome.decoded else np.empty(0)
    return int((~np.isfinite(values) & (values.view(np.int64) != STALE_BITS)).sum())
