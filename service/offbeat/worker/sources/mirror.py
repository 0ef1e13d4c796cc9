"""Making the stored samples of a source's series agree with what it gives now."""

from collections.abc import Mapping

import numpy as np

from offbeat.ingest.batch import Batch, series_key
from offbeat.ingest.sources import Name, Samples, SourceError
from offbeat.ingest.sources.reader import NO_SAMPLES
from offbeat.runs import runs
from offbeat.selectors import series_name
from offbeat.settings import Settings
from offbeat.settings.sources import Source
from offbeat.store.database import Transaction
from offbeat.store.directory import Directory
from offbeat.store.inbox import submit
from offbeat.store.packed import retract
from offbeat.store.points import read_samples
from offbeat.store.records import columns_of
from offbeat.store.sources import Progress, claim_series, read_members
from offbeat.units import FAR_FUTURE

# A database adds floats in no fixed order. A sum that differs only so is no correction, and not worth a replay.
_SAME_WITHIN = 1e-12


class Mirror:
    """Forget it after a rollback."""

    def __init__(self, tx: Transaction, settings: Settings, source: Source, definition: int) -> None:
        self._source, self._definition = source, definition
        self._rivals = [other.name for other in settings.sources if other.name != source.name]
        self._directory = Directory(settings)
        self._load(tx)

    def _load(self, tx: Transaction) -> None:
        self._members = {Name.of(m.metric, m.labels): m for m in read_members(tx, self._source.name)}
        self.first_times = {name: m.first_time for name, m in self._members.items() if m.definition == self._definition}

    @property
    def has_series(self) -> bool:
        return bool(self._members)

    def retract_outside(self, tx: Transaction, start: int, end: int) -> None:
        """What an earlier definition wrote before and after the history that the new one reads."""
        for series_id, _, _, first_time, _ in self._members.values():
            stored = read_samples(tx, [series_id] * 2, [first_time, max(first_time, end)], [start - 1, FAR_FUTURE])
            retract(tx, series_id, stored["time"])

    def write(
        self,
        tx: Transaction,
        found: Mapping[Name, Samples],
        start: int,
        end: int,
        progress: Progress,
        *,
        retracts: bool,
    ) -> None:
        """`found` is all there is from `start` to before `end`. `progress` is as it was before."""
        wanted = dict(found)
        for name, stored in self._stored(tx, start, end).items():
            samples = wanted[name] = _settled(found.get(name, NO_SAMPLES), stored)
            if retracts or name not in self.first_times or progress.is_backfilling:
                usable = samples.times[np.isfinite(samples.values)]
                retract(tx, self._members[name].series_id, np.setdiff1d(stored.times, usable))
        if not found:
            return
        keys = [series_key(name.metric, dict(name.labels)) for name in wanted]
        key_index = np.repeat(np.arange(len(keys)), [len(samples.times) for samples in wanted.values()])
        times, values = map(np.concatenate, zip(*wanted.values(), strict=True))
        kept = np.isfinite(values) | (times >= progress.read_through)  # `rejected` is to count each NaN once.
        batch = Batch(keys, key_index[kept], times[kept], values[kept])
        submit(tx, self._directory, batch, is_history=progress.is_backfilling)
        self._claim(tx, found)

    def _stored(self, tx: Transaction, start: int, end: int) -> dict[Name, Samples]:
        if not self._members:
            return {}
        names = {member.series_id: name for name, member in self._members.items()}
        since = [max(start, member.first_time) for member in self._members.values()]
        stored = read_samples(tx, list(names), since, [end - 1] * len(names))
        parts = (stored[run] for run in runs(stored["series_id"]))
        return {names[int(part["series_id"][0])]: Samples(*columns_of(part)) for part in parts}

    def _claim(self, tx: Transaction, found: Mapping[Name, Samples]) -> None:
        earlier = {
            series_key(name.metric, dict(name.labels)): int(samples.times[0])
            for name, samples in found.items()
            if samples.times[0] < self.first_times.get(name, FAR_FUTURE)
        }
        if not earlier:
            return
        if clash := claim_series(tx, self._source.name, self._definition, earlier, self._rivals):
            rival, metric, labels = clash
            raise SourceError(
                f"source {rival} already writes {series_name(metric, labels)}; give them different labels"
            )
        self._load(tx)


def _settled(samples: Samples, stored: Samples) -> Samples:
    """With the stored value wherever only rounding differs."""
    places = np.searchsorted(stored.times, samples.times).clip(max=len(stored.times) - 1)
    old = stored.values[places]
    is_same = (stored.times[places] == samples.times) & np.isclose(samples.values, old, rtol=_SAME_WITHIN, atol=0)
    return Samples(samples.times, np.where(is_same & (samples.values != samples.values.round()), old, samples.values))
