"""Self-contained HTML reports: sections of text, facts, tables and zoomable charts. All text is shown as text."""

from offbeat.web.report.page import render_page, write_page
from offbeat.web.report.parts import Band, Bars, Boxes, Chart, Facts, Line, Points, Section, Span, Table, Text

__all__ = [
    "Band",
    "Bars",
    "Boxes",
    "Chart",
    "Facts",
    "Line",
    "Points",
    "Section",
    "Span",
    "Table",
    "Text",
    "render_page",
    "write_page",
]
