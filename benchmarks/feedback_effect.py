"""What the verdict "normal" saves and costs, with labels standing in for people: `feedback_effect.py FOLDER`.

Each file has `timestamp`, `value` and `label`. An alert with no labelled row within 5 rows of its start is false, and
is called normal as soon as it is over; the others are called real. "Later" alerts follow a series' first false one.
It leaves out what the verdict "real" does to the model.
"""

import math
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from offbeat.detect.model import new_models
from offbeat.detect.ranking import tolerated_score
from offbeat.detect.replay import replay
from offbeat.detect.summary import SLOT, History
from offbeat.ingest.files import FileOptions, read_file
from offbeat.rules import Rule
from offbeat.worker.incidents import is_tolerated

SLACK_ROWS = 5


def main(folder: Path) -> None:
    counts: Counter[str] = Counter()
    for path in sorted(folder.glob("*.csv*")):
        [series] = read_file(path, FileOptions())
        peaks: dict[tuple[str, bool], list[float]] = defaultdict(list)
        for incident in replay(
            new_models(1), Rule(), History(np.zeros(0, SLOT), series.times, series.values)
        ).incidents:
            row = int(np.searchsorted(series.times, incident["started_at"]))
            kind = "true" if series.marks[max(row - SLACK_ROWS, 0) : row + SLACK_ROWS + 1].any() else "false"
            is_rise = bool(incident["value"] >= incident["expected"])
            is_quiet = is_tolerated(
                incident, tolerated_score(peaks["false", is_rise], peaks["true", is_rise]), math.inf
            )
            counts[f"all {kind}"] += 1
            counts[f"later {kind}"] += bool(peaks["false", True] or peaks["false", False])
            counts[f"quiet {kind}"] += is_quiet
            if not is_quiet:
                peaks[kind, is_rise].append(incident["peak_score"])
    for kind in ("false", "true"):
        print(f"{kind} alerts: {counts[f'quiet {kind}']} of {counts[f'later {kind}']} later ones stay quiet", end="")
        print(f" ({counts[f'all {kind}']} in all)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
