"""The models that a worker holds in memory. They are a cache: each can be rebuilt from its checkpoint and points."""

import heapq
import threading
from collections.abc import Mapping, Sequence
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from offbeat.detect.learn import Fit
from offbeat.detect.model import MODEL, PROFILE, new_models
from offbeat.detect.scoring import Rulebook, Scored, score
from offbeat.rules import Rule
from offbeat.runs import run_offsets
from offbeat.settings import Policy, Settings
from offbeat.store.binary import Records
from offbeat.store.directory import Directory
from offbeat.store.records import columns_of
from offbeat.store.series import Series
from offbeat.units import FAR_FUTURE, FAR_PAST, MINUTE
from offbeat.worker.lessons import SilenceMarks

Rows = NDArray[np.int64]

# A fit may wait six hours to apply. In a large fleet it runs only shortly before, or finished fits would fill the
# memory, and a restart would bring six hours of them at once.
FITS_AHEAD = 15 * MINUTE
_EARLY_FITS = 200

MEMBER = np.dtype(
    [
        ("series_id", "i8"),
        ("serial", "i8"),  # New each time a model is loaded, and 0 in a free row: it tells a stale fit from a good one.
        ("shard", "i8"),
        ("rule_id", "i8"),
        ("basis", "i8"),
        ("created_at", "i8"),
        ("notify_within", "i8"),
        ("saved_count", "i8"),  # The model's count at its last checkpoint.
        ("asked_through", "i8"),  # The last fit that was put in the queue.
        ("derived_id", "i8"),  # The series that is made from this one, or 0.
        ("is_counter", "?"),
        ("takes_events", "?"),
    ],
    align=True,
)


class Fleet:
    """Hold `lock` to use it, and keep no view of its arrays beyond that: they move when they grow."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.lock = threading.RLock()
        self._serials = count(1)
        self._rulebook = Rulebook()
        self.silence_marks = SilenceMarks()
        self.rules: dict[int, Rule] = {}
        self.clear()

    def clear(self) -> None:
        self.directory = Directory(self.settings)
        self.models = np.zeros(0, MODEL)
        self.members = np.zeros(0, MEMBER)
        self.fits: dict[int, Fit] = {}  # By row: finished, and waiting for the sample from which they apply.
        self._wanted_fits: list[tuple[int, int, int, int]] = []  # A heap of (applies from, row, serial, through).
        self._free_rows: list[int] = []
        self._row_by_id = np.full(1, -1)

    def rows_of(self, series_ids: NDArray[np.int64]) -> Rows:
        """-1 for a series that is not held."""
        return np.take(self._row_by_id, series_ids, mode="clip")

    def held_rows(self) -> Rows:
        return np.flatnonzero(self.members["serial"])

    def add(self, group: Sequence[Series], policy: Policy, basis: int, derived_ids: Mapping[int, int]) -> None:
        """Series of one policy, with models that have seen nothing."""
        series_ids = np.array([series.id for series in group], np.int64)
        rows = self._take_free_rows(len(group))
        if (last_id := series_ids.max(initial=0)) >= len(self._row_by_id) - 1:  # The last place stays -1.
            self._row_by_id = np.pad(self._row_by_id, (0, last_id + 1), constant_values=-1)
        self._row_by_id[series_ids] = rows
        self.models.put(rows, new_models(1))
        members = np.zeros(len(group), MEMBER)
        members["series_id"], members["serial"] = series_ids, list(islice(self._serials, len(group)))
        members["shard"], members["created_at"] = [s.shard for s in group], [s.created_at for s in group]
        members["derived_id"] = [derived_ids.get(series.id, 0) for series in group]
        members["rule_id"] = rule_id = self._rulebook.index(policy.rule)
        members["basis"], members["notify_within"] = basis, policy.alerting.notify_within
        members["is_counter"], members["takes_events"] = bool(policy.shaping.counter), bool(policy.shaping.aggregate)
        members["asked_through"] = FAR_PAST
        self.members[rows], self.rules[rule_id] = members, policy.rule

    def load(self, series_ids: NDArray[np.int64], saved: Records) -> None:
        rows = self.rows_of(series_ids)
        self.models.put(rows, saved)
        self.members["saved_count"][rows] = saved["count"]

    def _take_free_rows(self, wanted: int) -> Rows:
        size = len(self.models)
        if (lacking := wanted - len(self._free_rows)) > 0:
            for table in (self.models, self.members):
                table.resize(size + max(lacking, 64), refcheck=False)  # In place: a copy would need the memory twice.
            self._free_rows.extend(range(size, len(self.models)))
        rows, self._free_rows[:wanted] = self._free_rows[:wanted], []
        return np.array(rows, np.int64)

    def drop(self, rows: Rows) -> None:
        rows = rows[rows >= 0]
        self._row_by_id[self.members["series_id"][rows]] = -1
        self.members["serial"][rows] = 0
        for row in rows.tolist():
            self.fits.pop(row, None)
            self._free_rows.append(row)

    def score(self, samples: Records, marks: NDArray[np.uint8]) -> tuple[Rows, NDArray[np.int64], Scored]:
        """Score samples of held series, sorted by series and time. Returns the series' rows and offsets too."""
        offsets = run_offsets(samples["series_id"])
        rows = self.rows_of(samples["series_id"][offsets[:-1]])
        times, values = columns_of(samples)
        asked = self.models["fit_through"][rows] != FAR_PAST
        due = np.flatnonzero(asked & (self.models["fit_applies"][rows] <= times[offsets[1:] - 1]))
        ready = [place for place in due.tolist() if rows[place] in self.fits]
        profiles = np.array([self.fits[rows[place]].profile for place in ready], PROFILE)
        profile_rows = np.full(len(rows), -1)
        profile_rows[ready] = np.arange(len(ready))
        rule_ids = self.members["rule_id"][rows]
        given = offsets, times, values, profiles, profile_rows, marks
        scored = score(self.models, rows, rule_ids, self._rulebook, *given)
        return rows, offsets, scored

    def queue_fits(self, rows: Rows) -> None:
        through = self.models["fit_through"][rows]
        rows = rows[(through != FAR_PAST) & (through != self.members["asked_through"][rows])]
        self.members["asked_through"][rows] = self.models["fit_through"][rows]
        columns = self.models["fit_applies"][rows], rows, self.members["serial"][rows], self.models["fit_through"][rows]
        for wanted in zip(*(column.tolist() for column in columns), strict=True):
            heapq.heappush(self._wanted_fits, wanted)

    def awaits_fit(self, row: int, serial: int, through: int) -> bool:
        """Not if a late sample or a new rule has dropped the model since it asked, or the tick has run the fit."""
        is_held = row < len(self.members) and self.members["serial"][row] == serial
        return bool(is_held and self.models["fit_through"][row] == through and row not in self.fits)

    def next_wanted_fits(self, now: int, most: int) -> list[int]:
        """The rows whose fits are needed soonest."""
        latest, rows = FAR_FUTURE if len(self.fits) < _EARLY_FITS else now + FITS_AHEAD, list[int]()
        while len(rows) < most and self._wanted_fits and self._wanted_fits[0][0] <= latest:
            _, row, serial, through = heapq.heappop(self._wanted_fits)
            if self.awaits_fit(row, serial, through):
                rows.append(row)
        return rows
