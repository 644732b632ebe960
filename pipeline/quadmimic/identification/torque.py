"""Torque per inertia on each axis, from the angular acceleration.

A controller answers every disturbance, so a log's commands also echo the motion. That makes a plain fit too low, by
up to the share of the motion that it leaves unexplained. So each axis is fitted in the band where that share is least,
and the result is the middle of the range that remains.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from quadmimic.identification.motion import Motion
from quadmimic.identification.motors import Motors
from quadmimic.identification.regression import Band, Fit, Values, filtered, linear_fit, robust_fit, seconds_of
from quadmimic.identification.thrust import REFINEMENTS, timing, with_values
from quadmimic.logs.records import Layout

AXES = ("roll", "pitch", "yaw")
BANDS = ((0.2, 1.5), (0.5, 4.0), (1.0, 8.0), (2.0, 12.0))  # Hz
LEAST_FIT = 0.15  # R², under which the logs say nothing of a gain
MAX_SPREAD = 0.4  # of a gain that is determined
MAX_ECHO = (1.45, 1.45, 1.2)  # likewise; yaw is weak and damped by the air, so its echo misleads more
MODEL_ERROR = 0.015  # of a gain, however well it fits
MEDIAN_TO_DEVIATION = 1.4826  # for the sizes of normal values


class Torque(NamedTuple):
    """About one axis."""

    gain: float  # rad/s² from a rotor's thrust at the usual command: on an arm of 1 m, or with a spin of 1
    spread: float  # as a share of that
    is_determined: bool
    allowed: tuple[float, float]  # the gains that the logs do not rule out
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
        echo = np.sqrt(1 + max(0.0, unexplained - _gyro_noise(motions, unfiltered, axis, band)) / explained)

        plain, if_slower = (_weights(*_in_band(motions, each, layout, axis, band))[0] for each in (thrusts, slower))
        errors = fit.spread(lambda each: each["gain"]) / (abs(gain) + 1e-9), if_slower / (plain + 1e-12) - 1, echo - 1
        fits = explained / (explained + unexplained + 1e-6)
        shown = gain > 0 and fits > LEAST_FIT and errors[0] < 1
        determined = bool(shown and echo < MAX_ECHO[axis] and errors[0] < MAX_SPREAD)
        allowed = (gain / (1 + errors[0]), 2 * gain * echo**2) if shown else (0.0, np.inf)
        spread = MODEL_ERROR + float(np.linalg.norm(errors))
        torques.append(Torque(gain * echo, spread, determined, allowed, fits, band, unfiltered))
    return torques


def _causes(motion: Motion, thrusts: np.ndarray, layout: Layout) -> np.ndarray:
    """[axes, 3, rows]: the rotors' torque, the gyroscopic term, and in yaw the kick of rotors that change speed."""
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
    """The variance that a gyro's white noise leaves in the band. It hides the gain, but does not lower it."""
    variances = []
    for motion, its in zip(motions, predicted, strict=True):
        # Second differences of the noise have six times its variance, and keep little of anything slower.
        jitter = np.diff(motion.angular_acceleration[axis] - its)
        white = np.diff(np.random.default_rng(0).standard_normal(4000))
        variances.append(
            (MEDIAN_TO_DEVIATION * np.median(np.abs(jitter))) ** 2 / 6 * filtered(white, motion, band).var()
        )
    return float(np.average(variances, weights=[len(each.time) for each in motions]))
