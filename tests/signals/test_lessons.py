"""What silences and verdicts keep out of a model, or put into it."""

import numpy as np
import pytest

from offbeat.alerts.on_call import add_silence
from offbeat.store.database import transaction
from offbeat.store.feedback import give_verdict
from offbeat.units import DAY, HOUR, to_datetime
from offbeat.worker.signals.ranks import rank_new_incidents
from tests.support.series import END, daily


def silence(service, match, **when):
    with transaction(service.engine) as tx:
        add_silence(tx, match, timezone="UTC", **when)


def judge(service, incident, verdict):
    with transaction(service.engine) as tx:
        give_verdict(tx, incident.id, verdict)
    service.score()


def incident_at(service, metric, time):
    [incident] = [row for row in service.incidents(metric) if row.started_at == to_datetime(time)]
    return incident


def test_silenced_time_is_not_learned_however_the_samples_and_the_silence_come(service):
    times, values = daily(12)
    values[times % DAY // HOUR == 3] += 80
    nightly = {"starts_at": to_datetime(END - 20 * DAY).isoformat(), "every": "day 03:00-04:00"}
    silence(service, "streamed", **nightly)
    for metric in ("learned", "afterwards"):
        service.insert(metric, times, values)
    for batch in np.split(np.arange(len(times)), range(len(times) - 144, len(times), 8)):
        service.insert("streamed", times[batch], values[batch])
        service.work()
    silence(service, "afterwards", **nightly)
    service.score()

    learned, streamed, afterwards = map(service.points, ("learned", "streamed", "afterwards"))
    last_night = np.flatnonzero(times % DAY // HOUR == 3)[-3]
    assert learned.expected[last_night] - streamed.expected[last_night] == pytest.approx(80, abs=10)
    np.testing.assert_allclose(streamed.score.astype(float), afterwards.score.astype(float), atol=0.001)
    assert not streamed.anomaly[last_night + 3 : last_night + 60].any()


def test_a_real_outage_never_becomes_the_level_until_the_verdict_is_taken_back(service):
    times, values = daily(16)
    values[-400:-100] += 70
    service.insert("m", times[:-380], values[:-380])
    service.score()
    outage = incident_at(service, "m", times[-400])
    judge(service, outage, "real")
    service.sql("UPDATE offbeat.verdicts SET until = %s", to_datetime(times[-120]))
    service.sql("INSERT INTO offbeat.replay_requests SELECT id, shard, %s FROM offbeat.series", outage.started_at)
    service.insert("m", times[-380:], values[-380:])
    service.score()
    rank_new_incidents(service.worker)
    assert service.sql("SELECT until FROM offbeat.verdicts")[0].until >= to_datetime(times[-101])
    service.score()
    assert incident_at(service, "m", times[-400]).ending == "recovered"

    judge(service, outage, None)
    assert incident_at(service, "m", times[-400]).ending == "new level"
    service.assert_equals_backtest("m", times, values)


def test_a_new_normal_resets_the_level_at_once_and_outlasts_relearning(service):
    times, values = daily(12)
    values[-40:] += 70
    service.insert("m", times[:-25], values[:-25])
    service.score()
    judge(service, incident_at(service, "m", times[-40]), "new normal")
    service.insert("m", times[-25:], values[-25:])
    service.score()
    for rule in ("", "[[rule]]\nema_span = 9"):
        service.configure(rule)
        service.score()
        assert not service.points("m").anomaly.tail(25).any()
        assert incident_at(service, "m", times[-40]).ending == "new level"
