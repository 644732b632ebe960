"""Stretches of flight as the means, over each period of the log, of what drives the drone and how it answers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from quadmimic.logs.layouts import lagged
from quadmimic.logs.records import Log
from quadmimic.logs.resampling import resample
from quadmimic.maths import ARRAYS, length
from quadmimic.physics.airframe import GRAVITY, substeps
from quadmimic.physics.rotations import frame, to_body
from quadmimic.physics.twin import DAMPING

MAX_RATE = 250  # Hz; a faster log is averaged down to it
PIECE_SECONDS, MAX_SECONDS = 40.0, 300.0  # of longer logs, the pieces with the most varied commands are fitted
WARM_UP = 0.2  # s, in which the rotors' speed still depends on commands from before the stretch
CHARGE_SECONDS = 1.0  # of smoothing, which separates the battery's charge from its sag under each command


class Motion(NamedTuple):
    """`drive` and `charge` start `WARM_UP` before the rest."""

    name: str  # of the log
    period: float  # s
    time: np.ndarray  # [rows], s in the log
    drive: np.ndarray  # [rotors, rows], rpm or throttle
    charge: np.ndarray  # [1, rows]: the battery's slow voltage over its mean in this stretch
    voltage: float | None  # that mean
    force: np.ndarray  # [3, rows], m/s², body: specific force, less the simulator's own damping
    velocity: np.ndarray | None  # [3, rows], m/s, body
    rates: np.ndarray  # [3, rows], rad/s, body
    angular_acceleration: np.ndarray  # [3, rows], likewise less damping
    unchecked_accelerometer: bool  # the log has no pose from which to find the accelerometer's bias

    @property
    def steps(self) -> int:
        return steps_in(self.period)


def motions_of(flights: Sequence[Sequence[Log]]) -> list[Motion]:
    """Every log has its share of `MAX_SECONDS`."""
    motions = []
    for stretches in flights:
        pieces = [piece for log in stretches for piece in _pieces(log)]
        chosen, seconds = [], 0.0
        for piece in sorted(pieces, key=lambda piece: -piece.motors.std(axis=1).mean()):
            if seconds < MAX_SECONDS / len(flights):
                chosen.append(piece)
                seconds += piece.time[-1] - piece.time[0]
        motions += [_motion(piece) for piece in sorted(chosen, key=lambda piece: piece.time[0])]
    return motions


def _pieces(log: Log) -> list[Log]:
    count = 1 + len(log.time) // log.rows_in(PIECE_SECONDS)
    edges = np.linspace(0, len(log.time), count + 1).astype(int)
    return [log.cut(slice(start, stop)) for start, stop in pairwise(edges)]


def _motion(log: Log) -> Motion:
    log = log.mapped(lambda values: values.astype(float))
    width = max(1, int(np.ceil(1 / (log.period * MAX_RATE) - 0.1)))
    period = width * log.period
    if width > 1:  # so that vibration does not alias
        force = None if log.specific_force is None else log.smoothed(log.specific_force, period)
        log = replace(log, specific_force=force, body_rates=log.smoothed(log.body_rates, period))
    log = resample(log, 1 / period)
    skipped = round(WARM_UP / period)

    def within(values: np.ndarray, share: float) -> np.ndarray:
        return values[..., skipped:-1] + share * np.diff(values[..., skipped:], axis=-1)

    def change(values: np.ndarray) -> np.ndarray:
        return np.diff(values[..., skipped:], axis=-1) / period

    # Forces act from the start of each physics step, so a period's mean is a little before its middle.
    mean = 0.5 - 0.5 / steps_in(period)
    rates, velocity = within(log.body_rates, mean), None
    force = None if log.specific_force is None else within(log.specific_force, 0.5)
    if log.velocity is not None and log.quaternion is not None:
        quaternion = within(log.quaternion, mean)
        axes = frame(tuple(quaternion / np.linalg.norm(quaternion, axis=0)))
        velocity = np.array(to_body(axes, tuple(within(log.velocity, mean))))
        by_pose = np.array(to_body(axes, tuple(change(log.velocity) + np.array([[0], [0], [GRAVITY]]))))
        if force is None:
            force = by_pose
        elif len(log.time) * period > 5:  # long enough for the pose to show the accelerometer's bias
            force[2] += np.clip((by_pose - force)[2].mean(), -0.1 * GRAVITY, 0.1 * GRAVITY)
        force = force + _damping(velocity)
    assert force is not None

    charge, voltage = np.ones((1, len(log.time) - 1)), None
    if log.battery is not None and log.drive.is_throttle:
        voltage = float(log.battery.mean())
        charge = lagged(log.battery[:, :-1] / voltage, period, CHARGE_SECONDS)
    return Motion(
        log.name, period, within(log.time, 0.5), log.motors[:, :-1], charge, voltage, force, velocity, rates,
        change(log.body_rates) + _damping(rates), velocity is None,
    )  # fmt: skip


def steps_in(period: float) -> int:
    """Physics steps in a period of the log."""
    return substeps(max(1, round(1 / period)))


def _damping(rate: np.ndarray) -> np.ndarray:
    """Both simulators damp every body; that much of the real drag is there already."""
    return rate * DAMPING * (1 + length(ARRAYS, tuple(rate)))
