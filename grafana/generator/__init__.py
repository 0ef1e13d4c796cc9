"""The source of grafana/dashboards/. `python -m grafana.generator` writes them anew."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.generator.health import health
from grafana.generator.overview import overview
from grafana.generator.series import series

FOLDER = Path(__file__).parents[1] / "dashboards"


def generate() -> dict[str, str]:
    """Each file's text, by its name."""
    encoder = JSONEncoder(sort_keys=True, indent=2)
    return {f"{board.uid}.json": encoder.encode(board) + "\n" for board in (overview(), series(), health())}
