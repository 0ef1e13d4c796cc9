"""The list of incidents, and the page that an alert links to."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request, Response

from offbeat.alerts import on_call
from offbeat.errors import OffbeatError
from offbeat.store.database import Transaction, transaction
from offbeat.store.feedback import give_verdict
from offbeat.units import MINUTE
from offbeat.web.pages import windows
from offbeat.web.pages.figures import draw_figures
from offbeat.web.pages.rendering import Form, PageRoute, back_to_page, render
from offbeat.web.pages.search import find
from offbeat.web.pages.silences import change_silences, selector_for, silences_of
from offbeat.web.pages.sparklines import Sparkline, draw_sparklines

router = APIRouter(route_class=PageRoute)

_MOST_NEIGHBOURS = 8
_SPARKLINE_STEPS = 20


@router.get("/")
def incident_list(request: Request, q: str = "", page: str = "") -> Response:
    with transaction(request.app.state.engine, snapshot=True) as tx:
        found = find(tx, "page_incident_ids", q, page)
        incidents = with_sparklines(tx, [row.id for row in found.rows])
        is_calm = not q and all(incident.ended_at is not None for incident, _ in incidents)
        statuses = request.app.state.counts.series.rows(tx) if is_calm else []
        return render(request, tx, "incidents.html", q=q, found=found, incidents=incidents, statuses=statuses)


@router.get("/incidents/{incident_id:id}")
def incident_page(request: Request, incident_id: int) -> Response:
    with transaction(request.app.state.engine, snapshot=True) as tx:
        handling = on_call.read_incident(tx, incident_id)
        incident, series = tx.row("page_incidents", ids=[incident_id]), tx.row("page_series", id=handling.series_id)
        usual = windows.around(incident, tx.now)
        window = windows.asked_for(request.query_params, series, usual)
        is_warning = incident.origin == "forecast" and incident.ended_at is None
        reach = max(10 * MINUTE, 3 * windows.step_of(series))
        near = {"at": incident.started_at, "since": incident.started_at - reach, "until": incident.started_at + reach}
        neighbours = tx.rows("page_neighbour_ids", series_id=series.id, most=_MOST_NEIGHBOURS, **near)
        shown = {
            "incident": incident,
            "handling": handling,
            "series": series,
            "selector": selector_for(tx, series),
            "figures": draw_figures(tx, series, window, whole_forecast=is_warning and window == usual),
            "profile": dict(tx.rows("page_profile", id=series.id)),
            "neighbours": with_sparklines(tx, [row.id for row in neighbours], usual),
            "neighbour_count": neighbours[0].total if neighbours else 0,
            "reach": reach,
            "silences": silences_of(tx, series),
        }
        return render(request, tx, "incident.html", **shown)


@router.post("/incidents/{incident_id:id}")
def act_on_incident(request: Request, incident_id: int, form: Form) -> Response:
    with transaction(request.app.state.engine) as tx:
        on_call.read_incident(tx, incident_id)
        match form.get("action"):
            case "acknowledge":
                on_call.acknowledge(tx, [incident_id], form.get("by", ""), form.get("comment", ""))
            case "resolve":
                on_call.resolve(tx, [incident_id])
            case "verdict":
                give_verdict(tx, incident_id, form.get("verdict"))
            case "silence" | "end silence":
                change_silences(tx, form, request.app.state.settings)
            case other:
                raise OffbeatError(f"{other!r} is not something that can be done to an incident")
    return back_to_page(request, "verdict" if form["action"] == "verdict" else "respond")


def with_sparklines(
    tx: Transaction, incident_ids: Sequence[int], window: windows.Window | None = None
) -> list[tuple[Any, Sparkline]]:
    incidents, now = tx.rows("page_incidents", ids=list(incident_ids)), tx.now
    wanted = [(row.series_id, window or windows.around(row, now, _SPARKLINE_STEPS)) for row in incidents]
    return list(zip(incidents, draw_sparklines(tx, wanted), strict=True))
