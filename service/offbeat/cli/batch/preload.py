"""What the server of a pool loads before it forks. This module imports nothing that a task does not need."""

from importlib import import_module


def for_forecasts() -> None:
    for name in ("ahead", "compare", "auto.combination"):
        import_module(f"offbeat.forecast.{name}")


def for_catch_up() -> None:
    import_module("offbeat.worker.turns")
    import_module("offbeat.detect.scoring").warm_up()
