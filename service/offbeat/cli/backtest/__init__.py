"""The parts of `offbeat backtest`."""
