"""One problem is one message: grouping, updates, flapping, budgets, and what quiets them."""

from offbeat.units import DAY, HOUR, MINUTE, SECOND, to_datetime
from tests.alerts.desk import titles
from tests.support.receiver import Receiver

FLEET = """
INSERT INTO offbeat.inbox (metric, labels, value)
SELECT 'latency', jsonb_build_object('host', n, 'region', %s::text), %s + n FROM generate_series(%s::int, %s::int) n
"""


def hosts(body, status="firing"):
    return sorted(alert["labels"]["host"] for alert in body["alerts"] if alert["status"] == status)


def test_500_series_that_fail_within_a_minute_give_three_messages(service, desk, receiver):
    desk.route(receiver.url, rules="max = 999")
    service.sql(FLEET, "us", 0, 1, 100)
    service.sql(FLEET, "eu", 0, 501, 520)
    for first in range(1, 500, 100):
        service.sql(FLEET, "eu", 1000, first, first + 99)
        service.score()
        desk.after(12 * SECOND)
    for _ in range(12):
        desk.after(MINUTE)

    first, second, third = titles(receiver)
    assert first.startswith("latency: 100 of 120 series with region=eu rose above the maximum, starting ")
    assert second.startswith("Update: latency: 400 of 420 series with region=eu")
    assert third.startswith("Update: latency: 500 of 520 series with region=eu")
    assert third.endswith("(100 new)")
    last = receiver.accepted[-1]
    assert (len(hosts(last)), last["commonLabels"]["region"]) == (500, "eu")
    assert last["commonAnnotations"]["description"].startswith('latency{host="500", region="eu"} rose')
    assert len({body["groupKey"] for body in receiver.accepted}) == 1


def test_updates_come_after_30_seconds_and_5_minutes_and_the_end_at_once(desk, receiver):
    ids, counts = [], []
    for host, wait in enumerate([SECOND, 29 * SECOND, 3 * SECOND, 4 * MINUTE]):
        ids.append(desk.open("load", {"host": str(host)}))
        desk.after(wait)
        counts.append(len(receiver.accepted))
    desk.after(30 * SECOND)
    assert (counts, len(receiver.accepted)) == ([1, 1, 2, 2], 3)
    desk.close(ids.pop(0))
    desk.after(5 * MINUTE)
    assert (hosts(receiver.accepted[-1], "resolved"), titles(receiver)[-1][-12:]) == (["0"], "(1 resolved)")
    desk.close(*ids)
    desk.after()
    assert (receiver.statuses[4:], titles(receiver)[-1]) == (["resolved"], "Resolved: load: 4 series")


def test_a_stray_incident_does_not_hide_the_common_label(desk, receiver):
    desk.open("orders")
    for metric in "abcdef":
        desk.open(metric, {"rack": "7"})
    desk.after()
    assert titles(receiver)[0].startswith("6 of 6 series with rack=7 and 1 other rose")


def test_what_is_unrelated_more_severe_or_of_another_time_does_not_wait(desk, receiver):
    desk.route(receiver.url, rules="match = '{host=\"c\"}'\nseverity = 'critical'")
    for metric, host, ago in (("load", "a", 0), ("orders", "b", 0), ("load", "c", 0), ("load", "d", DAY)):
        desk.open(metric, {"host": host}, ago=ago)
        desk.after()
    assert [hosts(body) for body in receiver.accepted] == [["a"], ["b"], ["c"], ["d"]]
    assert "Reported late" in titles(receiver)[-1]


def test_group_by_makes_one_device_one_message(desk, receiver):
    desk.route(receiver.url, "group_by = ['device']")
    for device in "12":
        for metric in ("heat", "noise", "current"):
            desk.open(metric, {"device": device})
    desk.after()
    desk.after(3 * HOUR)
    desk.open("speed", {"device": "2"})
    desk.after()
    assert [title.partition(" rose")[0] for title in titles(receiver)] == [
        "3 of 3 series with device=1",
        "3 of 3 series with device=2",
        "Update: 4 of 4 series with device=2",
    ]


def test_a_flapping_series_is_one_thread_that_ends_when_it_is_calm(desk, receiver):
    for _ in range(6):
        incident = desk.open()
        desk.after(5 * MINUTE)
        desk.close(incident)
        desk.after(20 * MINUTE)
    assert receiver.statuses == ["firing", "resolved", "firing"]
    assert "Flapping" in titles(receiver)[-1]
    desk.after(HOUR)
    assert receiver.statuses[3:] == ["resolved"]
    assert "the last of 6 times" in titles(receiver)[-1]
    assert len({(body["groupKey"], body["alerts"][0]["fingerprint"]) for body in receiver.accepted}) == 1

    desk.open()
    desk.after()
    assert receiver.accepted[4]["groupKey"] != receiver.accepted[0]["groupKey"]


def test_what_exceeds_the_budget_goes_into_digests_and_nothing_is_dropped(desk, receiver):
    desk.route(receiver.url, "budget = 3", "match = 'vital'\nseverity = 'critical'")
    ids = []
    for number in range(12):
        ids.append(desk.open(f"m{number}"))
        desk.after(MINUTE)
    ids.append(desk.open("vital"))
    desk.after()
    desk.after(15 * MINUTE)
    assert [len(body["alerts"]) for body in receiver.accepted] == [1, 1, 1, 1, 1, 8]
    assert [title.startswith("Digest") for title in titles(receiver)] == [0, 0, 0, 1, 0, 1]
    assert "m11 rose" in receiver.accepted[-1]["commonAnnotations"]["description"]

    desk.close(*ids)
    desk.after()
    told = [(alert["status"], alert["annotations"]["incident_id"]) for b in receiver.accepted for alert in b["alerts"]]
    assert sorted(told) == sorted((status, str(i)) for status in ("firing", "resolved") for i in ids)
    desk.after(2 * HOUR)
    desk.open("later")
    desk.after()
    assert titles(receiver)[-1] == "later rose to 9"


def test_routes_go_by_selector_and_severity_and_a_rule_can_record_without_sending(desk, receiver, command):
    with Receiver() as urgent:
        desk.configure(f"""
            notify = [{{url = '{receiver.url}'}}, {{url = '{urgent.url}', severity = 'critical'}}]
            rule = [{{match = 'vital', severity = 'critical'}}, {{match = 'toy', notify = false}}]
        """)
        for metric in ("vital", "plain", "toy"):
            desk.open(metric)
        desk.after()
    assert (titles(receiver), titles(urgent)) == (["vital rose to 9", "plain rose to 9"], ["vital rose to 9"])
    assert "open (notify = false)" in command("incidents", "toy")[1]


def test_another_job_s_incident_is_worded_from_its_summary(desk, receiver):
    incident = desk.open(origin="no data", kind="no data", value=None, summary="load has sent nothing", ago=HOUR)
    desk.after()
    desk.close(incident, ending="series retired")
    desk.after()
    assert titles(receiver) == ["load has sent nothing", "Resolved, series retired after 60 min: load has sent nothing"]
    assert receiver.accepted[0]["commonLabels"]["alertname"] == "NoData"


def test_reminders_stop_once_acknowledged_and_the_end_still_comes(desk, receiver, command):
    desk.route(receiver.url, "repeat = '1h'")
    incident = desk.open()
    desk.after()
    desk.after(HOUR)
    command("ack", incident)
    desk.after(2 * HOUR)
    desk.close(incident)
    desk.after()
    assert [title[:10] for title in titles(receiver)] == ["load rose ", "Still open", "Resolved, "]


def test_a_silence_holds_its_series_and_what_outlasts_it_is_told(desk, receiver, command):
    before = desk.open("load", {"host": "before"})
    desk.after()
    command("silence", "load", "--from", to_datetime(desk.now).isoformat(), "--for", "1h")
    brief, fading, lasting = (desk.open("load", {"host": host}) for host in ("brief", "fading", "lasting"))
    desk.open("orders", {"host": "other"})
    desk.after(MINUTE)
    desk.close(before, brief)
    desk.after(HOUR)
    desk.go_on(lasting)
    desk.close(fading)
    desk.open("load", {"host": "late"}, ago=30 * MINUTE)
    desk.after(MINUTE)
    told = [(body["status"], hosts(body, body["status"])) for body in receiver.accepted]
    assert told == [("firing", ["before"]), ("firing", ["other"]), ("resolved", ["before"]), ("firing", ["lasting"])]
    assert command("incidents")[1].count("(silenced)") == 3


def test_a_recurring_silence_holds_only_in_its_window(desk, receiver, command):
    command("silence", "{}", "--every", "day 02:00-03:00")
    for hour in (2.5, 4):
        desk.now += DAY - desk.now % DAY + round(hour * HOUR)
        incident = desk.open(value=hour)
        desk.after()
        desk.close(incident)
        desk.after()
    assert (receiver.statuses, titles(receiver)[0]) == (["firing", "resolved"], "load rose to 4")


def test_finished_threads_are_forgotten_after_a_month(service, desk):
    desk.close(desk.open("over"))
    desk.open("lasting")
    desk.after()
    desk.after(31 * DAY)
    assert service.sql("SELECT message ->> 'title' FROM offbeat.deliveries") == [("lasting rose to 9",)]


def test_the_last_series_of_a_thread_speaks_for_itself(desk, receiver):
    first, _ = desk.open("load", {"host": "a"}), desk.open("load", {"host": "b"})
    desk.after()
    desk.close(first)
    desk.after(MINUTE)
    assert titles(receiver)[-1] == "Update: load b rose to 9 (1 resolved)"
