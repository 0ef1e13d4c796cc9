"""The few lines that a backtest prints, however many series it had."""

import heapq
from collections.abc import Iterator, Sequence

from offbeat.cli.backtest.grading import Grade
from offbeat.cli.backtest.outcome import Outcome
from offbeat.text import counted

_MOST_LINES = 10


def summary_lines(outcomes: Sequence[Outcome]) -> Iterator[str]:
    incidents = [(outcome, incident) for outcome in outcomes for incident in outcome.incidents]
    strongest = heapq.nlargest(_MOST_LINES, range(len(incidents)), key=lambda i: incidents[i][1]["peak_score"])
    yield headline(outcomes) + (
        f". The {_MOST_LINES} strongest:" if len(incidents) > _MOST_LINES else ":" if incidents else "."
    )
    for outcome, incident in (incidents[i] for i in sorted(strongest)):
        yield f"  {outcome.sentence(incident)}"
    yield from unscored_lines(outcomes)
    if total := total_grade(outcomes):
        yield f"Against the labels: {total.caught:,} caught, {total.missed:,} missed, {total.false:,} false."


def headline(outcomes: Sequence[Outcome]) -> str:
    incidents = sum(len(outcome.incidents) for outcome in outcomes)
    samples = sum(outcome.samples for outcome in outcomes)
    return f"{_counted_or_no(incidents, 'incident')} in {_counted_or_no(samples, 'sample')} of {len(outcomes):,} series"


def unscored_lines(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """A series that was never scored must not pass for one without incidents."""
    for watched, cause in ((True, "Too short to finish learning"), (False, "Not watched")):
        names = [outcome.name for outcome in outcomes if not outcome.scored and outcome.rule.watch == watched]
        if names:
            more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
            yield f"{cause}, so not scored: {', '.join(names[:3])}{more}."


def total_grade(outcomes: Sequence[Outcome]) -> Grade | None:
    grades = [outcome.grade for outcome in outcomes if outcome.grade]
    return Grade(*map(sum, zip(*grades, strict=True))) if grades else None


def _counted_or_no(number: int, noun: str) -> str:
    return counted(number, noun) if number else f"No {noun}s"
