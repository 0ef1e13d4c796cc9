import pytest

from offbeat.rules import DETECTORS, TORCH_DETECTORS


@pytest.fixture(
    params=[pytest.param(name, marks=[pytest.mark.heavy] * (name in TORCH_DETECTORS)) for name in DETECTORS]
)
def detector(request):
    return request.param
