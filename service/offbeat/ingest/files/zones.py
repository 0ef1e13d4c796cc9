"""Puts wall-clock times into a zone, through the hours that a change of clocks skips or repeats."""

import polars as pl

from offbeat.ingest.files.records import ROW, Tally
from offbeat.units import DAY


class WallClock:
    """One for a file: it remembers how far each series has come in a repeated hour."""

    def __init__(self, timezone: str, tally: Tally) -> None:
        self._timezone = timezone
        self._tally = tally
        self._reached: dict[tuple[object, ...], int] = {}

    def to_utc(self, rows: pl.DataFrame, keys: list[str]) -> pl.Series:
        """The column `time` with those that are `local` moved to UTC. The columns in `keys` tell series apart."""
        if self._timezone == "UTC" or not rows["local"].any():
            return rows["time"]
        wall = rows["time"]
        earlier, later = self._placed(wall, "earliest"), self._placed(wall, "latest")
        skipped = rows["local"] & earlier.is_null()
        if skipped.any():
            where = f"first in row {rows[ROW].filter(skipped)[0]}"
            self._tally.count("Moved {n} time{s} forward that a change of clocks skips", int(skipped.sum()), where)
            earlier = earlier.zip_with(~skipped, self._placed(wall - DAY, "latest") + DAY)
        repeated = (rows["local"] & (earlier != later)).arg_true()
        if len(repeated):
            newest_first = wall[0] > wall[-1]
            first, second = (later, earlier) if newest_first else (earlier, later)
            again = self._second_pass(rows[repeated].select("time", *keys), -1 if newest_first else 1)
            earlier = earlier.scatter(repeated, second.gather(repeated).zip_with(again, first.gather(repeated)))
        return earlier.zip_with(rows["local"], wall)

    def _placed(self, wall: pl.Series, ambiguous: str) -> pl.Series:
        moments = wall.cast(pl.Datetime("us"))
        choice = pl.Series([ambiguous])
        return moments.dt.replace_time_zone(self._timezone, ambiguous=choice, non_existent="null").dt.epoch("us")

    def _second_pass(self, rows: pl.DataFrame, direction: int) -> pl.Series:
        """True from where a series' clock stops advancing: it has begun the hour again."""
        again = []
        for wall, *key in rows.iter_rows():
            night, position = (wall // DAY, *key), wall * direction
            again.append(position <= self._reached.get(night, position - 1))
            self._reached[night] = max(position, self._reached.get(night, position))
        return pl.Series(again)
