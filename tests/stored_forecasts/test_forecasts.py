"""`forecast = "24h"`: what SQL then shows."""

import numpy as np
import pandas as pd
import pytest

from offbeat.errors import OffbeatError
from offbeat.forecast import ahead
from offbeat.store.database import transaction
from offbeat.units import DAY, HOUR, MINUTE, WEEK, to_micros
from offbeat.worker.forecasts import keeper
from offbeat.worker.forecasts.past import read_past
from tests.support.series import END, daily

RULE = '[[rule]]\nmatch = "orders"\nforecast = "24h"\n'


def forecast(service, metric="orders"):
    query = "SELECT f.* FROM offbeat.forecasts f JOIN offbeat.series s ON s.id = series_id WHERE metric = %s"
    rows = service.sql(query + " ORDER BY time", metric)
    return pd.DataFrame([row._replace(time=to_micros(row.time)) for row in rows])


def statuses(service):
    return service.sql("SELECT * FROM offbeat.forecast_status ORDER BY series_id")


def test_a_matching_series_gets_a_forecast_that_comes_true(service, work):
    service.configure(RULE)
    times, values = daily(6)
    service.insert("orders", times[:-144], values[:-144])
    service.insert("visits", times[:50], values[:50])
    work()
    found = forecast(service)
    assert found.time.tolist() == times[-144:].tolist()
    assert np.abs(found.expected - values[-144:]).mean() < 3
    assert ((found.lower < values[-144:]) & (values[-144:] < found.upper)).mean() > 0.9
    assert forecast(service, "visits").empty


def test_it_is_refreshed_by_a_quarter_of_an_hour_of_samples_or_by_older_history(service, work):
    service.configure(RULE)
    times, values = daily(4)

    def status_after(part):
        service.insert("orders", times[part], values[part])
        work()
        return statuses(service)[0]

    first = status_after(slice(-200, -2))
    assert status_after(-2) == first
    second = status_after(-1)
    assert to_micros(second.through) == times[-1] < forecast(service).time.min()
    assert status_after(slice(-200)).made_at > second.made_at


def test_it_comes_changes_and_goes_with_its_rule(service, work):
    service.insert("orders", *daily(2))
    lengths = []
    for rules in ("", RULE, RULE.replace("24h", "6h"), RULE + "[[rule]]\nforecast = false", RULE, ""):
        service.configure(rules)
        work()
        lengths.append(len(forecast(service)))
    assert lengths == [0, 144, 36, 0, 144, 0]


@pytest.mark.parametrize(
    ("step", "count", "horizon", "steps", "pace"),
    [(MINUTE, 2000, "30d", 360, 2 * HOUR), (DAY, 60, "1h", 1, DAY), (DAY, 60, "14d", 14, DAY)],
)
def test_its_step_suits_the_horizon_and_the_series(service, work, step, count, horizon, steps, pace):
    service.configure(RULE.replace("24h", horizon))
    times, values = daily(count * step / DAY, step=step)
    service.load_history("orders", times, values)
    work()
    assert forecast(service).time.tolist() == (times[-1] + pace * np.arange(1, steps + 1)).tolist()


def test_series_that_fail_say_why_and_stop_no_other(service, work, monkeypatch):
    real = ahead.forecast_ahead
    monkeypatch.setattr(ahead, "forecast_ahead", lambda *given: 1 / 0 if given[1].min() < 0 else real(*given))
    service.configure('[[rule]]\nforecast = "1h"')
    times, values = daily(1)
    service.insert("young", END, 1)
    service.insert("broken", times, -values)
    service.insert("orders", times, values)
    work()
    errors = {row.error for row in statuses(service)}
    assert errors == {None, "needs 12 points, and has 1", "ZeroDivisionError: division by zero"}
    assert len(forecast(service)) == 6


def test_a_counter_has_its_rate_forecast(service, work):
    service.configure(RULE + "counter = true")
    times, values = daily(1)
    service.insert("orders", times, values.cumsum())
    work()
    assert (len(forecast(service)), len(forecast(service, "orders:rate"))) == (0, 144)


def test_a_resident_worker_keeps_to_its_time_and_each_worker_to_its_shards(service, monkeypatch):
    service.configure('[[rule]]\nforecast = "1h"')
    for number in range(12):
        service.insert(f"metric_{number}", END, 1)
    service.score()
    worker = service.worker
    worker.leases = {shard: epoch for shard, epoch in worker.leases.items() if shard < 8}
    monkeypatch.setattr(keeper, "_SECONDS_A_ROUND", 0)
    with monkeypatch.context() as patch:
        patch.setattr(worker, "kind", "resident")
        keeper.Keeper(worker).run()
    assert statuses(service) == []
    keeper.Keeper(worker).run()
    own = service.sql("SELECT id FROM offbeat.series WHERE shard < 8 ORDER BY id")
    assert [row.series_id for row in statuses(service)] == [row.id for row in own] != []


@pytest.mark.parametrize("line", ["forecast = 24", "forecast = true", 'within = "0s"', 'within = "9000d"'])
def test_a_bad_horizon_is_refused(service, line):
    service.configure(f"[[rule]]\n{line}")
    with pytest.raises(OffbeatError, match=r"rule 1: .*expected a duration"):
        _ = service.settings


def test_a_weekly_series_is_forecast_from_all_its_years_however_far_ahead(service):
    times = np.arange(300) * WEEK
    service.load_history("gas", times, np.sin(np.arange(300.0)))
    service.score()
    with transaction(service.engine) as tx:
        assert len(read_past(tx, 1, int(times[-1]), 1095 * DAY).times) == 300
