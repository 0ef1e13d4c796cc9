from tests.alerts.conftest import api

__all__ = ["api"]
