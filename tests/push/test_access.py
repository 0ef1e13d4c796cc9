import re
from dataclasses import replace

import pytest
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from offbeat.errors import OffbeatError
from offbeat.settings import Settings
from offbeat.store.database import create_engine
from offbeat.web.app import create_app
from offbeat.web.server import follow_settings

TOKEN = "s3cret:ü"
BEARER = {"Authorization": f"Bearer {TOKEN}".encode()}


@pytest.fixture
def visit(tmp_path):
    """A client of an application whose database is away, and which has one route that changes things."""

    def client_for(**settings):
        app = create_app(create_engine(f"postgresql:///none?host={tmp_path}"), Settings(**settings))
        app.post("/change")(lambda: "changed")
        return TestClient(app, base_url="http://localhost:8470")

    return client_for


def routes_of(app):
    """Pages too, which the API's description leaves out."""
    routes = {
        (m, re.sub(r"\{.+?\}", "1", route.path)) for route in iter_route_contexts(app.routes) for m in route.methods
    }
    assert routes >= {("POST", "/incidents/1"), ("GET", "/static/1/1"), ("POST", "/write"), ("GET", "/openapi.json")}
    return routes


def test_with_a_token_every_route_but_healthz_needs_it(visit):
    client = visit(token=TOKEN)
    for method, path in routes_of(client.app) | {
        ("GET", "/no-such-page"),
        ("GET", "/healthz/"),
        ("GET", "/healthz%2F.."),
    }:
        assert client.request(method, path).status_code == (503 if path == "/healthz" else 401), path
    assert client.get("/").headers["WWW-Authenticate"].startswith("Basic")


@pytest.mark.parametrize(("password", "status"), [(TOKEN, 200), (TOKEN[:-1], 401), (TOKEN + "x", 401), ("", 401)])
def test_the_token_is_taken_in_each_protocols_form(visit, password, status):
    client = visit(token=TOKEN)
    for form in ("Bearer {}", "bearer {}", "Token {}", "Token anyone:{}"):
        assert client.post("/change", headers={"Authorization": form.format(password).encode()}).status_code == status
    assert client.post("/change", auth=("anyone", password)).status_code == status
    assert (client.get("/ping", params={"u": "anyone", "p": password}).status_code == 401) == (status == 401)


def test_a_garbled_header_or_a_password_in_a_pages_url_opens_nothing(visit):
    client = visit(token=TOKEN)
    assert client.post("/change", headers={"Authorization": "Basic a"}).status_code == 401
    assert client.post("/change", params={"p": TOKEN}).status_code == 401


def test_without_a_token_only_the_services_own_names_are_answered(visit):
    client = visit(public_url="https://offbeat.example.org")
    for host in ("localhost", "127.0.0.1:8470", "[::1]:8470", "offbeat.example.org"):
        assert client.get("/openapi.json", headers={"Host": host}).status_code == 200
    for host in ("other.example:8470", "localhost.other.example", "[", ""):
        assert client.get("/openapi.json", headers={"Host": host}).status_code == 403


@pytest.mark.parametrize("token", [None, TOKEN])
def test_a_page_on_another_site_changes_nothing(visit, token):
    client = visit(token=token)
    client.auth = ("anyone", TOKEN)
    origins = ("https://other.example", "http://localhost:3000", "null")
    for headers in [{"Sec-Fetch-Site": "same-site"}, *({"Origin": origin} for origin in origins)]:
        assert client.post("/change", headers=headers).status_code == 403
    for headers in ({}, {"Origin": "http://localhost:8470"}, {"Sec-Fetch-Site": "same-origin"}):
        assert client.post("/change", headers=headers).status_code == 200


def test_another_site_can_link_to_a_page_but_not_read_or_frame_it(visit):
    client, other = visit(), {"Sec-Fetch-Site": "cross-site"}
    for purpose in ("empty", "script", "image", "iframe"):
        assert client.get("/openapi.json", headers=other | {"Sec-Fetch-Dest": purpose}).status_code == 403
    assert client.post("/change", headers=other | {"Sec-Fetch-Dest": "document"}).status_code == 403
    reply = client.get("/openapi.json", headers=other | {"Sec-Fetch-Dest": "document"})
    assert reply.status_code == 200
    assert "Access-Control-Allow-Origin" not in reply.headers
    shields = ("X-Frame-Options", "X-Content-Type-Options", "Cross-Origin-Resource-Policy")
    assert [reply.headers[name] for name in shields] == ["DENY", "nosniff", "same-origin"]


def test_a_changed_token_applies_at_once_and_a_lost_one_opens_nothing(visit):
    client = visit(token="old")

    def unreadable():
        raise OffbeatError("not valid TOML")

    follow_settings(client.app, lambda: replace(client.app.state.settings, token=TOKEN))
    follow_settings(client.app, unreadable)
    follow_settings(client.app, Settings)
    assert client.post("/change", headers={"Authorization": "Bearer old"}).status_code == 401
    assert client.post("/change", headers=BEARER).status_code == 200


@pytest.mark.parametrize("content_type", ["text/plain", "application/x-www-form-urlencoded", "multipart/form-data"])
def test_what_a_browser_sends_from_another_site_without_asking_first_is_refused_on_every_route(visit, content_type):
    client = visit()
    for method, path in routes_of(client.app):
        if method not in ("GET", "HEAD"):
            headers = {"Origin": "https://other.example", "Content-Type": content_type}
            assert client.request(method, path, headers=headers).status_code == 403, path
        assert client.request(method, path, headers={"Host": "rebound.example:8470"}).status_code == 403, path
        assert "Access-Control-Allow-Origin" not in client.options(path, headers={"Origin": "null"}).headers
