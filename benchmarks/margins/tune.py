"""Tunes the numbers in margins.toml on labelled and generated series.

    python benchmarks/margins/tune.py --events DIR DIR --windows DIR [--check] [--profiles FILE]

Each DIR holds CSV files with the columns timestamp (Unix seconds), value and label. Margins change the detector's
state a little, and so what it observes: run this a few times, with a smaller --spread each time.
"""

import argparse
import pickle
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from generated import Labelled, generate, generate_steady
from observe import fit_profiles, observe
from search import Evidence, Example, search

from offbeat.detect.margins import MARGINS_FILE, Margins, read_margins
from offbeat.units import DAY, SECOND


def f1(caught: float, false: float, repeats: float, incidents: float) -> float:
    return 2 * caught / (caught + false + incidents)


def window_score(caught: float, false: float, repeats: float, incidents: float) -> float:
    """The Numenta benchmark's standard profile, with every catch in the middle of its window."""
    return (1.87 * caught - 0.105 * false) / (2 * incidents)


def false_alerts(caught: float, false: float, repeats: float, incidents: float) -> float:
    return false


class Group(NamedTuple):
    name: str
    figure: Callable[[float, float, float, float], float]
    weight: float
    series: list[Labelled]
    headroom: float = 0.02  # Normal samples count as this much higher, in logarithms, so that luck earns nothing.


def read_labelled(path: Path, wide: bool) -> Labelled:
    """Labels are wide windows, or else events: those within 20 rows are one, and an alert may be 5 rows off."""
    frame = pd.read_csv(path).dropna(subset="value").drop_duplicates("timestamp", keep="last").sort_values("timestamp")
    merge, slack = (1, 0) if wide else (20, 5)
    labelled = np.flatnonzero(frame["label"])
    runs = np.split(labelled, np.flatnonzero(np.diff(labelled) > merge) + 1) if len(labelled) else []
    judged_from = min(len(frame) * 15 // 100, 750)
    windows = [(run[0] - slack, run[-1] + slack) for run in runs if run[-1] >= judged_from]
    times = frame["timestamp"].to_numpy(np.int64) * SECOND
    return Labelled(times, frame["value"].to_numpy(float, copy=True), windows, judged_from)


def started_later(series: Labelled) -> Labelled:
    """The same incidents after a different past."""
    cut = len(series.times) // 9 + 3
    windows = [(first - cut, last - cut) for first, last in series.windows if last - cut >= series.judged_from]
    return Labelled(series.times[cut:], series.values[cut:], windows, series.judged_from)


def make_groups(events: list[Path], windows: list[Path]) -> Iterator[Group]:
    for folder in events + windows:
        series = [read_labelled(path, folder in windows) for path in sorted(folder.glob("*.csv*"))]
        figure = window_score if folder in windows else f1
        yield Group(folder.name, figure, 1.8, series)
        if sum(len(one.windows) for one in series) < 200:
            yield Group(f"{folder.name}, started later", figure, 0.5, [started_later(one) for one in series])
    healthy = [generate(seed, faulty=False) for seed in range(360)]
    grown = [max(100, int(np.searchsorted(one.times, one.times[0] + 3 * DAY))) for one in healthy]
    pairs = list(zip(healthy, grown, strict=True))
    yield Group("healthy, young", false_alerts, -0.0003, [Labelled(s.times[:n], s.values[:n], []) for s, n in pairs])
    yield Group("healthy", false_alerts, -0.0015, [s._replace(judged_from=n) for s, n in pairs], 0.1)
    yield Group("healthy, steady", false_alerts, -0.01, [generate_steady(seed) for seed in range(100)], 0.08)
    yield Group("faults", f1, 0.6, [generate(seed, faulty=True) for seed in range(110)])


def gather(groups: list[Group], cache: Path | None) -> list[list[Example]]:
    if cache and cache.exists():
        profiles = pickle.loads(cache.read_bytes())
    else:
        profiles = [[fit_profiles(series) for series in group.series] for group in groups]
        if cache:
            cache.write_bytes(pickle.dumps(profiles))
    return [
        [_example(number, group, *each) for each in zip(group.series, profiles[number], strict=True)]
        for number, group in enumerate(groups)
    ]


def _example(number: int, group: Group, series: Labelled, profiles: np.ndarray) -> Example:
    peaks, inside = observe(series, profiles), np.zeros(len(series.times), bool)
    for first, last in series.windows:
        inside[max(first, 0) : last + 1] = True
    peaks["height"] += np.where(inside[peaks["sample"]], -group.headroom, group.headroom)
    return Example(number, series, peaks)


def write_margins(margins: Margins) -> None:
    """Changes only the numbers, and keeps the comments."""
    numbers = iter([number for group in margins.values() for table in group.values() for number in table.values()])
    text = MARGINS_FILE.read_text(encoding="utf-8")
    text = re.sub(r"(?m)^(\w+) = \S+", lambda line: f"{line[1]} = {next(numbers)}", text)
    MARGINS_FILE.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=Path, nargs="+", default=[], help="folders whose labels are short events")
    parser.add_argument("--windows", type=Path, nargs="+", default=[], help="folders whose labels are wide windows")
    parser.add_argument("--check", action="store_true", help="tune on each half, count on the other, write nothing")
    parser.add_argument("--profiles", type=Path, help="keeps the fitted profiles; delete it when learning changes")
    parser.add_argument("--spread", type=float, default=0.1, help="how far the search strays at first")
    parser.add_argument("--generations", type=int, default=150)
    options = parser.parse_args()
    groups = list(make_groups(options.events, options.windows))
    examples = gather(groups, options.profiles)

    def merit(tally: np.ndarray) -> float:
        return sum(group.weight * group.figure(*counts) for group, counts in zip(groups, tally, strict=True))

    def tuned(evidence: Evidence) -> Margins:
        return search(evidence, read_margins(), merit, options.generations, options.spread)

    if options.check:
        even, odd = (Evidence([one for each in examples for one in each[half::2]], len(groups)) for half in (0, 1))
        tally = odd.tally(tuned(even)) + even.tally(tuned(odd))
    else:
        evidence = Evidence([one for each in examples for one in each], len(groups))
        write_margins(tuned(evidence))
        tally = evidence.tally(read_margins())
    for group, counts in zip(groups, tally, strict=True):
        print(f"{group.name}: {group.figure.__name__} {group.figure(*counts):.3f}")


if __name__ == "__main__":
    main()
