"""Checking that a log's motors are where the airframe has them, by which way each one turns the drone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, signal

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.records import Log
from quadmimic.physics.layouts import LAYOUTS, Layout

BAND = (0.5, 6.0)  # Hz. Below it a closed loop's commands answer slow disturbances; above it is noise.
LAGS = (0.001, 0.02, 0.05, 0.1, 0.2)  # s, tried in turn
MAX_SECONDS = 120.0
CLEAR_FIT = 0.6  # R² from which another layout is believed
WORSE = 0.7  # provided that the given layout has under this share of its R²


class _Moments(NamedTuple):
    """Sums of products of the rotors' thrusts and the body's angular accelerations, in `BAND`."""

    thrusts: np.ndarray  # [rotors, rotors]
    cross: np.ndarray  # [3, rotors]
    accelerations: np.ndarray  # [3]

    def fit(self, arms: np.ndarray, axes: slice) -> float:
        """R² of the accelerations from the torques `arms @ thrusts` with one gain, negative where the gain is."""
        agreement = (arms * self.cross[axes]).sum()
        sizes = np.trace(arms @ self.thrusts @ arms.T) * self.accelerations[axes].sum()
        return float(agreement * abs(agreement) / (sizes + 1e-30))

    def tilt_fit(self, places: np.ndarray) -> float:
        return self.fit(np.array([places.imag, -places.real]), slice(0, 2))

    def places(self) -> np.ndarray:
        """Where the rotors seem to be, as x + iy in some unit."""
        roll, pitch, _ = self.cross @ np.linalg.pinv(self.thrusts, rcond=1e-3, hermitian=True)
        return -pitch + 1j * roll


def check_layout(stretches: Sequence[Log], layout: Layout, owner: str) -> None:
    """Refuse a log that another order or shape fits plainly better. `owner` says whose layout this is."""
    moments, places = _moments(stretches), layout.places
    if not moments:
        return
    fit, best = max(((each.tilt_fit(places), each) for each in moments), key=lambda pair: pair[0])
    turned = places * np.exp(1j * np.pi / len(places))  # from an X to a plus, or back
    rivals = []
    for shape in (places, turned):
        for each in moments:
            order = optimize.linear_sum_assignment(np.outer(each.places(), shape.conj()).real, maximize=True)[1]
            rivals.append((each.tilt_fit(shape[order]), shape is turned, np.argsort(order).tolist()))
    its_fit, is_turned, order = max(rivals)
    if its_fit > CLEAR_FIT and fit < WORSE * its_fit:
        evidence = f"the motors do not turn the drone as {owner} would (R² {max(fit, 0):.2f} in roll and pitch)."
        if is_turned:
            raise QuadmimicError(
                f"{evidence} They fit (R² {its_fit:.2f}) with the frame turned by {180 / len(places):g}°, as a plus "
                "is from an X. Give that frame with --airframe, such as quad_plus or quad_x, or cf2p for a Crazyflie."
            )
        remedy = "Give an --airframe whose rotors are in the log's order"
        rotors = np.argsort(order)
        fitted = Layout(tuple(layout.rotors[each] for each in rotors), tuple(layout.spins[each] for each in rotors))
        if named := [name for name, its in LAYOUTS.items() if its.order_in(fitted) == sorted(order)]:
            remedy += f", as those of {named[0]} are"
        if not stretches[0].origin.is_native:
            remedy += ", or list them so in the column map's `motors`"
        numbers = ", ".join(str(each + 1) for each in order)
        raise QuadmimicError(f"{evidence} They fit (R² {its_fit:.2f}) in the order {numbers}. {remedy}.")
    if fit > CLEAR_FIT and best.fit(np.array([layout.spins]), slice(2, 3)) < -CLEAR_FIT:
        raise QuadmimicError(
            f"the rotors spin the other way than {owner} would. Give an --airframe with the opposite `spins`."
        )


def _moments(stretches: Sequence[Log]) -> list[_Moments]:
    """For each of `LAGS`; none if the drone hardly turns, or the log is too slow to show it."""
    period = stretches[0].period
    if 0.4 / period < BAND[1]:
        return []
    band = signal.butter(2, BAND, "bandpass", fs=1 / period, output="sos")
    sums, left = np.zeros((len(LAGS), *2 * [len(stretches[0].motors) + 3])), stretches[0].rows_in(MAX_SECONDS)
    for log in sorted(stretches, key=lambda log: -len(log.time)):
        if left < 2:
            break
        log = log.cut(slice(left))
        left -= len(log.time)
        speeds, accelerations = log.motors[:, :-1] / np.median(log.motors), np.diff(log.body_rates) / np.diff(log.time)
        for index, lag in enumerate(LAGS):
            thrusts = lagged(speeds, period, lag) ** 2
            both = np.vstack([thrusts - thrusts.mean(axis=0), accelerations])
            both = signal.sosfilt(band, both - both.mean(axis=1, keepdims=True))
            sums[index] += both @ both.T
    if sums[0, -3:-1, -3:-1].trace() < 1e-3 * sum(len(log.time) for log in stretches) and left > 0:
        return []
    return [_Moments(each[:-3, :-3], each[-3:, :-3], each.diagonal()[-3:]) for each in sums]


def lagged(values: np.ndarray, dt: float, lag: float) -> np.ndarray:
    """[channels, rows] through a first-order lag, from rest at their first values."""
    kept = np.exp(-dt / max(lag, 1e-9))
    return signal.lfilter([1 - kept], [1, -kept], values, zi=kept * values[:, :1])[0]
