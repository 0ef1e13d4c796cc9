"""Tunes the numbers in margins.toml on labelled and generated series.

    python benchmarks/margins/tune.py --events DIR DIR --windows DIR [--check | --refine] [--profiles FILE]

Each DIR holds CSV files with the columns timestamp (Unix seconds), value and label. The search starts from
neutral numbers, or with --refine from those in margins.toml, which also decide which samples the detector learns from.
"""

import argparse
import pickle
import re
from collections.abc import Callable, Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from generated import Labelled, generate, generate_heavy, generate_slight, generate_steady
from observe import fit_profiles, observe
from search import Evidence, Example, search

from offbeat.detect.margins import MARGINS_FILE, ROW_NAMES, read_margins
from offbeat.units import DAY, SECOND

FOLDS = 3
# Each one's weight, and the views that must catch it: a spike should leave the band, and the rest get their reasons.
SLIGHT_FAULTS = {
    "spike": (0.4, ("residual", "surprise")),
    "shift": (0.3, ("medium_mean", "long_mean")),
    "noisier": (0.3, ("volatility",)),
    "quieter": (0.2, ("pattern",)),
}


def f1(caught: float, false: float, incidents: float) -> float:
    return 2 * caught / (caught + false + incidents)


def window_score(caught: float, false: float, incidents: float) -> float:
    """The Numenta benchmark's standard profile, with every catch in the middle of its window."""
    return (1.85 * caught - 0.105 * false) / (2 * incidents)


def false_alerts(caught: float, false: float, incidents: float) -> float:
    return false


def share_caught(caught: float, false: float, incidents: float) -> float:
    return caught / incidents


class Group(NamedTuple):
    name: str
    figure: Callable[[float, float, float], float]
    weight: float
    series: list[Labelled]
    headroom: float = 0.0  # Normal samples count as this much higher, in logarithms, to leave room for unlucky ones.
    views: tuple[str, ...] = ROW_NAMES  # Those whose alerts count.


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
        figure, weight = (window_score, 5.0) if folder in windows else (f1, 2.0)
        incidents = sum(len(one.windows) for one in series)
        if incidents >= 200:  # More incidents say more.
            yield Group(folder.name, figure, weight * 2, series)
        else:
            yield Group(folder.name, figure, weight, series)
            yield Group(f"{folder.name}, started later", figure, weight / 4, [started_later(one) for one in series])
    healthy = [generate(seed, faulty=False) for seed in range(240)]
    grown = [max(100, int(np.searchsorted(one.times, one.times[0] + 3 * DAY))) for one in healthy]
    pairs = list(zip(healthy, grown, strict=True))
    yield Group("healthy, young", false_alerts, -0.1, [Labelled(s.times[:n], s.values[:n], []) for s, n in pairs])
    yield Group("healthy", false_alerts, -0.36, [s._replace(judged_from=n) for s, n in pairs], 0.05)
    yield Group("healthy, steady", false_alerts, -1.0, [generate_steady(seed) for seed in range(80)], 0.08)
    yield Group("faults", f1, 1.5, [generate(seed, faulty=True) for seed in range(110)])
    for fault, (weight, views) in SLIGHT_FAULTS.items():
        series = [generate_slight(seed, fault) for seed in range(50)]
        yield Group(f"slight, {fault}", share_caught, weight, series, views=views)
    yield Group("healthy, heavy tails", false_alerts, -0.07, [generate_heavy(seed) for seed in range(36)])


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
    peaks = peaks[np.isin(peaks["row"], [ROW_NAMES.index(view) for view in group.views])]
    for field in ("height", "over_floor"):
        peaks[field] += group.headroom * ~inside[peaks["sample"]]
    return Example(number, series, peaks)


def in_fold(examples: list[list[Example]], fold: int, inside: bool) -> list[list[Example]]:
    """A series falls in the same fold in every group that holds it."""
    folds = (np.random.default_rng(0).permutation(len(each)) % FOLDS for each in examples)
    return [list(compress(each, (own == fold) == inside)) for each, own in zip(examples, folds, strict=True)]


def write_margins(numbers: np.ndarray) -> None:
    """Changes only the numbers, and keeps the comments."""
    left, text = iter(numbers), MARGINS_FILE.read_text(encoding="utf-8")
    text = re.sub(r"(?m)^(\w+) = \S+", lambda line: f"{line[1]} = {next(left):.2f}", text)
    MARGINS_FILE.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=Path, nargs="+", default=[], help="folders whose labels are short events")
    parser.add_argument("--windows", type=Path, nargs="+", default=[], help="folders whose labels are wide windows")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--refine", action="store_true", help="stay near the present numbers, as after a small change")
    mode.add_argument("--check", action="store_true", help="count each third as tuned on the rest; write nothing")
    parser.add_argument("--profiles", type=Path, help="keeps the fitted profiles; delete it when learning changes")
    options = parser.parse_args()
    groups, layout = list(make_groups(options.events, options.windows)), read_margins()
    examples = gather(groups, options.profiles)

    def figures(tally: np.ndarray, part: list[list[Example]]) -> list[float]:
        """False alerts are counted per series."""
        counted = zip(groups, tally, part, strict=True)
        return [g.figure(*counts) / (len(own) if g.figure is false_alerts else 1) for g, counts, own in counted]

    def evidence_of(part: list[list[Example]]) -> Evidence:
        return Evidence([one for each in part for one in each], len(groups), layout)

    def tuned(part: list[list[Example]]) -> np.ndarray:
        weights = np.array([group.weight for group in groups])
        return search(evidence_of(part), layout, lambda tally: weights @ figures(tally, part), options.refine)

    if options.check:
        folds = [(in_fold(examples, fold, True), in_fold(examples, fold, False)) for fold in range(FOLDS)]
        tally = sum(evidence_of(held_out).tally(tuned(rest)) for held_out, rest in folds)
    else:
        write_margins(numbers := tuned(examples))
        tally = evidence_of(examples).tally(numbers)
    for group, figure in zip(groups, figures(tally, examples), strict=True):
        print(f"{group.name}: {group.figure.__name__} {figure:.3f}")


if __name__ == "__main__":
    main()
