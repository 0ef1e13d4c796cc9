"""The folders that lie at the top of a checkout, and that the wheel carries inside the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_IS_WHEEL = (_PACKAGE / "migrations").is_dir()

MIGRATIONS = _PACKAGE / "migrations" if _IS_WHEEL else _PACKAGE.parents[1] / "migrations"
DASHBOARDS = _PACKAGE / "dashboards" if _IS_WHEEL else _PACKAGE.parents[1] / "grafana/dashboards"
