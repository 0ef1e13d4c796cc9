"""What a report is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

# Each has a light and a dark shade in report.css.
Colour = Literal["main", "second", "third", "muted", "alert"]


@dataclass(frozen=True)
class Line:
    """`x` rises. Any length will do: at each zoom the page draws the highs and lows in view. NaN leaves a gap."""

    name: str
    x: ArrayLike
    y: ArrayLike
    colour: Colour = "main"
    dashed: bool = False


@dataclass(frozen=True)
class Band:
    """`x` rises, as for a line."""

    name: str
    x: ArrayLike
    lower: ArrayLike
    upper: ArrayLike
    colour: Colour = "main"


@dataclass(frozen=True)
class Points:
    """A scatter plot, in any order. Over 5,000 points in view are thinned to the highs and lows."""

    name: str
    x: ArrayLike
    y: ArrayLike
    colour: Colour = "main"


@dataclass(frozen=True)
class Bars:
    """`x` holds numbers or names."""

    name: str
    x: ArrayLike | Sequence[str]
    y: ArrayLike
    colour: Colour = "main"


@dataclass(frozen=True)
class Boxes:
    """A box for each group's samples: its quartiles, and whiskers to the last sample within 1.5 boxes."""

    name: str
    groups: Mapping[str, ArrayLike]
    colour: Colour = "main"


Trace = Line | Band | Points | Bars | Boxes


class Span(NamedTuple):
    """A stretch of the x axis."""

    start: float
    end: float
    colour: Colour = "alert"


@dataclass(frozen=True)
class Chart:
    """With a `timezone`, x is in microseconds and is shown as that zone's clock. Later traces lie on top."""

    traces: Sequence[Trace]
    title: str = ""
    timezone: str | None = None
    x_title: str = ""
    spans: Sequence[Span] = ()
    height_pixels: int = 320
    half_width: bool = False  # Two such charts stand side by side where there is room.


@dataclass(frozen=True)
class Table:
    """Columns of numbers align to the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    zooms: Sequence[Span] = ()  # For each row, where a click takes the section's first chart.
    links: Sequence[int] = ()  # Or, for each row, the number (from 0) of the section that a click goes to.


@dataclass(frozen=True)
class Facts:
    """A row of figures, each under its name."""

    figures: Mapping[str, str]


@dataclass(frozen=True)
class Text:
    text: str
    muted: bool = False


Block = Chart | Table | Facts | Text


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
