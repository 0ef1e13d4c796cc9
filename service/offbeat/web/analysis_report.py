"""The sections of `analyze`'s report."""

import calendar
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from offbeat.analysis.arrays import Floats, Integers, quiet
from offbeat.analysis.decomposition import Decomposition
from offbeat.analysis.study.figures import histogram
from offbeat.analysis.study.whole import Study
from offbeat.analysis.study.words import figure, length, study_words, when
from offbeat.analysis.transforms import mildest_stationary
from offbeat.units import DAY, SECOND, WEEK
from offbeat.web.report import Band, Bars, Boxes, Chart, Line, Points, Section, Span, Table, Text, write_page
from offbeat.web.report.parts import Block, Colour, Trace

_MOST_DRAWN = 20_000  # Only the series itself is kept whole; a million points of each line would make 70 MB.
_MOST_BOXES = 31
_MOST_ROWS = 50
_SMALL = 240


def write_analysis_report(path: Path, name: str, study: Study) -> None:
    charts = _Charts(study)
    topics = {
        "Series": charts.series,
        "Trend": charts.trend,
        "Season": charts.season,
        "Stationarity": charts.stationarity,
        "Correlation": charts.correlation,
        "Residuals": charts.residuals,
        "Outliers": charts.outliers,
    }
    with quiet():
        sections = [
            Section(topic, [Text(" ".join(sentences)), *(topics[topic]() if len(study.values) else ())])
            for topic, sentences in study_words(study).items()
        ]
    write_page(path, name, "Analysis" + (f", with times in {charts.zone}" if charts.zone else ""), sections)


class _Charts:
    def __init__(self, study: Study) -> None:
        self._study, grid = study, study.even.grid
        self.zone = (grid.timezone if grid.step >= DAY else study.options.timezone) if study.options.dated else None
        self._x = study.times if self.zone else study.times // SECOND
        self._coarse_x = self._x[study.coarse.positions]
        self._every = 1 + len(self._x) // _MOST_DRAWN

    def series(self) -> Iterator[Block]:
        study, columns, thin = self._study, self._study.columns, slice(None, None, self._every)
        band = Band("Bollinger band", self._x[thin], columns["bollinger_lower"][thin], columns["bollinger_upper"][thin])
        traces: list[Trace] = [band, Line("value", self._x, study.values)]
        traces.append(self._line("trailing average", columns["trailing_average"], "second"))
        yield self._in_time(f"The series, within two standard deviations over {study.window} steps", traces, 360)
        colours: dict[str, Colour] = {"centred": "main", "exponential": "second", "cumulative": "third"}
        lines = [self._line(kind, columns[f"{kind}_average"], colour) for kind, colour in colours.items()]
        yield self._in_time("Moving averages", [*lines])
        yield self._in_time("Rolling standard deviation", [self._line("deviation", columns["rolling_deviation"])])
        counts, edges = histogram(study.values)
        bars = Bars("points", (edges[1:] + edges[:-1]) / 2, counts)
        yield Chart([bars], "Histogram", x_title="value", height_pixels=_SMALL, half_width=bool(study.period))
        if study.period:
            boxes = Boxes("value", self._by_season(study.period))
            yield Chart([boxes], "Values by season", height_pixels=_SMALL, half_width=True)
        if self._every > 1:
            yield Text(f"Lines other than the series itself show one point in {self._every}.", muted=True)

    def trend(self) -> Iterator[Block]:
        study = self._study
        if not study.trend:
            return
        adjusted = study.coarse.means(study.columns.get("adjusted", study.values))
        colours: list[Colour] = ["main", "second", "third"]
        fits = zip(study.trend.fits.items(), colours, strict=True)
        traces: list[Trace] = [
            Line("seasonally adjusted" if study.period else "value", self._coarse_x, adjusted, "muted")
        ]
        traces += [Line(name, self._coarse_x, fit.fitted, colour) for (name, fit), colour in fits]
        yield self._in_time("Fitted trends", traces, 320)
        rows = [
            [
                name,
                figure(fit.rmse),
                f"{fit.r_squared:.3f}",
                "; ".join(f"{k}: {v:.5g}" for k, v in fit.coefficients.items()),
            ]
            for name, fit in study.trend.fits.items()
        ]
        yield Table(["Fit", "RMSE", "R²", "Coefficients (t counts steps from 1)"], rows)

    def season(self) -> Iterator[Block]:
        study = self._study
        if study.season and study.season.candidates:
            verdicts = {False: "no better than chance, or a cycle", True: "present"}
            rows = [
                [
                    f"{one.period:,}",
                    length(study, one.period),
                    figure(one.residual),
                    f"{one.strength:.0%}",
                    "chosen" if one.period == study.period else verdicts[one.convincing],
                ]
                for one in study.season.candidates
            ]
            yield Table(["Period", "Length", "Residual", "Predicted by other cycles", "Verdict"], rows, "Candidates")
        if study.seasonality:
            thin = slice(None, None, self._every)
            yield from self._decomposition("Classical", study.seasonality.classical, self._x, thin, 1)
            if stl := study.seasonality.stl:
                method = "STL" if len(stl.seasonals) == 1 else "MSTL"
                yield from self._decomposition(method, stl, self._coarse_x, slice(None), study.coarse.block)

    def stationarity(self) -> Iterator[Block]:
        if not (transforms := self._study.transforms):
            return
        rows = []
        for one in transforms:
            cells = ["–"] * 5 + ["not tested"]
            if tests := one.tests:
                kpss_p = {0.01: "≤ 0.01", 0.1: "≥ 0.10"}.get(tests.kpss_p, f"{tests.kpss_p:.3f}")
                cells = [f"{tests.adf_statistic:.3f}", f"{tests.adf_p:.3f}", str(tests.adf_lags)]
                cells += [f"{tests.kpss_statistic:.3f}", kpss_p, "yes" if tests.stationary else "no"]
            rows.append([one.description, *cells])
        yield Table(["The series", "ADF", "ADF p", "Lags", "KPSS", "KPSS p", "Stationary by both"], rows)
        if (mildest := mildest_stationary(transforms)) and mildest.name != "raw":
            line = Line(mildest.name, self._coarse_x[-len(mildest.values) :], mildest.values)
            yield self._in_time(f"The series {mildest.description}", [line], half_width=False)

    def correlation(self) -> Iterator[Block]:
        if own := self._study.autocorrelation:
            lags = np.arange(1, len(own.acf) + 1)
            yield _correlogram("Autocorrelation (ACF)", lags, own.acf, own.acf_band, "lag")
            yield _correlogram("Partial autocorrelation (PACF)", lags, own.pacf, own.pacf_band, "lag")
        if cross := self._study.cross_correlation:
            axis = "steps by which the second series leads"
            yield _correlogram("Cross-correlation", cross.lags, cross.correlations, cross.band, axis)

    def residuals(self) -> Iterator[Block]:
        if not (model := self._study.model) or not (checks := self._study.residual_checks):
            return
        x = self._coarse_x[-len(model.residuals) :]
        traces: list[Trace] = [Line("residual", x, model.residuals)]
        if garch := checks.garch:
            traces.insert(0, Band("GARCH, 2σ", x, -2 * garch.volatility, 2 * garch.volatility, "second"))
        yield self._in_time("Against time", traces)
        points, axis = Points("residual", model.fitted, model.residuals), "fitted" + " log" * model.logged
        yield Chart([points], "Against fitted values", x_title=axis, height_pixels=_SMALL, half_width=True)

    def outliers(self) -> Iterator[Block]:
        study = self._study
        by_svm = [] if study.svm_outliers is None else study.svm_outliers.tolist()
        by_arima = [one.position for one in study.arima_outliers or []]
        if not by_svm and not by_arima:
            return
        # Every outlier is drawn, with its neighbours, however much else is thinned.
        near = np.add.outer(by_svm + by_arima, [-1, 0, 1]).clip(0, len(self._x) - 1)
        drawn = np.union1d(np.arange(0, len(self._x), self._every), near)
        traces: list[Trace] = [
            Line("value", self._x[drawn], study.values[drawn], "muted"),
            Line("without outliers", self._x[drawn], study.columns["cleaned"][drawn]),
            Points("Chen and Liu", self._x[by_arima], study.values[by_arima], "second"),
            Points("OneClassSVM", self._x[by_svm], study.values[by_svm], "alert"),
        ]
        yield self._in_time("Outliers, and the series without them", traces, 320)
        yield self._outlier_table(by_svm)

    def _outlier_table(self, by_svm: list[int]) -> Table:
        study = self._study
        kinds = {one.position: one.kind for one in study.arima_outliers or []}
        removed = np.abs(study.values - study.columns["cleaned"])
        positions = sorted([*kinds, *sorted(set(by_svm) - set(kinds), key=lambda at: -removed[at])][:_MOST_ROWS])
        rows = [
            [when(study, study.times[at]), figure(study.values[at]), "yes" if at in by_svm else "", kinds.get(at, "")]
            for at in positions
        ]
        more = len({*kinds, *by_svm}) > len(rows)
        zooms = [Span(int(self._x[at]), int(self._x[at])) for at in positions]
        return Table(["Time", "Value", "OneClassSVM", "Chen and Liu"], rows, f"The {len(rows)} largest" * more, zooms)

    def _decomposition(
        self, method: str, parts: Decomposition, x: Integers, thin: slice, block: float
    ) -> Iterator[Chart]:
        trend = [Line("adjusted", x[thin], parts.adjusted[thin], "muted"), Line("trend", x[thin], parts.trend[thin])]
        yield self._in_time(f"{method}: the seasonally adjusted series and its trend", [*trend], half_width=False)
        colours: list[Colour] = ["main", "second"]
        seasons: list[Trace] = [
            Line(length(self._study, round(period * block)), x[thin], values[thin], colour)
            for (period, values), colour in zip(parts.seasonals.items(), colours, strict=False)
        ]
        yield self._in_time(f"{method}: season", seasons)
        yield self._in_time(f"{method}: remainder", [Line("remainder", x[thin], parts.remainder[thin])])

    def _line(self, name: str, values: Floats, colour: Colour = "main") -> Line:
        return Line(name, self._x[:: self._every], values[:: self._every], colour)

    def _in_time(self, title: str, traces: list[Trace], height: int = _SMALL, half_width: bool = True) -> Chart:
        return Chart(traces, title, self.zone, height_pixels=height, half_width=half_width and height == _SMALL)

    def _by_season(self, period: int) -> dict[str, Floats]:
        """By the calendar's names where the season is the calendar's, and else by place in the cycle."""
        study, grid = self._study, self._study.even.grid
        moments = pd.to_datetime(study.times, unit="us", utc=True).tz_convert(self.zone or "UTC")
        span = period * grid.step if self.zone else 0
        if span == DAY:
            keys, names = moments.hour.to_numpy(), [f"{hour:02}:00" for hour in range(24)]
        elif span == WEEK or (grid.unit == "workday" and period == 5):
            keys, names = moments.weekday.to_numpy(), list(calendar.day_abbr)
        elif 360 * DAY < span < 370 * DAY:
            keys, names = moments.month.to_numpy(), list(calendar.month_abbr)
        else:
            width = -(-period // _MOST_BOXES)
            keys, names = np.arange(len(moments)) % period // width, [f"step {n + 1}" for n in range(0, period, width)]
        return {names[key]: study.values[keys == key] for key in np.unique(keys)}


def _correlogram(title: str, lags: Integers, values: Floats, band: Floats | float, axis: str) -> Chart:
    reach = np.broadcast_to(band, len(lags))
    marks = Bars("correlation", lags, values) if len(lags) <= 500 else Line("correlation", lags, values)
    traces: list[Trace] = [Band("95% band", lags, -reach, reach, "muted"), marks]
    return Chart(traces, title, x_title=axis, height_pixels=_SMALL, half_width=axis == "lag")
