"""The page of silences, and the forms that set and end them."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request, Response

from offbeat.alerts import on_call
from offbeat.alerts.silences import Silence
from offbeat.errors import OffbeatError
from offbeat.selectors import series_name
from offbeat.settings import Settings
from offbeat.store.database import Transaction, transaction
from offbeat.web.pages.rendering import Form, PageRoute, back_to_page, render

router = APIRouter(route_class=PageRoute)


@router.get("/silences")
def silence_list(request: Request, match: str = "") -> Response:
    with transaction(request.app.state.engine) as tx:
        return render(request, tx, "silences.html", silences=on_call.list_silences(tx), match=match)


@router.post("/silences")
def act_on_silences(request: Request, form: Form) -> Response:
    with transaction(request.app.state.engine) as tx:
        change_silences(tx, form, request.app.state.settings)
    return back_to_page(request, "found")


def change_silences(tx: Transaction, form: Mapping[str, str], settings: Settings) -> None:
    if form.get("action") != "end silence":
        on_call.add_silence(
            tx,
            form.get("match", ""),
            timezone=settings.timezone,
            duration=form.get("duration"),
            comment=form.get("comment", ""),
        )
    elif (silence_id := form.get("id", "")).isdecimal() and len(silence_id) < 19:
        on_call.end_silence(tx, int(silence_id))
    else:
        raise OffbeatError(f"there is no silence {silence_id!r}")


def selector_for(tx: Transaction, series: Any) -> str:
    """It leaves out the series that have the same labels and more."""
    own = {"metric": series.metric, "names": list(series.labels), "texts": list(series.labels.values())}
    return series_name(series.metric, {row.name: "" for row in tx.rows("page_extra_labels", **own)} | series.labels)


def silences_of(tx: Transaction, series: Any) -> list[Silence]:
    names = [metric for metric in (series.metric, series.root_metric) if metric]
    return [
        each for each in on_call.list_silences(tx) if any(each.series.matches(name, series.labels) for name in names)
    ]
