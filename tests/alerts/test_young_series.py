"""What is said of a series that has only just started, and of a sample that looks innocent."""

import numpy as np
import pytest

from offbeat.alerts.wording import describe
from offbeat.detect.model import new_models
from offbeat.detect.records import INCIDENT, Reason
from offbeat.rules import Rule
from offbeat.store.records import SAMPLE
from offbeat.units import SECOND
from offbeat.worker.incidents import found
from tests.support.series import END


@pytest.mark.parametrize(
    ("samples", "rule", "told"), [(200, "", []), (260, "", ["firing"]), (200, "max = 90", ["firing"])]
)
def test_a_band_tells_nobody_in_its_first_hour_but_a_limit_does(service, receiver, command, samples, rule, told):
    service.configure(f"[[rule]]\n{rule}")
    values = np.random.default_rng(0).normal(40, 1, samples)
    values[-1] = 4000
    service.insert("goroutines", END + 15 * SECOND * np.arange(-samples, 0), values, live=True)
    service.work()
    assert len(service.incidents("goroutines")) == 1
    assert receiver.statuses == told
    assert ("(young series)" in command("incidents")[1]) == (not told)


def test_a_limit_tells_though_the_young_band_opened_the_incident(service, receiver):
    service.configure("[[rule]]\nmax = 900")
    values = np.random.default_rng(0).normal(40, 1, 200)
    values[-3:] = 400, 400, 4000
    service.insert("goroutines", END + 15 * SECOND * np.arange(-200, 0), values, live=True)
    service.work()
    assert receiver.statuses == ["firing"]


def test_a_breach_tells_of_no_later_incident_of_the_young_band():
    model, [record] = new_models(1)[0], np.array([(900, 900, 0, 0, 20, 40, 35, 45, 2, Reason.DROP, 0)], INCIDENT)
    model["first_time"], model["step"] = 0, SECOND
    incident = found(1, model, Rule(max=60), record, np.array([(1, 5, 61), (1, 900, 20)], SAMPLE))
    assert (incident.is_live, incident.follows_live) == (False, False)


@pytest.mark.parametrize(("value", "said"), [(520, "dropped to 520"), (534, "has been low, and read 534")])
def test_a_sample_inside_its_band_is_not_said_to_have_dropped(value, said):
    [incident] = np.array([(0, 0, 0, 0, value, 531, 530, 544, 2, Reason.DROP, 0)], INCIDENT)
    assert describe("load", incident, "UTC") == f"load {said} at 1970-01-01 00:00 UTC; expected 531 (530–544)"


def test_what_is_next_to_nothing_is_written_as_0():
    [incident] = np.array([(0, 0, 0, 0, 9, 8e-21, 0, 8e-21, 2, Reason.SPIKE, 0)], INCIDENT)
    assert describe("refunds", incident, "UTC") == "refunds rose to 9 at 1970-01-01 00:00 UTC; expected 0"
