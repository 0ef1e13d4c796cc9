"""The keys of a rule that ask for a forecast."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Forecasting:
    pass
