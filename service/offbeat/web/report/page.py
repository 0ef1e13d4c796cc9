"""The page around a report's sections. It holds all that it needs, and may load nothing."""

import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from offbeat.errors import OffbeatError
from offbeat.web.report.charts import chart_data, on_axis
from offbeat.web.report.parts import Chart, Section, Table


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8"),
        kind=lambda block: type(block).__name__,
        chart_data=chart_data,
        numeric_columns=_numeric_columns,
        zoom_ranges=_zoom_ranges,
    )


def write_page(path: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    page = render_page(title, subtitle, sections)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise OffbeatError(f"cannot write {path}: {error.strerror}") from error


def _numeric_columns(table: Table) -> list[bool]:
    figure = re.compile(r"[-+−<>≤≥ ]*(?:[\d.,]+(?:e[-+]?\d+)? ?%?)?|–")
    return [all(figure.fullmatch(str(row[place])) for row in table.rows) for place in range(len(table.header))]


def _zoom_ranges(table: Table, section: Section) -> list[list[float]]:
    timezone = next((block.timezone for block in section.blocks if isinstance(block, Chart)), None)
    return [on_axis(span[:2], timezone).tolist() for span in table.zooms]
