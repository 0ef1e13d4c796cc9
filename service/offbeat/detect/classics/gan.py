"""A GAN learns to make up normal windows, and one that it cannot make up is odd (f-AnoGAN: Schlegl and others, 2019).

An encoder, trained after the GAN, finds the generator's nearest window. The distance to that counts both in the
samples and in the features that the discriminator has learned.
"""

import numpy as np

from offbeat.analysis.arrays import Floats
from offbeat.detect.classics.method import (
    Fitting,
    Method,
    Verdicts,
    against_nearest,
    dense,
    distance_limit,
    lengths,
    windows_of,
)

_WINDOW = 12
_UNITS = 16
_LATENT = 4
_SLOPE = 0.2  # Of the leaky rectifier, below zero.
_MOST_WINDOWS = 1000
_GAN_STEPS = 100
_ENCODER_STEPS = 60

_LAYERS = {
    "generator_in": (_LATENT, _UNITS),
    "generator_out": (_UNITS, _WINDOW),
    "discriminator_in": (_WINDOW, _UNITS),
    "discriminator_out": (_UNITS, 1),
    "encoder_in": (_WINDOW, _UNITS),
    "encoder_out": (_UNITS, _LATENT),
}
_PARAMETERS = np.dtype([*((name, "f4", (ins + 1, outs)) for name, (ins, outs) in _LAYERS.items()), ("limit", "f4")])


def _fit(values: Floats, parameters: np.void) -> str:
    windows = windows_of(values, _WINDOW, _MOST_WINDOWS)
    _train(windows, parameters)
    parameters["limit"] = distance_limit(_nearest(windows, parameters)[1])
    return f"f-AnoGAN with {_LATENT} latent dimensions"


def _train(windows: Floats, parameters: np.void) -> None:
    from torch import Tensor  # Takes seconds, and scoring does without it.
    from torch.nn.functional import leaky_relu, softplus

    from offbeat.detect.classics.training import Training, apply, descent

    training = Training(windows, parameters)
    generator, discriminator, encoder = (
        [training.layer(f"{name}_in"), training.layer(f"{name}_out")]
        for name in ("generator", "discriminator", "encoder")
    )

    def features(network: list[Tensor], rows: Tensor) -> Tensor:
        return leaky_relu(apply(rows, network[0]), _SLOPE)

    def run(network: list[Tensor], rows: Tensor) -> Tensor:
        return apply(features(network, rows), network[1])

    teach_discriminator, teach_generator = (descent(network, 0.01, 0.5) for network in (discriminator, generator))
    for _ in range(_GAN_STEPS):
        fake = run(generator, training.noise(_LATENT))
        mistakes = softplus(-run(discriminator, training.batch())) + softplus(run(discriminator, fake.detach()))
        teach_discriminator(mistakes.mean())
        teach_generator(softplus(-run(discriminator, fake)).mean())
    teach_encoder = descent(encoder, 0.03)
    for _ in range(_ENCODER_STEPS):
        real = training.batch()
        fake = run(generator, run(encoder, real))
        seen = features(discriminator, real) - features(discriminator, fake)
        teach_encoder((real - fake).square().sum() + seen.square().sum())


def _nearest(windows: Floats, parameters: np.void) -> tuple[Floats, Floats]:
    def features(network: str, rows: Floats) -> Floats:
        sums = dense(rows, parameters[f"{network}_in"])
        return np.maximum(sums, _SLOPE * sums)

    latent = dense(features("encoder", windows), parameters["encoder_out"])
    fake = dense(features("generator", latent), parameters["generator_out"])
    seen = features("discriminator", windows) - features("discriminator", fake)
    return fake, lengths(np.hstack([windows - fake, seen]))


def _judge(windows: Floats, parameters: np.void) -> Verdicts:
    return against_nearest(windows, *_nearest(windows, parameters), float(parameters["limit"]))


METHOD = Method(_WINDOW, _judge, Fitting(_PARAMETERS, _fit, every_days=7))
