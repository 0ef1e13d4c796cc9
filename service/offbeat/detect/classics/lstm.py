"""An LSTM forecasts each sample from those before it, and a large error is an anomaly (Malhotra and others, 2015)."""

import numpy as np

from offbeat.analysis.arrays import Floats
from offbeat.detect.classics.method import Fitting, Method, Verdicts, dense, error_limit, windows_of

_WINDOW = 13
_UNITS = 8
_MOST_WINDOWS = 1000
_STEPS = 60

# The rows of `gates` are for the input, the hidden state and the bias; its columns are in torch's order of gates.
_PARAMETERS = np.dtype([("gates", "f4", (_UNITS + 2, 4 * _UNITS)), ("head", "f4", (_UNITS + 1, 1)), ("limit", "f4")])


def _fit(values: Floats, parameters: np.void) -> str:
    import torch  # Takes seconds, and scoring does without it.

    from offbeat.detect.classics.training import Training, apply, descent

    windows = windows_of(values, _WINDOW, _MOST_WINDOWS)
    training = Training(windows, parameters)
    gates, head = training.layer("gates"), training.layer("head")
    network, step = torch.nn.LSTM(1, _UNITS, batch_first=True), descent([gates, head], rate=0.04)
    for _ in range(_STEPS):
        batch = training.batch()
        weights = {"weight_ih_l0": gates[:1].T, "weight_hh_l0": gates[1:-1].T, "bias_ih_l0": gates[-1]}
        weights["bias_hh_l0"] = torch.zeros(4 * _UNITS)
        states, _ = torch.func.functional_call(network, weights, batch[:, :-1, None])
        step((apply(states[:, -1], head)[:, 0] - batch[:, -1]).square().mean())
    parameters["limit"] = error_limit(windows[:, -1] - _forecast(windows, parameters))
    return f"LSTM with {_UNITS} units"


def _forecast(windows: Floats, parameters: np.void) -> Floats:
    hidden = cell = np.zeros((len(windows), _UNITS))
    for column in windows.T[:-1]:
        gates = dense(np.column_stack([column, hidden]), parameters["gates"])
        admit, keep, _, show = np.hsplit(
            0.5 + 0.5 * np.tanh(0.5 * gates), 4
        )  # The logistic function, never overflowing.
        cell = keep * cell + admit * np.tanh(gates[:, 2 * _UNITS : 3 * _UNITS].copy())
        hidden = show * np.tanh(cell)
    return dense(hidden, parameters["head"])[:, 0]


def _judge(windows: Floats, parameters: np.void) -> Verdicts:
    limit = float(parameters["limit"])
    return Verdicts(_forecast(windows, parameters), limit, limit)


METHOD = Method(_WINDOW, _judge, Fitting(_PARAMETERS, _fit, every_days=7))
