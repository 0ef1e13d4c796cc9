"""The pages in Chromium, served by `offbeat serve`."""

import re
import shutil
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

import pytest

from offbeat.units import HOUR
from tests.pages.scenes import HOSTILE, add_incident, add_series, outage
from tests.support.service import running

pytestmark = pytest.mark.heavy

ZONE = "Pacific/Chatham"


@pytest.fixture(scope="module")
def playwright():
    from playwright import sync_api  # Here, so that `make test` can collect this file without it.

    sync_api.expect.set_options(timeout=30_000)
    return sync_api


@pytest.fixture(scope="module")
def browser(playwright):
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def address(service):
    with running("serve", **service.variables) as (_, address):
        service.variables["OFFBEAT_PUBLIC_URL"] = address
        yield address


@pytest.fixture
def page(browser, address):
    with browser.new_context(timezone_id=ZONE, locale="en-US") as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        yield page
        assert faults == []


def test_from_an_alerts_link_to_feedback_and_a_silence(playwright, service, receiver, address, page):
    expect = playwright.expect
    outage(service, labels={"shop": HOSTILE})
    page.goto(receiver.accepted[0]["alerts"][0]["generatorURL"])

    expect(page.locator(".subject")).to_have_text(f"orders shop={HOSTILE}")
    expect(page.locator(".plot .legend")).to_contain_text("anomaly")
    began = service.incidents("orders")[-1].started_at.astimezone(ZoneInfo(ZONE))
    expect(page.locator("#heading time")).to_contain_text(f"{began:%H:%M}")
    assert page.title().startswith('orders{shop="<script>')

    page.get_by_label("Your name").fill("on call")
    page.keyboard.press("Enter")
    expect(page.locator("#respond")).to_contain_text("Acknowledged by on call")
    page.get_by_role("button", name="A real problem").click()
    expect(page.get_by_role("button", name="A real problem")).to_have_attribute("aria-pressed", "true")
    assert service.sql("SELECT verdict FROM offbeat.verdicts") == [("real",)]

    page.locator("select").select_option("4 hours")
    page.get_by_role("button", name="Silence").click()
    expect(page.locator("#respond")).to_contain_text("Silenced until")
    assert service.sql("SELECT (ends_at - starts_at)::text FROM offbeat.silences") == [("04:00:00",)]

    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("/", "/series", "/series/1", "/incidents/1", "/silences"):
        page.goto(address + path)
        expect(page.locator("main")).to_contain_text("<script>")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_pages_refresh_and_charts_zoom_in_the_readers_zone(playwright, service, address, page):
    expect = playwright.expect
    page.goto(address)
    page.get_by_role("searchbox").fill("half typed")
    outage(service)
    expect(page.get_by_role("heading", name="Open")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value("half typed")

    page.goto(f"{address}/series/1")
    page.get_by_role("link", name="24h").press("Enter")
    expect(page.get_by_role("link", name="24h")).to_have_attribute("aria-current", "true")
    expect(page.get_by_role("link", name="24h")).to_be_focused()
    last = service.sql("SELECT last_time AS time FROM offbeat.recent_span(1)")[0].time
    start = f"{(last - timedelta(days=1)).astimezone(ZoneInfo(ZONE)):%Y-%m-%dT%H:%M}"
    page.wait_for_function(
        "start => document.querySelector('.plot').layout.xaxis.range[0].startsWith(start)", arg=start
    )

    box = page.locator("#value .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 50, steps=5)
    page.mouse.up()
    expect(page).to_have_url(re.compile("from="))
    since, until = (int(end[0]) for end in parse_qs(urlsplit(page.url).query).values())
    hours_ago = [(last.timestamp() * 1000 - end) * 1000 / HOUR for end in (since, until)]
    assert hours_ago == pytest.approx([12, 6], abs=0.3)
    expect(page.locator("#residual .plot")).to_have_attribute("data-view", f"{since}.0 {until}.0")


@pytest.fixture
def other_site():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port
        server.shutdown()


MEDDLING = """async (address) => {
  const loaded = (tag, path) => new Promise((settle) => document.body.append(Object.assign(
    document.createElement(tag), { src: address + path, onload: () => settle(tag), onerror: () => settle(null) })));
  const asked = (path, options) =>
    fetch(address + path, { credentials: "include", ...options }).then(() => path, () => null);
  await loaded("iframe", "/");
  return (await Promise.all([
    loaded("img", "/static/0/icon.svg"),
    loaded("script", "/static/0/plotly.min.js"),
    asked("/api/v1/incidents"),
    asked("/series", { mode: "no-cors" }),
    asked("/write", { mode: "no-cors", method: "POST", body: "planted value=1" }),
    asked("/api/v1/incidents/1/resolve", { mode: "no-cors", method: "POST" }),
  ])).filter(Boolean);
}"""


@pytest.mark.parametrize("token", ["", "s3cret"])
def test_another_sites_page_can_only_link_even_after_a_login(playwright, browser, service, other_site, token):
    add_incident(service, add_series(service, "orders"), "detector", "drop", "orders dropped")
    with running("serve", OFFBEAT_TOKEN=token, **service.variables) as (_, address), browser.new_context() as context:
        page = context.new_page()
        page.goto(address.replace("://", f"://anyone:{token}@") if token else address)  # The browser remembers it.
        add_incident(service, add_series(service, "visits"), "detector", "drop", "visits dropped")
        playwright.expect(page.locator("main")).to_contain_text("visits")  # Refreshing has the login too.

        for host in ("localhost", "127.0.0.1"):  # Another site, and another port of the same.
            page.goto(f"http://{host}:{other_site}")
            assert page.evaluate(MEDDLING, address) == []
            assert not any("orders" in frame.content() for frame in page.frames)
            page.set_content(f"<form method=post action={address}/incidents/1><button name=action value=resolve>")
            page.get_by_role("button").click()
            playwright.expect(page.locator("body")).to_contain_text("may only link")

            page.goto(f"http://{host}:{other_site}")
            page.set_content(f"<a href={address}/incidents/1>An alert</a>")
            page.get_by_role("link").click()
            playwright.expect(page.locator("#heading")).to_contain_text("open")
    assert service.sql("SELECT metric FROM offbeat.series ORDER BY 1") == [("orders",), ("visits",)]
