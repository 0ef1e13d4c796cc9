"""
`analyze` and `forecast` on pandas Series, indexed by dates or by whole numbers. See docs/python-api.md.

>>> sales = pd.Series([5.0, 5, 5, 5, 5, 1, 1] * 6, pd.date_range("2026-01-05", periods=42))
>>> analyze(sales).figures["period"]
7
>>> forecast(sales, 2).expected.round().tolist()
[5.0, 5.0]
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from offbeat.analysis.arrays import Floats, Integers, quiet
from offbeat.analysis.prepare import Aggregate, Fill
from offbeat.analysis.study.figures import study_figures
from offbeat.analysis.study.whole import Options, Study, prepared_study, study_series
from offbeat.analysis.study.words import study_words
from offbeat.errors import OffbeatError
from offbeat.forecast.ahead import History, Regressors, forecast_ahead
from offbeat.forecast.compare import Errors, compare_models
from offbeat.forecast.task import Settings
from offbeat.units import SECOND
from offbeat.web.analysis_report import write_analysis_report

__all__ = ["Analysis", "OffbeatError", "analyze", "compare", "forecast", "prepare"]


@dataclass(frozen=True)
class _Samples:
    """A Series as the mathematics takes it, and the way back to an index of its kind."""

    times: Integers
    values: Floats
    index: "pd.Index[Any]"

    @classmethod
    def of(cls, series: "pd.Series[Any]") -> "_Samples":
        if not isinstance(series, pd.Series):
            raise OffbeatError(f"expected a pandas Series, not a {type(series).__name__}")
        if not pd.api.types.is_numeric_dtype(series) and series.notna().any():
            raise OffbeatError(f"the values must be numbers, not {series.dtype}")
        if series.index.inferred_type == "date":  # As grouping by `.dt.date` leaves it.
            series = series.set_axis(pd.to_datetime(series.index))
        series = series[series.index.notna()]
        index = series.index.to_timestamp() if isinstance(series.index, pd.PeriodIndex) else series.index
        if isinstance(index, pd.DatetimeIndex):
            times = index.to_numpy("M8[us]").astype(np.int64)
        elif pd.api.types.is_integer_dtype(index) and (np.abs(index.to_numpy(float)) < 1e12).all():
            times = index.to_numpy(np.int64) * SECOND
        else:
            raise OffbeatError("the index must hold dates, or whole numbers under 1e12; try pandas.to_datetime")
        return cls(times, series.to_numpy(np.float64, na_value=np.nan), series.index)

    @property
    def dated(self) -> bool:
        return isinstance(self.index, pd.DatetimeIndex | pd.PeriodIndex)

    @property
    def timezone(self) -> str:
        """A fixed offset has no changes of clock to follow, but its days still start at its own midnight."""
        zone = getattr(self.index, "tz", None)
        offset = zone and zone.utcoffset(None)
        if offset:
            return pd.Timestamp(0, tz=zone).isoformat()[-6:]
        if zone is None or offset is not None:
            return "UTC"
        if not isinstance(zone, ZoneInfo):
            raise OffbeatError("name the index's time zone as zoneinfo does, such as with tz_convert('Europe/Berlin')")
        return str(zone)

    def index_at(self, times: Integers, resampled: bool = False) -> "pd.Index[Any]":
        if not self.dated:
            return pd.Index(times // SECOND, name=self.index.name)
        moments = pd.DatetimeIndex(times.astype("M8[us]"), name=self.index.name)
        if isinstance(self.index, pd.PeriodIndex) and not resampled:
            return moments.to_period(self.index.freqstr)
        zone = getattr(self.index, "tz", None)
        return moments.tz_localize("UTC").tz_convert(zone) if zone else moments


class Analysis:
    """Printing it gives the summary in words."""

    def __init__(self, study: Study, samples: _Samples, name: str) -> None:
        self._study, self._samples, self._name = study, samples, name

    @cached_property
    def figures(self) -> dict[str, Any]:
        """What `offbeat analyze --json` prints."""
        with quiet():
            return study_figures(self._study)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row a step: the moving averages, Bollinger bands, components, and the series without outliers."""
        return pd.DataFrame(self._study.columns, self._samples.index_at(self._study.times))

    def write_report(self, path: str | Path) -> None:
        write_analysis_report(Path(path), self._name, self._study)

    def __repr__(self) -> str:
        return "\n".join(f"{topic}: {' '.join(sentences)}" for topic, sentences in study_words(self._study).items())


def prepare(
    series: "pd.Series[Any]",
    *,
    fill: Fill = "interpolate",
    resample: str | int | None = None,
    resample_by: Aggregate = "mean",
    smooth: int = 1,
) -> "pd.Series[float]":
    """The series at even steps, perhaps of another length, with its gaps filled."""
    samples = _Samples.of(series)
    options = Options(
        samples.timezone, samples.dated, fill, None if resample is None else str(resample), resample_by, smooth
    )
    study = prepared_study(samples.times, samples.values, options)
    return pd.Series(study.values, samples.index_at(study.times, bool(resample)), name=series.name)


def analyze(
    series: "pd.Series[Any]",
    *,
    period: int | None = None,
    window: int | None = None,
    against: "pd.Series[Any] | None" = None,
    fill: Fill = "interpolate",
) -> Analysis:
    """Study trend, season, stationarity, correlation, residuals and outliers."""
    samples = _Samples.of(series)
    options = Options(samples.timezone, samples.dated, fill, window=window, period=period)
    other = None if against is None else _Samples.of(against)
    study = study_series(samples.times, samples.values, options, (other.times, other.values) if other else None)
    return Analysis(study, samples, str(series.name or "series"))


def forecast(
    series: "pd.Series[Any]",
    horizon: int,
    model: str = "auto",
    *,
    log: bool = False,
    period: int | None = None,
    exog: pd.DataFrame | None = None,
    order: Sequence[int] | None = None,
    criterion: Literal["aic", "aicc", "bic"] = "aicc",
) -> pd.DataFrame:
    """`expected`, and the 95% interval's `lower` and `upper`. `attrs` holds the `description` and `coefficients`."""
    samples = _Samples.of(series)
    settings = Settings(model, log, period, None if order is None else tuple(order), criterion)
    ahead = forecast_ahead(
        samples.times,
        samples.values,
        horizon,
        samples.timezone,
        settings,
        _regressors(exog),
        samples.dated,
        open_only=True,
    )
    columns = {"expected": ahead.expected, "lower": ahead.lower, "upper": ahead.upper}
    table = pd.DataFrame(columns, samples.index_at(ahead.times))
    table.attrs.update(description=ahead.description, coefficients=ahead.coefficients)
    return table


def compare(
    series: "pd.Series[Any]",
    models: Sequence[str] = (),
    *,
    origins: int | None = None,
    horizon: int | None = None,
    rank_by: str = "rmse",
    log: bool = False,
    period: int | None = None,
    exog: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """A row of errors a model, the best first. `attrs["skipped"]` says why any is missing."""
    samples = _Samples.of(series)
    history = History.of(samples.times, samples.values, samples.timezone, samples.dated)
    settings = Settings(log=log, period=period)
    models = [models] if isinstance(models, str) else models
    comparison = compare_models(history, settings, models, origins, horizon, rank_by, _regressors(exog))
    names = pd.Index(list(comparison.ranking), name="model")
    table = pd.DataFrame(list(comparison.ranking.values()), names, list(Errors._fields))
    table.attrs.update(skipped=comparison.skipped)
    return table


def _regressors(exog: pd.DataFrame | None) -> Regressors:
    columns = {str(name): _Samples.of(column) for name, column in pd.DataFrame(exog).items()}
    return {name: (column.times, column.values) for name, column in columns.items()}
