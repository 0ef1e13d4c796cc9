"""A classic in the running service."""

import numpy as np

from offbeat.units import MINUTE
from tests.classics.scenes import run
from tests.support.series import TODAY, daily


def test_live_results_equal_a_backtest_across_midnight_a_crash_and_a_late_sample(service, receiver, detector):
    service.configure(f'[[rule]]\ndetector = "{detector}"\nmin_change = 30')
    times, values = daily(0.5, end=TODAY - 1380 * MINUTE, step=2 * MINUTE)
    values[340] += 200
    service.insert("orders", times[:326], values[:326], live=True)
    service.work()
    for batch in ([326], [327, 329], [330], [328], range(331, 341), range(341, 360)):
        service.insert("orders", times[batch], values[batch], live=True)
        service.work()
        if batch == [330]:
            service.crash()

    stored = service.points("orders")
    wanted = run(detector, times, values, min_change=30).results
    np.testing.assert_allclose(stored.score.astype(float), wanted["score"], atol=0.001)
    assert len(service.incidents("orders")) == wanted["alert"].sum() > 0
    assert "firing" in receiver.statuses
    assert service.sql("SELECT status FROM offbeat.series")[0].status == "watching"
