"""The routes for verdicts on incidents."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from offbeat.alerts.on_call import read_incident
from offbeat.store.database import transaction
from offbeat.store.feedback import Verdict, give_verdict

router = APIRouter(prefix="/api/v1/incidents/{incident_id}/verdict")


class Judgement(BaseModel):
    verdict: Verdict


@router.put("", status_code=204)
def judge(request: Request, incident_id: int, judgement: Judgement) -> None:
    with transaction(request.app.state.engine) as tx:
        give_verdict(tx, read_incident(tx, incident_id).id, judgement.verdict)


@router.delete("", status_code=204)
def take_back(request: Request, incident_id: int) -> None:
    with transaction(request.app.state.engine) as tx:
        give_verdict(tx, read_incident(tx, incident_id).id, None)
