"""`within = "3d"`: an incident before the limit is reached."""

import json
import re

import numpy as np
import pytest

from offbeat.rules import Rule
from offbeat.units import DAY, HOUR
from offbeat.worker import forecasts
from offbeat.worker.forecasts.outlook import Outlook
from offbeat.worker.forecasts.past import Past
from offbeat.worker.schedule import run_through
from tests.support.clock import NOW

# `min_change` keeps the detector's own incidents out of these stories.
RULE = '[[rule]]\nmax = 100\nwithin = "3d"\nmin_change = 1000\n'
HOURS = np.arange(-239, 1)
TIMES = NOW + HOURS * HOUR
NOISE = np.random.default_rng(0).normal(size=len(HOURS))
FILLING = 100 + (HOURS - 31) / 4 + 0.02 * NOISE  # Full 31 hours from now.


@pytest.fixture
def stream(service, work):
    """Sends samples up to each of some places, with a round of work after each."""
    service.configure(RULE)
    sent = 0

    def stream(values, *stops):
        nonlocal sent
        for stop in stops:
            service.load_history("disk_used", TIMES[sent:stop], values[sent:stop])
            sent = stop
            work()
        return [row for row in service.incidents("disk_used") if row.kind == "forecast"]

    return stream


def test_a_filling_disk_is_announced_once_with_the_time_that_is_left(service, receiver, stream):
    assert stream(FILLING, 180) == []
    (warning,) = stream(FILLING, 210, 220, 240)
    assert re.fullmatch(r"disk_used will pass 100 in about 3[012] h, around .* UTC; it is at 92\.\d", warning.summary)
    service.stop()
    service.sql("UPDATE offbeat.forecast_records SET due_at = '-infinity'")
    run_through(forecasts.jobs(service.worker))
    service.deliver()
    assert (warning.ended_at, receiver.statuses) == (None, ["firing"])
    assert "will pass 100" in json.dumps(receiver.accepted)


def test_it_resolves_once_the_disk_has_been_cleared(receiver, stream):
    cleared = FILLING - 60 * (HOURS > -12)
    assert stream(cleared, 228, 229)[0].ended_at is None
    (warning,) = stream(cleared, 234, 240)
    assert (warning.ending, receiver.statuses) == ("recovered", ["firing", "resolved"])


def test_a_crossing_that_hovers_at_the_edge_of_within_is_one_incident(receiver, stream):
    hovering = np.minimum(FILLING + 2, 82.3) + 0.6 * np.sin(HOURS / 2) * (HOURS > -48)
    assert len(stream(hovering, *range(186, 214, 3))) == 1
    assert "resolved" not in receiver.statuses


def test_it_stays_open_when_the_limit_is_reached(stream):
    (warning,) = stream(FILLING + 12, 200, 230, 240)
    assert warning.ended_at is None


@pytest.mark.parametrize("rules", ["", RULE.replace("100", "500"), RULE.replace("within", "forecast")])
def test_it_is_withdrawn_with_its_rule(service, receiver, work, stream, rules):
    stream(FILLING, 240)
    service.configure(rules)
    work()
    assert (stream(FILLING), receiver.statuses) == ([], ["firing", "resolved"])


def test_one_that_a_person_has_ended_does_not_come_back(service, receiver, stream):
    stream(FILLING, 220)
    service.sql("UPDATE offbeat.incident_records SET dismissed = true, ended_at = started_at")
    (warning,) = stream(FILLING, 230, 240)
    assert (warning.ended_at, receiver.statuses) == (warning.started_at, ["firing"])


def test_what_old_history_foretold_is_recorded_in_silence(service, receiver, work):
    service.configure(RULE)
    service.load_history("disk_used", TIMES - 30 * DAY, FILLING)
    work()
    assert ([row.kind for row in service.incidents("disk_used")], receiver.statuses) == (["forecast"], [])


def test_within_with_no_limit_is_pointed_out(service, work, caplog):
    service.configure('[[rule]]\nwithin = "3d"')
    service.insert("disk_used", TIMES[-1], 1)
    work()
    assert "no rule gives it a max or a min" in caplog.text


def outlook_of(values, **limits):
    return Outlook.of(Past(TIMES[-len(values) :], values), Rule(**limits), 5 * DAY, 3 * DAY)


@pytest.mark.parametrize(
    ("values", "limit", "hours"),
    [
        (60 + 1.25 * np.maximum(HOURS + 12, 0) + 0.2 * NOISE, {"max": 100}, 20),
        (100 - FILLING, {"min": 0}, 31),
    ],
    ids=["flat, then filling", "running out"],
)
def test_trouble_is_foreseen_on_time(values, limit, hours):
    outlook = outlook_of(values, **limit)
    assert outlook.calls_for_warning(3 * DAY)
    assert (outlook.crossing(3 * DAY).time - TIMES[-1]) / HOUR == pytest.approx(hours, abs=2)


HEALTHY = {
    "a daily climb": 60 + 1.5 * ((HOURS + 20) % 24) + 0.1 * NOISE,
    "a step": 60 + 30 * (HOURS > -10) + 0.1 * NOISE,
    "one odd sample": 60 + 39 * (HOURS == 0) + 0.1 * NOISE,
    "a climb that has ended": 60 + np.clip(HOURS + 40, 0, 25) + 0.1 * NOISE,
    "too young to tell": 30 + np.arange(16.0),
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_series_raises_no_warning(kind):
    assert not outlook_of(HEALTHY[kind], max=100).calls_for_warning(3 * DAY)
