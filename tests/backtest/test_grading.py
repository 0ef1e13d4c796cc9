import numpy as np
import pytest

from offbeat.cli.backtest.grading import grade


@pytest.mark.parametrize(
    ("labels", "detector", "caught_missed_false"),
    [
        ("..xxx.......", "...A........", (1, 0, 0)),
        ("..xxx.......", ".......A....", (1, 0, 0)),
        ("..xxx.......", "........A...", (0, 1, 1)),
        ("..xxx.......", ".A..........", (0, 1, 1)),
        ("..xxx.......", "AAA.........", (1, 0, 0)),
        ("xxxxxxxxx...", ".A...A......", (1, 0, 0)),
        ("x..........x", "A----------A", (2, 0, 0)),
        ("....x.......", "A----------A", (0, 1, 1)),
        ("....x.......", "....a.......", (0, 1, 0)),
        ("............", "............", (0, 0, 0)),
    ],
)
def test_incidents_are_counted_and_not_rows(labels, detector, caught_missed_false):
    """A is an anomaly in an incident, - a quiet row within one, and a an anomaly too brief to open one."""
    marks = np.array([letter == "x" for letter in labels], np.uint8)
    anomaly = np.array([letter in "Aa" for letter in detector])
    edges = np.flatnonzero(np.diff([False, *(letter in "A-" for letter in detector), False]))
    assert grade(marks, anomaly, edges[::2], edges[1::2]) == caught_missed_false
