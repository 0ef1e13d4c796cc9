import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def monthly_sales():
    """Twelve years of growth, with a season whose swing grows with it."""
    steps = np.arange(144)
    season = 1 + 0.25 * np.sin(2 * np.pi * steps / 12) + 0.2 * (steps % 12 == 11)
    values = (200 + 2 * steps) * season * np.exp(np.random.default_rng(0).normal(0, 0.02, 144))
    return pd.Series(values, pd.date_range("2010-01-01", periods=144, freq="MS"), name="value")
