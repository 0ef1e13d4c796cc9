"""A small LSTM that reads the latest steps and predicts the next, one at a time."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from offbeat.analysis.arrays import Floats, quiet
from offbeat.forecast.auto.interval import interval_reach
from offbeat.forecast.task import Forecast, Task, season_words, symmetric

_WINDOW = 24
_UNITS = 24
_BATCH = 64
_UPDATES = 400
_ORIGINS = 20
_HELD_OUT = 0.15

Predictor = Callable[[Floats], Floats]


def lstm(task: Task) -> Forecast:
    """It learns the change from a season earlier, since a network cannot follow a trend beyond what it has seen."""
    task.require_points(task.period + 30)
    values, lag = task.values[-task.recent_points :], task.period
    changes = values[lag:] - values[:-lag]
    window = min(_WINDOW, len(changes) // 3)
    # The end of the series is kept from training, to stop it in time and to measure the interval.
    held_out = max(5, int(_HELD_OUT * len(changes)))
    centre, spread = changes.mean(), changes.std() or 1.0
    scaled = (changes - centre) / spread
    with quiet():
        predict = _train(sliding_window_view(scaled, window + 1), held_out)

    def paths(ends: list[int], steps: int) -> Floats:
        ahead = _roll(predict, np.array([scaled[end - lag - window : end - lag] for end in ends]), steps)
        levels = np.hstack([[values[end - lag : end] for end in ends], ahead * spread + centre])
        for step in range(steps):
            levels[:, lag + step] += levels[:, step]
        return levels[:, lag:]

    expected = paths([len(values)], task.horizon)[0]
    origins = np.unique(np.linspace(len(values) - held_out, len(values) - 1, _ORIGINS).astype(np.int64))
    leads = np.arange(1, min(task.horizon, held_out, 500) + 1)
    actual = np.append(values, np.nan)[np.minimum(origins[:, None] + leads - 1, len(values))]
    reach = interval_reach(actual, paths(origins.tolist(), len(leads)), leads, expected, held_out / len(leads))
    return symmetric(
        expected, reach, f"an LSTM of {_UNITS} units over the last {window} steps, with {season_words(lag)}"
    )


def _roll(predict: Predictor, windows: Floats, steps: int) -> Floats:
    width = windows.shape[1]
    rolled = np.hstack([windows, np.empty((len(windows), steps))])
    for step in range(steps):
        rolled[:, width + step] = predict(rolled[:, step : width + step])
    return rolled[:, width:]


def _train(examples: Floats, held_out: int) -> Predictor:
    """Each example is a window and the value that follows it."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        memory, head = torch.nn.LSTM(1, _UNITS, batch_first=True), torch.nn.Linear(_UNITS, 1)
    network = torch.nn.ModuleList([memory, head])

    def forward(windows: Floats) -> "torch.Tensor":
        states, _ = memory(torch.tensor(windows[:, :, None], dtype=torch.float32))
        following: torch.Tensor = head(states[:, -1])[:, 0]
        return following

    def predict(windows: Floats) -> Floats:
        with torch.no_grad():
            return np.asarray(forward(windows).numpy(), np.float64)

    training, checking = examples[:-held_out], examples[-held_out:]
    optimiser, random = torch.optim.Adam(network.parameters(), lr=0.01), np.random.default_rng(0)
    checkpoints = []
    for update in range(_UPDATES):
        batch = training[random.integers(len(training), size=_BATCH)]
        optimiser.zero_grad()
        loss = torch.nn.functional.huber_loss(forward(batch[:, :-1]), torch.tensor(batch[:, -1], dtype=torch.float32))
        torch.autograd.backward(loss)
        optimiser.step()
        if update % 20 == 19:
            error = np.abs(predict(checking[:, :-1]) - checking[:, -1]).mean()
            checkpoints.append((error, {name: weights.clone() for name, weights in network.state_dict().items()}))
    network.load_state_dict(min(checkpoints, key=lambda checkpoint: checkpoint[0])[1])
    return predict
