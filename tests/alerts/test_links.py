import json
from urllib.parse import parse_qs, urlsplit

import pytest

from offbeat.units import DAY, HOUR
from tests.pages.scenes import add_forecast

GRAFANA = "grafana_url = 'http://localhost:3000/'"


@pytest.mark.parametrize("scheme", ["http://", "slack+http://", "alertmanager+http://", "pagerduty+http://key@"])
def test_with_grafana_an_alert_links_to_it_and_to_the_incidents_page(desk, receiver, scheme):
    url = receiver.url.replace("http://", scheme)
    desk.configure(f"{GRAFANA}\nnotify = [{{url = '{url}', severity = 'info'}}]")
    desk.open()
    desk.after()
    assert "http://127.0.0.1:8470/incidents/1" in json.dumps(receiver.accepted[0])
    assert "http://localhost:3000/d/offbeat-series?var-s=1&" in json.dumps(receiver.accepted[0])


def test_a_warnings_link_to_grafana_reaches_to_the_end_of_its_forecast(desk, receiver, service):
    desk.configure(f"{GRAFANA}\nnotify = '{receiver.url}'")
    desk.open("disk", origin="forecast", kind="forecast")
    desk.open("disk")
    add_forecast(service, 1)
    service.sql("UPDATE offbeat.forecast_records SET micros = ARRAY[%s::bigint]", desk.now + 3 * DAY)
    desk.after(0)

    notes = [alert["annotations"] for body in receiver.accepted for alert in body["alerts"]]
    ends = {note["kind"]: int(parse_qs(urlsplit(note["grafana_url"]).query)["to"][0]) * 1000 for note in notes}
    assert ends == pytest.approx({"forecast": desk.now + 3 * DAY, "spike": desk.now + HOUR}, abs=1000)
