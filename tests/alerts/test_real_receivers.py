"""A real Alertmanager, a real mail server, and a real worker that is killed."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import pytest

from offbeat.units import MINUTE
from tests.support.series import daily
from tests.support.service import running

pytestmark = pytest.mark.heavy


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def eventually(check):
    """Another process gives no signal but its answers."""
    for _ in range(300):
        with suppress(httpx.TransportError):
            if found := check():
                return found
        time.sleep(0.1)
    raise AssertionError("it never happened")


@contextmanager
def serving(command, ready_url):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: httpx.get(ready_url).is_success)
            yield
        finally:
            process.kill()


def alertmanager(address, folder, webhook_url):
    (folder / "alertmanager.yml").write_text(f"""
        route: {{receiver: hook, group_by: [metric], group_wait: 0s, group_interval: 1s}}
        receivers: [{{name: hook, webhook_configs: [{{url: "{webhook_url}"}}]}}]
    """)
    options = {"config.file": folder / "alertmanager.yml", "storage.path": folder, "web.listen-address": address}
    flags = [f"--{name}={value}" for name, value in (options | {"cluster.listen-address": ""}).items()]
    return serving(["prometheus-alertmanager", *flags], f"http://{address}/-/ready")


def mailpit(smtp_address, address, *more):
    flags = ["--smtp", smtp_address, "--listen", address, "--disable-version-check", "--smtp-disable-rdns"]
    return serving(["mailpit", *flags, "--smtp-strict-rfc-headers", *more], f"http://{address}/readyz")


@pytest.mark.real_clock
def test_alertmanager_gets_one_alert_a_series_again_after_a_restart_and_then_the_end(desk, receiver, tmp_path):
    def active():
        return sorted(alert["labels"]["host"] for alert in httpx.get(f"http://{address}/api/v2/alerts").json())

    address = free_address()
    desk.now -= 30 * MINUTE  # So that the test's clock never passes Alertmanager's.
    desk.route(f"alertmanager+http://{address}")
    with alertmanager(address, tmp_path, receiver.url):
        ids = [desk.open("load", {"host": host, "odd-name": 'say "hi"\n', "empty": ""}) for host in "abcde"]
        desk.after()
        assert active() == list("abcde")
        assert httpx.post(f"http://{address}/api/v2/alerts", json=[]).is_success  # Which shows that a channel works.
        passed_on = receiver.arrivals.get(timeout=30)
        assert passed_on["commonLabels"]["odd_name"] == 'say "hi"\n'
        desk.close(ids.pop())
        desk.after()
        assert active() == list("abcd")
    desk.close(ids.pop())
    desk.after(MINUTE)
    with alertmanager(address, tmp_path, receiver.url):
        assert active() == []
        desk.after(MINUTE)
        assert active() == list("abc")
        desk.close(*ids)
        desk.after()
        assert active() == []
        desk.open("load", {"host": "a", "odd-name": 'say "hi"\n', "empty": ""}, ago=-2 * MINUTE)
        desk.after(2 * MINUTE)
        assert active() == ["a"]

    desk.route(receiver.url)
    desk.open("heat")
    desk.after()
    own = next(body for body in receiver.accepted if body["receiver"] == "notify-1" and body["status"] == "firing")
    assert (own.keys(), own["alerts"][0].keys()) == (passed_on.keys(), passed_on["alerts"][0].keys())


def test_mail_carries_the_chart_keeps_labels_as_text_and_forms_a_conversation(service):
    smtp_address, address = free_address(), free_address()
    service.variables["OFFBEAT_NOTIFY"] = (
        f"smtp://{smtp_address}?from=offbeat@example.com&to=a@example.com,b+c@example.com"
    )
    labels = {"note": "<b>größe</b> =?utf-8?q?=0ABcc:_x@example.com?=\u2028"}
    times, values = daily(12)
    values[-150:-147] += 200
    service.configure("[[rule]]\nmin_change = 100")
    service.insert("load", times[:-149], values[:-149], labels, live=True)
    service.work()
    assert service.sql("SELECT DISTINCT error FROM offbeat.deliveries WHERE attempts > 0") == [
        ("ConnectionRefusedError",)
    ]
    with mailpit(smtp_address, address), httpx.Client(base_url=f"http://{address}/api/v1") as inbox:
        service.work()
        service.insert("load", times[-149:], values[-149:], labels, live=True)
        service.work()
        by_subject = sorted(inbox.get("/messages").json()["messages"], key=lambda entry: entry["Subject"])
        ids = [entry["ID"] for entry in by_subject]
        resolved, firing = (inbox.get(f"/message/{id_}").json() for id_ in ids)
        replies_to = inbox.get(f"/message/{ids[0]}/headers").json()["In-Reply-To"]
        [chart] = firing["Inline"]
        picture = inbox.get(f"/message/{ids[1]}/part/{chart['PartID']}").content
    assert firing["Subject"].startswith('[warning] load{note="<b>größe</b> = ?utf-8')
    assert ([to["Address"] for to in firing["To"]], firing["Bcc"]) == (["a@example.com", "b+c@example.com"], [])
    assert "&lt;b&gt;größe" in firing["HTML"]
    assert f"cid:{chart['ContentID']}" in firing["HTML"]
    assert (picture[:4], len(picture) > 20_000) == (b"\x89PNG", True)
    assert (resolved["Subject"][:18], replies_to) == ("[warning] Resolved", [f"<{firing['MessageID']}>"])


def test_a_mail_password_goes_only_over_trusted_tls(service, command, tmp_path, monkeypatch):
    def tried(password):
        url = f"smtp://me:{password}@{smtp_address}?from=offbeat@example.com&to=a@example.com"
        return command("notify", "test", "--notify", url)[1].strip().removeprefix("notify-1 (email): ")

    smtp_address, address = free_address(), free_address()
    certificate, key, users = (str(tmp_path / name) for name in ("certificate", "key", "users"))
    (tmp_path / "users").write_text("me:p@ss\n")
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with mailpit(smtp_address, address, "--smtp-auth-file", users, "--smtp-auth-allow-insecure"):
        assert tried("p%40ss").startswith("failed: the server offers no STARTTLS")
    with mailpit(
        smtp_address, address, "--smtp-auth-file", users, "--smtp-tls-cert", certificate, "--smtp-tls-key", key
    ):
        assert tried("p%40ss") == "failed: the server's certificate is not trusted"
        monkeypatch.setenv("SSL_CERT_FILE", certificate)
        assert (tried("wrong"), tried("p%40ss")) == ("failed: SMTP 535", "sent")


def test_a_receiver_that_is_down_while_the_worker_is_killed_still_gets_firing_and_then_resolved(service, receiver):
    service.configure("[[rule]]\nmax = 5")
    receiver.status = 503
    with running("up", **service.variables) as (process, _):
        service.sql("INSERT INTO offbeat.inbox (metric, value) VALUES ('m', 9)")
        eventually(lambda: receiver.attempts)
        service.sql(
            "INSERT INTO offbeat.inbox SELECT 'm', '{}', now() + n * interval '1s', 1 FROM generate_series(1, 99) n"
        )
        eventually(lambda: service.incidents("m")[0].ended_at)
        process.kill()
    service.crash()
    with running("up", **service.variables):
        receiver.status = 200
        assert [receiver.arrivals.get(timeout=60)["status"] for _ in range(2)] == ["firing", "resolved"]
    assert len({headers["Idempotency-Key"] for headers, _ in receiver.attempts}) == 2
