import io

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from offbeat.alerts import chart
from offbeat.store.database import transaction
from offbeat.units import DAY, MINUTE
from tests.pages.scenes import add_series, scored, store
from tests.support.series import END


def points_around(service, minutes, started_minute):
    start = END - DAY
    times = start + MINUTE * minutes
    store(service.engine, 1, scored(add_series(service, "orders"), times, np.full(len(times), 100.0)))
    with transaction(service.engine) as tx:
        return chart.read_chart_points(tx, 1, start + MINUTE * started_minute)


def test_a_gap_breaks_the_line_and_a_sample_inside_it_still_shows(service):
    picture = imread(io.BytesIO(chart.draw_chart(points_around(service, np.r_[0:30, 60, 90:120], 100), "UTC")))
    is_ink = np.isclose(picture[..., :3], to_rgb(chart._INK), atol=0.02).all(axis=2)
    line = is_ink[is_ink.sum(axis=1).argmax()]
    assert np.count_nonzero(line[1:] & ~line[:-1]) == 3


def test_a_long_series_is_drawn_only_around_the_incident(service):
    points = points_around(service, np.arange(1000), 500)
    assert [(point.time - END + DAY) // MINUTE for point in points] == list(range(200, 800))


def test_a_series_without_samples_has_no_points(service):
    with transaction(service.engine) as tx:
        assert chart.read_chart_points(tx, add_series(service, "orders"), END) == []
