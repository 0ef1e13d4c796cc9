from argparse import Namespace

import numpy as np
import pytest

from offbeat.cli import demo_command
from offbeat.cli.options import settings_from
from offbeat.demo import stream
from offbeat.demo.signals import SIGNALS
from offbeat.units import DAY, MINUTE, to_micros
from offbeat.worker.signals.no_data import SilenceWatch
from tests.support.clock import NOW
from tests.support.series import backtest


def test_the_demo_forecasts_its_own_series_unless_a_rule_says_otherwise(monkeypatch, tmp_path):
    config, started = tmp_path / "offbeat.toml", []
    config.write_text("[[rule]]\nmatch = 'demo_temperature'\nforecast = false")
    monkeypatch.setattr(demo_command, "run_everything", lambda arguments, _: started.append(settings_from(arguments)))
    demo_command.run(Namespace(config=config))

    metrics = {"orders", "demo_co2_ppm", *(signal.metric for signal in SIGNALS)}
    without = {metric for metric in metrics if not started[0].policy_for(metric, {}).forecasting.horizon}
    assert without == {"orders", "demo_temperature"}
    # Or `import` and `delete` would refuse to work beside the demo, and after it.
    assert started[0].rules_digest == settings_from(Namespace(config=config)).rules_digest
    assert started[0].rules_digest != settings_from(Namespace()).rules_digest


def test_a_demo_that_has_stopped_is_not_missed(service, monkeypatch):
    now = to_micros(service.sql("SELECT now()")[0].now)
    for metric in ("demo_checkouts", "checkouts"):
        service.insert(metric, now - MINUTE * np.arange(40, 20, -1), np.ones(20), live=True)
    service.score()
    monkeypatch.setattr(stream, "_load_history", lambda *_: now)
    monkeypatch.setattr(stream, "_send_since", lambda *_: now)
    with stream.streaming(service.engine, service.settings):
        pass
    service.score()
    SilenceWatch(service.worker).check()
    assert [row.kind for row in service.incidents("checkouts")] == ["no data"]
    assert service.incidents("demo_checkouts") == []


@pytest.mark.parametrize("signal", [s for s in SIGNALS if s.metric == "demo_orders"])
@pytest.mark.parametrize("days_on", [0, 1, 5])
def test_the_demos_history_has_only_the_incidents_that_were_planted(signal, days_on):
    now = NOW + days_on * DAY
    times, values = signal.between(signal.history_starts(now), now, now)
    raised = times[backtest(times, values)["alert"]]
    assert (raised - now).tolist() == [fault.start for fault in signal.faults]
