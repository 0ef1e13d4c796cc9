"""The routes for incidents and silences."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from offbeat.alerts import on_call
from offbeat.alerts.on_call import Incident, NoisyMetric
from offbeat.alerts.silences import Silence
from offbeat.store.database import transaction
from offbeat.units import FAR_FUTURE, to_datetime

router = APIRouter(prefix="/api/v1")

Limit = Annotated[int, Query(ge=1, le=100_000)]


class Signed(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: str = ""
    comment: str = ""


class NewSilence(Signed):
    match: str = Field(examples=['orders{country="DE"}'])
    duration: str | None = Field(None, examples=["2h"])
    starts_at: str | None = Field(None, examples=["2026-03-02 14:00"])
    ends_at: str | None = None
    every: str | None = Field(None, examples=["mon-fri 22:00-06:00"])
    timezone: str | None = Field(None, examples=["Europe/Berlin"])


@dataclass(frozen=True)
class ShownSilence:
    id: int
    match: str
    starts_at: datetime
    ends_at: datetime | None
    every: str | None
    timezone: str
    by: str
    comment: str


@router.get("/incidents")
def list_incidents(
    request: Request, match: str | None = None, since: str | None = None, limit: Limit = 1000
) -> list[Incident]:
    """The open incidents, and those that ended within a duration such as `since=24h`."""
    with transaction(request.app.state.engine) as tx:
        return on_call.list_incidents(tx, match, since, limit)


@router.get("/incidents/top")
def noisiest_metrics(
    request: Request, match: str | None = None, since: str = "7d", limit: Limit = 50
) -> list[NoisyMetric]:
    with transaction(request.app.state.engine) as tx:
        return on_call.noisiest_metrics(tx, match, since, limit)


@router.get("/incidents/{incident_id}")
def read_incident(request: Request, incident_id: int) -> Incident:
    with transaction(request.app.state.engine) as tx:
        return on_call.read_incident(tx, incident_id)


@router.post("/incidents/{incident_id}/ack")
def acknowledge(request: Request, incident_id: int, signed: Signed | None = None) -> Incident:
    with transaction(request.app.state.engine) as tx:
        on_call.acknowledge(tx, [on_call.read_incident(tx, incident_id).id], **(signed or Signed()).model_dump())
        return on_call.read_incident(tx, incident_id)


@router.post("/incidents/{incident_id}/resolve")
def resolve(request: Request, incident_id: int) -> Incident:
    with transaction(request.app.state.engine) as tx:
        on_call.resolve(tx, [on_call.read_incident(tx, incident_id).id])
        return on_call.read_incident(tx, incident_id)


@router.get("/silences")
def list_silences(request: Request) -> list[ShownSilence]:
    with transaction(request.app.state.engine) as tx:
        return [_shown(silence) for silence in on_call.list_silences(tx)]


@router.post("/silences", status_code=201)
def add_silence(request: Request, silence: NewSilence) -> ShownSilence:
    given = silence.model_dump() | {"timezone": silence.timezone or request.app.state.settings.timezone}
    with transaction(request.app.state.engine) as tx:
        return _shown(on_call.add_silence(tx, **given))


@router.delete("/silences/{silence_id}", status_code=204)
def end_silence(request: Request, silence_id: int) -> None:
    with transaction(request.app.state.engine) as tx:
        on_call.end_silence(tx, silence_id)


def _shown(silence: Silence) -> ShownSilence:
    span = to_datetime(silence.starts_at), None if silence.ends_at == FAR_FUTURE else to_datetime(silence.ends_at)
    return ShownSilence(
        silence.id, silence.selector, *span, silence.every, silence.timezone, silence.created_by, silence.comment
    )
