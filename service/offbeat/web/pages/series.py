"""The list of series, and the page of one."""

from fastapi import APIRouter, Request, Response

from offbeat.alerts.on_call import NotFoundError
from offbeat.store.database import transaction
from offbeat.web.pages import windows
from offbeat.web.pages.figures import draw_figures
from offbeat.web.pages.incidents import with_sparklines
from offbeat.web.pages.rendering import PageRoute, render
from offbeat.web.pages.search import find
from offbeat.web.pages.silences import selector_for
from offbeat.web.pages.sparklines import draw_sparklines

router = APIRouter(route_class=PageRoute)

_SPARKLINE_STEPS = 150
_MOST_INCIDENTS = 5


@router.get("/series")
def series_list(request: Request, q: str = "", status: str = "", page: str = "") -> Response:
    with transaction(request.app.state.engine, snapshot=True) as tx:
        statuses = dict(request.app.state.counts.series.rows(tx))
        status = status if status in statuses else ""
        found = find(tx, "page_of_series", q, page, status=status)
        sparklines = draw_sparklines(tx, [(row.id, windows.latest(row, _SPARKLINE_STEPS)) for row in found.rows])
        rows = list(zip(found.rows, sparklines, strict=True))
        return render(request, tx, "series_list.html", q=q, status=status, statuses=statuses, found=found, rows=rows)


@router.get("/series/{series_id:id}")
def series_page(request: Request, series_id: int) -> Response:
    with transaction(request.app.state.engine, snapshot=True) as tx:
        series = series_id < 2**63 and tx.row("page_series", id=series_id)
        if not series:
            raise NotFoundError(f"there is no series {series_id}")
        own = tx.rows("page_incident_ids", metric=None, ids=[series_id], words="", skipped=0, most=_MOST_INCIDENTS + 1)
        shown = {
            "series": series,
            "selector": selector_for(tx, series),
            "figures": draw_figures(tx, series, windows.asked_for(request.query_params, series)),
            "profile": dict(tx.rows("page_profile", id=series_id)),
            "incidents": with_sparklines(tx, [row.id for row in own[:_MOST_INCIDENTS]]),
            "has_more_incidents": len(own) > _MOST_INCIDENTS,
        }
        return render(request, tx, "series.html", **shown)
