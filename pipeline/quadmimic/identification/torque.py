"""Torque per inertia on each axis, from the angular acceleration.

A controller answers every disturbance and all sensor noise, so a log's commands are correlated with what they leave
unexplained. This closed-loop bias moves a plain fit either way, by up to the ratio of unexplained to explained
variance, so that ratio is part of the stated uncertainty. Each axis is fitted in the band where it is least.
Disturbances mostly lower the fit, so it is raised by half of their part of the ratio.
"""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from quadmimic.identification.motion import Motion
from quadmimic.identification.motors import Motors
from quadmimic.identification.regression import Band, Fit, Values, filtered, linear_fit, robust_fit, seconds_of
from quadmimic.identification.thrust import REFINEMENTS, timing, with_values
from quadmimic.physics.layouts import Layout

AXES = ("roll", "pitch", "yaw")
BANDS = ((0.2, 1.5), (0.5, 4.0), (1.0, 8.0), (2.0, 12.0))  # Hz
MAX_SPREAD = 0.6  # of a gain that is determined
MODEL_ERROR = 0.015  # of a gain, however well it fits
NOISE_BAND = 2.0  # times the top of a band, up to which noise is measured
MEDIAN_TO_DEVIATION = 1.4826  # for the sizes of normal values


class Torque(NamedTuple):
    """About one axis."""

    gain: float  # rad/s² from a rotor's thrust at the usual command: on an arm of 1 m, or with a spin of 1
    spread: float  # as a share of that
    is_determined: bool
    r_squared: float
    band: Band
    predicted: list[np.ndarray]  # rad/s², for each motion


def fit_timing(motions: Sequence[Motion], motors: Motors, layout: Layout, lag_is_free: bool) -> Fit:
    """The delay, and perhaps the lag, that best explain the roll and the pitch."""
    thrusts = [motors.thrusts(each) for each in motions]
    band = min(BANDS[1:3], key=lambda band: _unexplained(motions, thrusts, layout, 0, band))
    measured = np.hstack([filtered(each.angular_acceleration[:2], each, band) for each in motions])

    def predict(values: Values) -> np.ndarray:
        tried = with_values(motors, values)
        causes = np.concatenate(
            [filtered(_causes(each, tried.thrusts(each), layout)[:2, :2], each, band) for each in motions], axis=-1
        )
        return np.array([_projected(*pair) for pair in zip(causes, measured, strict=True)])

    free = timing(motions, motors.lag)
    if lag_is_free:
        lags = (0.003, 0.02, 0.05, 0.12)
        free = timing(motions, min(lags, key=lambda lag: np.abs(predict({"lag": lag, "delay": 0}) - measured).mean()))
        if motors.falling_ratio != 1:
            free["falling_ratio"] = REFINEMENTS["falling_ratio"]._replace(start=motors.falling_ratio)
    else:
        del free["lag"]
    return robust_fit(predict, measured, free, seconds_of(motions))


def fit_torques(motions: Sequence[Motion], motors: Motors, lag_spread: float, layout: Layout) -> list[Torque]:
    thrusts = [motors.thrusts(each) for each in motions]
    slower = [replace(motors, lag=motors.lag + lag_spread).thrusts(each) for each in motions]
    torques = []
    for axis in range(len(AXES)):
        band = min(BANDS, key=lambda band: _unexplained(motions, thrusts, layout, axis, band))
        causes, measured = _in_band(motions, thrusts, layout, axis, band)
        fit = linear_fit(causes, measured, seconds_of(motions))
        weights, gain = np.array(list(fit.values.values())), fit.values["gain"]
        explained = np.var(gain * causes[0]) + 1e-12
        unexplained = (1 - fit.r_squared) * measured.var()
        unfiltered = [weights @ _causes(*pair, layout)[axis] for pair in zip(motions, thrusts, strict=True)]
        noise = min(_gyro_noise(motions, unfiltered, axis, band), unexplained)
        correction = np.sqrt(1 + (unexplained - noise) / explained)

        plain, if_slower = (_weights(*_in_band(motions, each, layout, axis, band))[0] for each in (thrusts, slower))
        sampling = fit.spread(itemgetter("gain")) / (abs(gain) + 1e-9)
        errors = sampling, if_slower / (plain + 1e-12) - 1, unexplained / explained
        r_squared = explained / (explained + unexplained + 1e-6)
        spread = MODEL_ERROR + float(np.linalg.norm(errors))
        determined = bool(gain > 0 and spread < MAX_SPREAD)
        torques.append(Torque(gain * correction, spread, determined, r_squared, band, unfiltered))
    return torques


def _causes(motion: Motion, thrusts: np.ndarray, layout: Layout) -> np.ndarray:
    """[axes, 3, rows]: the rotors' torque, the gyroscopic term, and in yaw the reaction to rotors that change speed."""
    (x, y), (p, q, r) = np.transpose(layout.rotors), motion.rates
    roll, pitch, yaw = np.array([y, -x, layout.spins]) @ thrusts
    return np.array([[roll, q * r, 0 * p], [pitch, r * p, 0 * p], [yaw, p * q, np.gradient(yaw) / motion.period]])


def _in_band(
    motions: Sequence[Motion], thrusts: Sequence[np.ndarray], layout: Layout, axis: int, band: Band
) -> tuple[np.ndarray, np.ndarray]:
    """An axis's causes, and its measured acceleration."""
    both = np.hstack([
        filtered(np.vstack([_causes(motion, its, layout)[axis], motion.angular_acceleration[axis]]), motion, band)
        for motion, its in zip(motions, thrusts, strict=True)
    ])  # fmt: skip
    return both[:-1], both[-1]


def _weights(causes: np.ndarray, measured: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(causes.T, measured, rcond=1e-8)[0]


def _projected(causes: np.ndarray, measured: np.ndarray) -> np.ndarray:
    return _weights(causes, measured) @ causes


def _unexplained(
    motions: Sequence[Motion], thrusts: Sequence[np.ndarray], layout: Layout, axis: int, band: Band
) -> float:
    causes, measured = _in_band(motions, thrusts, layout, axis, band)
    weights = _weights(causes, measured)
    return float((np.var(measured - weights @ causes) + 1e-9) / (np.var(weights[0] * causes[0]) + 1e-12))


def _gyro_noise(motions: Sequence[Motion], predicted: Sequence[np.ndarray], axis: int, band: Band) -> float:
    """The variance that the gyro's noise leaves in the band. Unlike a disturbance, it does not lower the fit.

    Differencing makes noise grow with frequency, so it is most of what is unexplained just above the band. It is
    measured there and not at the top of the spectrum, which the gyro's own filter empties.
    """
    above, variances = (band[1], NOISE_BAND * band[1]), []
    white = np.diff(np.random.default_rng(0).standard_normal(10_000))
    for motion, its in zip(motions, predicted, strict=True):
        left = filtered(motion.angular_acceleration[axis] - its, motion, above)
        share = filtered(white, motion, band).var() / filtered(white, motion, above).var()
        variances.append(share * (MEDIAN_TO_DEVIATION * np.median(np.abs(left))) ** 2)
    return float(np.average(variances, weights=[len(each.time) for each in motions]))
