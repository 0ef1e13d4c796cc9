"""Run the referee on this checkout, and fail if a figure is worse than in figures.toml: `check_figures.py DIR`."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

SEEDS = range(5)
ACCURACY = r"caught (?P<caught>\d+)/\d+, false \d+, repeats (?P<repeats>\d+), F1 (?P<f1>[\d.]+)"
BEHAVIOUR = r"(?P<held>\d+)/\d+ cases hold; (?P<false>\d+) false alerts"


def measure(script: Path, argument: str, summary: str) -> dict[str, float]:
    """The figures in a script's summary. Its exit status says less: behaviour.py fails by limits of its own."""
    print(f"{script.name} {argument}", flush=True)
    environment = os.environ | {"OFFBEAT": shlex.join([sys.executable, "-m", "offbeat"])}
    output = subprocess.run(
        [sys.executable, "-B", script, argument], env=environment, stdout=subprocess.PIPE, text=True
    )
    print(output.stdout, end="", flush=True)
    found = re.search(summary, output.stdout)
    if not found:
        sys.exit(f"{script.name} {argument} gave no result")
    return {name: float(figure) for name, figure in found.groupdict().items()}


def measure_all(referee: Path) -> dict[str, float]:
    figures = {"nab_score": measure(referee / "accuracy.py", "nab", r"NAB score (?P<score>-?[\d.]+)")["score"]}
    for name in ("wsd", "mscloud"):
        tally = measure(referee / "accuracy.py", name, ACCURACY)
        figures[f"{name}_f1"] = tally["f1"]
        figures[f"{name}_repeats_per_catch"] = tally["repeats"] / max(tally["caught"], 1)
    runs = [measure(referee / "behaviour.py", str(seed), BEHAVIOUR) for seed in SEEDS]
    figures["behaviour_cases_held"] = min(run["held"] for run in runs)
    figures["behaviour_false_alerts"] = max(run["false"] for run in runs)
    return figures


def main() -> None:
    limits = tomllib.loads(Path(__file__).with_name("figures.toml").read_text())
    figures = measure_all(Path(sys.argv[1]))
    worse = {name: limit for name, limit in limits["at_least"].items() if figures[name] < limit}
    worse |= {name: limit for name, limit in limits["at_most"].items() if figures[name] > limit}
    if worse:
        sys.exit("\n".join(f"{name} is {figures[name]:g}, worse than {limit:g}" for name, limit in worse.items()))
    print("Every figure holds.")


if __name__ == "__main__":
    main()
