import html
import re
from dataclasses import replace
from urllib.parse import urljoin

import numpy as np
import pytest

from offbeat.selectors import parse_selector
from offbeat.store.database import create_engine
from offbeat.units import DAY, HOUR, MINUTE
from tests.pages.scenes import (
    HOSTILE,
    add_forecast,
    add_incident,
    add_series,
    linked,
    outage,
    scored,
    store,
    text_of,
    traces_of,
)
from tests.support.series import END


@pytest.mark.real_clock
def test_an_empty_database_shows_a_first_sample_that_works(service, site):
    service.score()
    assert "Send your first sample" in text_of(site.get("/series"))
    path, body = re.search(r"curl http://[^/]+(\S+).*? -d '(.*?)'", text_of(site.get("/"))).groups()
    site.post(path, content=body, headers={"Content-Type": "application/json"}).raise_for_status()
    service.score()

    assert "Nothing is open 1 series learning." in text_of(site.get("/"))
    assert re.search(r"latency_ms host=a Waits for \d+ more samples", text_of(site.get("/series")))
    assert re.search(r"Still learning. It waits for \d+ more samples", text_of(site.get("/series/1")))


def test_an_incident_says_what_happened_why_and_what_moved_with_it(service, site):
    stranger = outage(service, "temperature", seed=1)
    sibling = outage(service, "latency", {"shop": "a"}, seed=2)
    incident = outage(service, "orders", {"shop": "a"})

    page = site.get(f"/incidents/{incident}")
    assert re.search(r"orders shop=a [A-Z][a-z ,]+ 10; expected [\d.]+ \(.*\) open Incident", text_of(page))
    assert re.search(r"Why it was flagged Value10Expected[\d.]+Expected range", text_of(page))
    assert linked(page, "incidents") == [sibling, stranger]
    assert traces_of(page) == ["expected range", "value", "anomaly"]

    site.post(f"/incidents/{incident}", data={"action": "resolve"})
    assert linked(site.get("/"), "incidents")[:3] == [sibling, stranger, incident]
    service.sql("UPDATE offbeat.incident_records SET rank = 0.1 WHERE id = %s", sibling)
    assert linked(site.get("/"), "incidents")[:3] == [stranger, sibling, incident]
    assert linked(site.get("/", params={"q": '{shop="a"}'}), "incidents")[:2] == [sibling, incident]


def test_the_forms_work_without_scripts_and_text_stays_text(service, site):
    address = f"/incidents/{outage(service, HOSTILE, {HOSTILE: HOSTILE})}"
    page = site.post(address, data={"action": "acknowledge", "by": "Zoë", "comment": HOSTILE})
    assert (page.url.path, page.history[0].status_code) == (address, 303)
    assert re.search(f"Acknowledged by Zoë at .*: {re.escape(HOSTILE)}", text_of(page))

    site.post(address, data={"action": "verdict", "verdict": "real"})
    assert service.sql("SELECT verdict FROM offbeat.verdicts") == [("real",)]
    site.post(address, data={"action": "verdict", "verdict": ""})
    assert service.sql("SELECT verdict FROM offbeat.verdicts") == []

    site.post(address, data={"action": "silence", "match": '{__name__=~".+"}', "duration": "4h", "comment": HOSTILE})
    for path in ("/", "/series", "/series/1", address, "/silences"):
        assert HOSTILE in text_of(site.get(path))
        assert "<script>" not in site.get(path, params={"q": HOSTILE, "match": HOSTILE}).text
    assert "End now" in text_of(site.get(address))
    assert "End now" not in text_of(site.post("/silences", data={"action": "end silence", "id": "1"}))


def test_incidents_with_no_sample_and_withdrawn_ones_have_pages(service, site):
    series_id = add_series(service, "orders")
    reasons = {"no data": "stopped arriving", "source": "failing or late", "forecast": "ahead of time"}
    for origin, reason in reasons.items():
        incident = add_incident(service, series_id, origin, origin, "orders is in trouble")
        assert re.search(
            f"Is in trouble.*No samples in this range.*{reason}", text_of(site.get(f"/incidents/{incident}"))
        )
    service.sql("UPDATE offbeat.incident_records SET withdrawn = true, ended_at = now() WHERE id = %s", incident)
    assert "This incident was withdrawn" in text_of(site.get(f"/incidents/{incident}"))
    assert linked(site.get("/"), "incidents") == linked(site.get("/series/1"), "incidents") == [2, 1]


def test_a_series_shows_its_forecast_its_parts_and_its_profile(service, site):
    outage(service)
    add_forecast(service, 1)
    page = site.get("/series/1")
    assert traces_of(page) == ["expected range", "value", "forecast range", "forecast", "anomaly"]
    assert [traces_of(page, part) for part in ("trend", "season", "residual")] == [
        ["EMA", "CMA", "trend"],
        ["season"],
        ["residual"],
    ]
    assert re.search(r"No repeating pattern.*ADF testIt returns to its level.*KPSS test", text_of(page))
    assert "No samples in this range" in text_of(site.get("/series/1?from=0&to=1000"))


def test_the_largest_numbers_and_the_farthest_times_are_drawn(service, site):
    times = END - DAY + MINUTE * np.arange(3000)
    points = scored(add_series(service, "wild"), times, np.resize([1.7e308, -1.7e308], 3000))
    points["trend"] = -points["value"]
    store(service.engine, 1, points)
    assert re.search(r'class="line" d="M\d+,(0|1000) ', site.get("/series").text)
    for query in ("", "?range=all", f"?from=-{10**30}&to={10**30}"):
        assert "value" in traces_of(site.get(f"/series/1{query}"))


def test_search_means_what_a_selector_means_and_is_paged(service, site):
    names = [(metric, {"host": f"web-{n}", "code": 200 + n % 2}) for metric in ("cpu", "load") for n in range(20)]
    names += [("cpu", {}), ("disk", {"path": 'C:\\ "a.*"'})]
    ids = [add_series(service, *name) for name in names]

    def found(text):
        pages = [site.get("/series", params={"q": text, "page": page}) for page in (1, 2)]
        assert ('rel="next"' in pages[0].text) == bool(linked(pages[1], "series"))
        return sorted(linked(pages[0], "series") + linked(pages[1], "series"))

    for text in ("{}", "cpu{}", '{code="201"}', 'cpu{host=""}', r'{host=~"web-\d", code!="200"}', '{__name__!~"c.*"}'):
        matches = parse_selector(text).matches
        wanted = [
            i for i, (m, labels) in zip(ids, names, strict=True) if matches(m, {k: str(v) for k, v in labels.items()})
        ]
        assert found(text) == wanted != []
    assert [found(text) for text in ("ISK", '\\ "A.*', "WEB-19", "b.19")] == [[42], [42], [20, 40], []]
    by_label = ("host=web-1", 'host="WEB-1"', "host = 'web-1'", "host=web", "code=web-1")
    assert [found(text) for text in by_label] == [[2, 22], [2, 22], [2, 22], [], []]
    assert found("code=201") == found('{code="201"}')
    assert "bad regular expression" in text_of(site.get("/series", params={"q": '{a=~"("}'}))


def test_bad_requests_get_a_page_that_names_the_cause(service, site):
    add_incident(service, add_series(service, "orders"), "no data", "no data", "orders is silent")
    for reply, code, cause in [
        (site.get("/incidents/7"), 404, "no incident 7"),
        (site.get(f"/series/{10**30}"), 404, "no series"),
        (site.get("/series/1?from=now"), 400, "Unix times in milliseconds"),
        (site.get("/series/1?range=3d"), 400, "is one of 1h"),
        (site.get("/series?q=%00&page=-1&status=%00"), 200, "NUL"),
        (site.post("/incidents/1", data={"action": "verdict", "verdict": "odd"}), 400, "verdict is one of"),
        (site.post("/incidents/1", data={"action": "silence", "match": "a b"}), 400, "not a selector"),
        (site.post("/incidents/1"), 400, "not something that can be done"),
        (site.post("/silences", data={"action": "end silence", "id": "x"}), 400, "no silence"),
    ]:
        assert reply.status_code == code
        assert cause in text_of(reply)
    site.app.state.engine = create_engine(re.sub(r"/test_\d+", "/gone", service.url))
    assert "The database is not answering" in text_of(site.get("/"))


@pytest.mark.parametrize("path", ["/", "/series/1"])
def test_links_stay_under_a_proxys_path_and_nothing_comes_from_elsewhere(service, site, path):
    add_series(service, "orders")
    for link in set(re.findall(r'(?:href|src)="([^"]*)"', site.get(path).text)):
        address = urljoin(f"http://localhost/offbeat{path}", link.replace("&amp;", "&"))
        assert address.startswith("http://localhost/offbeat/")
        assert site.get(address.replace("/offbeat/", "/", 1)).status_code == 200


def test_a_stopped_worker_is_announced_and_the_token_is_never_shown(service, site):
    site.app.state.settings = replace(service.settings, token="hunter2")
    assert site.get("/").status_code == 401
    page = text_of(site.get("/", auth=("anyone", "hunter2")))
    assert "New samples are not being scored: no worker has run" in page
    assert "Bearer $OFFBEAT_TOKEN" in page
    assert "hunter2" not in page


def test_a_prefilled_silence_covers_no_series_that_has_more_labels(service, site):
    more = [{"code": "200", "shop": "a"}, {"code": 200, "till": "1"}, {"code": 500, "other": "x"}]
    incident = add_incident(service, add_series(service, "orders", {"code": 200}), "no data", "no data", "silent")
    for labels in more:
        add_series(service, "orders", labels)

    prefilled = html.unescape(re.search(r'name="match" value="(.*?)"', site.get(f"/incidents/{incident}").text)[1])
    assert prefilled == 'orders{code="200", shop="", till=""}'
    link = html.unescape(re.search(r'href="\.\.(/silences\?.*?)"', site.get("/series/1").text)[1])
    assert prefilled in html.unescape(site.get(link).text)
    assert linked(site.get("/series", params={"q": prefilled}), "series") == [1]


def test_the_link_to_grafana_shows_the_forecast_that_the_page_does(service, site):
    outage(service)
    add_forecast(service, 1)
    site.app.state.settings = replace(service.settings, grafana_url="http://localhost:3000")
    until_ms = int(re.search(r"var-s=1&amp;from=\d+&amp;to=(\d+)", site.get("/series/1").text)[1])
    assert until_ms * 1000 >= service.sql("SELECT offbeat.micros(max(time)) FROM offbeat.forecasts")[0][0]


@pytest.mark.parametrize(
    ("summary", "moment"),
    [
        ("orders has sent no data since 2026-10-25 02:30 CET, for over 2 h", "2026-10-25T01:30:00+00:00"),
        ("orders will pass 9 in about 3 h, around 2026-10-25 02:30 CEST; it is at 7", "2026-10-25T00:30:00+00:00"),
        ("Source a is late: its data is complete only until 2026-01-01 10:00 UTC, 2 h", "2026-01-01T10:00:00+00:00"),
        ("orders has sent no data since 2026-01-01 10:00 JST, for over 2 h", None),  # Under a rule that has gone.
    ],
)
def test_a_time_in_a_heading_is_marked_for_the_readers_zone(service, site, summary, moment):
    service.configure("[[rule]]\ntimezone = 'Europe/Berlin'")
    site.app.state.settings = service.settings
    add_incident(service, add_series(service, "orders"), "no data", "no data", summary)
    heading = re.search("<h1>(.*)</h1>", site.get("/incidents/1").text)[1]
    assert f'<time datetime="{moment}">' in heading if moment else "2026-01-01 10:00 JST" in heading


def test_a_gap_breaks_the_line_and_a_sample_inside_it_still_shows(service, site):
    times = END + MINUTE * np.r_[0:30, 60, 90:120] - 3 * HOUR
    store(service.engine, 1, scored(add_series(service, "orders"), times, np.full(61, 100.0)))
    assert re.search(r'class="line" d="(.*?)"', site.get("/series").text)[1].count("M") == 3
    assert traces_of(site.get("/series/1")) == ["expected range", "value", "lone sample"]


def test_a_spike_inside_its_band_is_not_said_to_have_left_it(service, site):
    add_incident(service, add_series(service, "orders"), "detector", "spike", "orders rose")
    for value, words in ((105, "lay inside its range"), (120, "was higher than this series usually gets")):
        service.sql("UPDATE offbeat.incident_records SET value = %s, lower = 90, upper = 110", value)
        assert words in text_of(site.get("/incidents/1"))
