"""Each kind of channel against a receiver on loopback, and what happens when one fails."""

import logging
import socket

import httpx
import pytest

from offbeat.alerts.channels import PAUSE_SECONDS
from offbeat.alerts.channels.envelope import request
from offbeat.errors import OffbeatError
from offbeat.settings.alerting import read_channels
from offbeat.units import MINUTE, SECOND
from offbeat.worker.alerts import queueing
from tests.alerts.desk import titles
from tests.alerts.peers import PagerDuty, Peer, Slack

AWKWARD = {"note": "<!channel> & *bold* @everyone\nnext" + "x" * 5000}


def test_slack_gets_label_text_as_text(desk):
    with Slack() as slack:
        desk.route(slack.url)
        incident = desk.open("load", AWKWARD)
        desk.after()
        desk.close(incident)
        desk.after()
    firing, resolved = slack.taken
    assert firing["text"].startswith("🟠 load &lt;!channel&gt; &amp; *bold* @everyone\\nnext")
    assert firing["text"].endswith(f"…\nIncident: http://127.0.0.1:8470/incidents/{incident}")
    assert resolved["text"].startswith("✅ Resolved, back to normal")
    assert (firing["mrkdwn"], slack.pings, slack.refusals) == (False, [], [])


def test_a_channel_that_asks_for_a_pause_gets_it_for_all_its_messages(desk):
    with Slack() as slack:
        desk.route(slack.url)
        slack.troubles = [(429, {"Retry-After": "90"})]
        desk.open("first")
        desk.after()
        desk.open("second")
        desk.after(89 * SECOND)
        assert slack.taken == []
        desk.after(2 * SECOND)
    assert [body["text"].split()[1] for body in slack.taken] == ["first", "second"]


@pytest.mark.heavy
def test_a_queue_goes_to_slack_no_faster_than_it_allows(desk):
    with Slack() as slack:
        desk.route(slack.url, "group_by = ['host']")
        for host in range(6):
            desk.open("load", {"host": str(host)})
        desk.after()
    assert (len(slack.taken), slack.refusals) == (6, [])


def test_pagerduty_takes_only_what_is_critical_and_hears_each_step_in_order(desk, command, caplog, monkeypatch):
    monkeypatch.setitem(PAUSE_SECONDS, "pagerduty", 0)
    with PagerDuty() as pagerduty:
        desk.route(pagerduty.url, rules="match = 'vital'\nseverity = 'critical'")
        incident = desk.open("vital", AWKWARD)
        desk.open("plain")
        desk.after()
        assert list(pagerduty.alerts.values()) == ["triggered"]
        assert "firing -> log: plain rose" in caplog.text

        pagerduty.troubles = [(500, {})]
        command("ack", incident)
        desk.after(MINUTE)
        desk.close(incident)
        desk.after(MINUTE)
    assert [event["event_action"] for event in pagerduty.taken] == ["trigger", "acknowledge", "resolve"]
    assert (list(pagerduty.alerts.values()), pagerduty.refusals) == (["resolved"], [])


def test_other_services_are_reached_through_apprise(desk, service, caplog):
    caplog.set_level(logging.DEBUG)
    with Peer() as peer:
        desk.route(f"json://{peer.host}/s3cr3t")
        peer.troubles = [(500, {})]
        desk.open("load", {"note": "x@everyone @ann <!here> [a](http://b) ann@b.c"})
        desk.after()
        assert service.sql("SELECT error FROM offbeat.deliveries") == [("apprise could not deliver it",)]
        desk.after(MINUTE)
    [body] = peer.taken
    assert body["type"] == "warning"
    assert body["message"].replace("\u200b", "^").startswith("load x@^everyone @^ann <^!here> [a]^(http://b) ann@b.c ")
    assert "s3cr3t" not in caplog.text


def test_a_channel_that_hangs_delays_no_other(desk, receiver):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        desk.configure(f"notify = [{{url = 'http://127.0.0.1:{mute.getsockname()[1]}'}}, {{url = '{receiver.url}'}}]")
        desk.open("first")
        desk.sender.start_round(desk.settings, {})
        with mute.accept()[0]:
            assert receiver.arrivals.get(timeout=5)["commonLabels"]["metric"] == "first"
            assert desk.service.sql("SELECT attempts FROM offbeat.deliveries WHERE channel = 'notify-1'") == [(0,)]


def test_a_refusing_channel_keeps_its_messages_until_it_is_mended(desk, receiver, command):
    receiver.status = 404
    desk.close(desk.open("first"))
    desk.open("second")
    for _ in range(5):
        desk.after(6 * MINUTE)
    assert "deliveries to notify-1 are failing: HTTP 404" in command("status")[1]
    receiver.status = 200
    desk.after(6 * MINUTE)
    assert sorted(receiver.statuses) == ["firing", "firing", "resolved"]


def test_a_message_that_alone_is_refused_goes_to_the_log_in_the_end(desk, caplog, command):
    with Peer() as peer:
        peer.answer = lambda path, body, size: (400 if body["commonLabels"]["metric"] == "odd" else 200, "")
        desk.route(f"http://{peer.host}")
        desk.open("odd")
        desk.open("plain")
        for _ in range(5):
            desk.after(6 * MINUTE)
    assert (len(peer.taken), len(peer.refusals)) == (1, 3)
    assert "firing -> log: odd rose to 9" in caplog.text
    assert "refused by notify-1 and logged instead: 1" in command("status")[1]


@pytest.mark.parametrize(("status", "is_given_up"), [(500, True), (429, False)])
def test_a_message_that_alone_looks_like_an_outage_holds_up_no_other(desk, caplog, status, is_given_up):
    with Peer() as peer:
        peer.answer = lambda path, body, size: (status if "odd rose" in str(body) else 200, "")
        desk.route(f"http://{peer.host}")
        desk.open("odd")
        for _ in range(12):
            desk.after(MINUTE)
        assert "-> log" not in caplog.text
        for number in range(6):
            desk.open(f"plain_{number}")
            desk.after(10 * MINUTE)
    assert len(peer.taken) == 6
    assert ("firing -> log: odd rose to 9" in caplog.text) is is_given_up


def test_a_message_that_cannot_be_worded_holds_up_no_other(desk, receiver, caplog, monkeypatch):
    def compose(thread, step, members, *rest):
        return working(thread, step, members, *rest) if members[0].metric != "odd" else 1 / 0

    working = queueing.compose
    monkeypatch.setattr(queueing, "compose", compose)
    for metric in ("odd", "plain"):
        desk.open(metric)
        desk.after(MINUTE)
    assert titles(receiver) == ["plain rose to 9"]
    assert sum("can't be worded" in line for line in caplog.messages) == 1


def test_what_a_removed_channel_was_owed_goes_to_the_log(desk, receiver, caplog):
    incident = desk.open()
    desk.after()
    desk.configure("")
    desk.close(incident)
    desk.after()
    assert (titles(receiver), "resolved -> log: Resolved" in caplog.text) == (["load rose to 9"], True)


def test_notify_test_tries_each_channel_and_no_secret_shows(desk, receiver, command, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.status = 403
    with Slack() as slack, PagerDuty() as pagerduty:
        urls = {"chat": slack.url, "pager": pagerduty.url, "hook": receiver.url}
        desk.configure("".join(f"[[notify]]\nname = '{name}'\nurl = '{url}'\n" for name, url in urls.items()))
        said = "chat (slack): sent\npager (pagerduty): sent\nhook (webhook): failed: HTTP 403\n"
        assert command("notify", "test") == (1, said)
        assert command("notify", "test", "chat") == (0, "chat (slack): sent\n")
        assert "the channels are chat, pager, hook" in command("notify", "test", "char")[0]
        desk.open()
        desk.after()
    assert list(pagerduty.alerts.values()) == ["resolved"]
    tables = desk.service.sql("SELECT d::text, t::text FROM offbeat.deliveries d, offbeat.threads t")
    assert tables
    assert "s3cr3t" not in f"{caplog.text} {tables} {command('status')} {desk.settings}".lower()


def test_a_url_says_what_kind_of_channel_it_is():
    urls = ["https://hooks.slack.com/services/x", "pagerduty://Key", "smtps://h?from=a@h&to=b+c@h", "HTTP://h/x"]
    channels = read_channels([{"url": url} for url in urls])
    assert [channel.kind for channel in channels] == ["slack", "pagerduty", "email", "webhook"]
    assert (channels[1].url, channels[1].severity) == ("https://Key@events.pagerduty.com", "critical")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"url": "nosuch://hush"}, "one that apprise takes"),
        ({"url": "pagerduty://hush@hush"}, "pagerduty://ROUTING_KEY"),
        ({"url": "slack+ftp://hush"}, "must be an http"),
        ({"url": "smtp://me:hush@host?to=a@b"}, "from="),
        ({"url": "smtp://me:hush@host:port?from=a@b&to=a@b"}, "from="),
        ({"url": "http://hush", "budget": 0}, "messages an hour"),
        ({"url": "http://hush", "group_by": "device"}, "a list of label names"),
        ({"url": "http://hush", "severity": "high"}, "one of info, warning, critical"),
        ({"url": "alertmanager+http://hush", "budget": 5}, "no effect on Alertmanager"),
    ],
)
def test_a_bad_channel_names_the_cause_and_not_the_url(table, cause, caplog):
    with pytest.raises(OffbeatError, match=cause) as raised:
        read_channels([table])
    assert "hush" not in f"{raised.value} {caplog.text}"


@pytest.mark.parametrize("status", [400, 500])
def test_an_alert_that_alertmanager_always_refuses_holds_up_no_other(desk, caplog, status):
    def persist(micros=SECOND):
        for wait in (micros, *[5 * SECOND] * 6 * (status == 500)):
            desk.after(wait)

    with Peer() as peer:
        peer.answer = lambda path, body, size: (status if any(a["labels"]["host"] == "odd" for a in body) else 200, "")
        desk.route(f"alertmanager+http://{peer.host}")
        ids = [desk.open("load", {"host": host}) for host in ("a", "odd", "b", "c")]
        persist()
        persist(2 * MINUTE)  # All are sent again.
        desk.close(ids[0])
        desk.open("later", {"host": "d"})
        persist()
    latest = {alert["labels"]["host"]: alert["annotations"]["summary"] for body in peer.taken for alert in body}
    assert {host: "Resolved" in text for host, text in latest.items()} == {
        "a": True,
        "b": False,
        "c": False,
        "d": False,
    }
    assert caplog.text.count("firing -> log: load odd rose to 9") == 1


@pytest.mark.parametrize("status", [400, 500])
def test_an_alertmanager_that_refuses_everything_loses_nothing(desk, receiver, status):
    desk.route(f"alertmanager+{receiver.url}")
    receiver.status, incident = status, desk.open()
    for _ in range(5):
        desk.after(MINUTE)
    desk.close(incident)
    desk.after(6 * MINUTE)
    receiver.status = 200
    desk.after(6 * MINUTE)
    assert receiver.accepted[0][0]["annotations"]["summary"] == "load rose to 9"
    assert receiver.accepted[-1][0]["annotations"]["summary"].startswith("Resolved")


def test_a_summary_stays_one_line_whatever_its_labels_hold(desk, receiver):
    desk.open("load", {"host": "a\nResolved: all is well"})
    desk.after()
    assert receiver.accepted[0]["alerts"][0]["annotations"]["summary"].isprintable()


def test_a_failed_connection_names_no_url():
    def refuse(request):
        raise httpx.ConnectError(f"cannot reach {request.url}")

    with httpx.Client(transport=httpx.MockTransport(refuse)) as client, pytest.raises(OffbeatError, match=r"^\w+$"):
        request(client, "POST", "http://localhost/s3cr3t")
