from argparse import Namespace

from offbeat.cli import demo_command
from offbeat.cli.options import settings_from
from offbeat.demo.signals import SIGNALS


def test_the_demo_forecasts_its_own_series_unless_a_rule_says_otherwise(monkeypatch, tmp_path):
    config, started = tmp_path / "offbeat.toml", []
    config.write_text("[[rule]]\nmatch = 'demo_temperature'\nforecast = false")
    monkeypatch.setattr(demo_command, "run_everything", lambda arguments, _: started.append(settings_from(arguments)))
    demo_command.run(Namespace(config=config))

    metrics = {"orders", "demo_co2_ppm", *(signal.metric for signal in SIGNALS)}
    without = {metric for metric in metrics if not started[0].policy_for(metric, {}).forecasting.horizon}
    assert without == {"orders", "demo_temperature"}
