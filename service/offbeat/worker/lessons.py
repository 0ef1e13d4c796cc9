"""Reading silences and verdicts as the detector's lessons."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from offbeat.alerts.silences import Silence, read_silences
from offbeat.detect.lessons import UNLEARNED, Lessons, Span
from offbeat.store.binary import Records
from offbeat.store.database import Transaction
from offbeat.store.series import Series, read_series
from offbeat.units import FAR_PAST


def read_lessons(tx: Transaction, series: Series, until: int) -> Lessons:
    return read_lessons_of(tx, [series], [until])[0]


def read_lessons_of(tx: Transaction, catalogue: Sequence[Series], untils: Sequence[int]) -> list[Lessons]:
    silences = read_silences(tx, FAR_PAST)
    judged: dict[tuple[int, str], list[Span]] = defaultdict(list)
    for row in tx.rows("read_verdict_spans", ids=[series.id for series in catalogue]):
        judged[row.series_id, row.verdict].append((row.since, row.until))
    lessons = []
    for series, until in zip(catalogue, untils, strict=True):
        silenced = _spans([silence for silence in silences if series.is_selected_by(silence.series)], FAR_PAST, until)
        lessons.append(Lessons([*judged[series.id, "real"], *silenced], judged[series.id, "new normal"]))
    return lessons


class SilenceMarks:
    """For the tick. It needs no verdicts: they lie in the past, and so go through catch-up."""

    def __init__(self) -> None:
        self._matches: dict[int, NDArray[np.int8]] = {}  # By silence and series id: 1, -1, or 0 if not yet known.

    def of(self, tx: Transaction, samples: Records) -> NDArray[np.uint8]:
        marks = np.zeros(len(samples), np.uint8)
        if not len(samples):
            return marks
        times = samples["time"]
        silences = read_silences(tx, int(times.min()))
        self._matches = {s.id: self._matches.get(s.id, np.zeros(0, np.int8)) for s in silences}
        for silence in silences:
            for since, until in _spans([silence], int(times.min()), int(times.max())):
                inside = np.flatnonzero((times >= since) & (times <= until))
                marks[inside[self._are_covered(tx, silence, samples["series_id"][inside])]] = UNLEARNED
        return marks

    def _are_covered(self, tx: Transaction, silence: Silence, series_ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        known = self._matches[silence.id]
        known = self._matches[silence.id] = np.pad(known, (0, max(series_ids.max(initial=0) + 1 - len(known), 0)))
        for series in read_series(tx, set(series_ids[known[series_ids] == 0].tolist())).values():
            known[series.id] = 1 if series.is_selected_by(silence.series) else -1
        return known[series_ids] > 0


def _spans(silences: Iterable[Silence], since: int, until: int) -> list[Span]:
    return [(start, end - 1) for silence in silences for start, end in silence.spans(since, until + 1)]
