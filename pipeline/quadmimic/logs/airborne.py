"""Telling flight from the ground and from crashes.

The ground holds a drone up whatever its motors do, so it shows as a force that they cannot have given. That needs no
height, which many logs lack and a barometer gets wrong by metres.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from quadmimic.logs.records import Log, lasting, runs
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import up_axis

SMOOTHING = 0.25  # s
CLEARANCE = 0.08  # m above where the drone rested
LEAST_HOVER = 0.08  # throttle; motors that stay under it only idle
IDLE = 0.4  # of the hovering command
LONGEST_FALL = 1.5  # s with idle motors
LONGEST_TAKEOFF = 5.0  # s
FAST = 1.5  # m/s; at higher speeds the air can hold a drone up, as the ground does
IMPACT = 2.5  # g sideways, or beyond what the motors give
IMPACT_MARGIN = 0.3  # s
AFTER_CRASH_SECONDS = 20.0  # if a flight ends this soon after an impact, all that follows the impact is dropped


class Phases(NamedTuple):
    flying: np.ndarray  # [rows]
    crashed: np.ndarray


def phases(log: Log, whole: np.ndarray) -> Phases:
    lift = log.smoothed(_lift(log, whole), SMOOTHING)
    command = np.median(log.motors, axis=0)  # the median, so that one dead tachometer does not move it
    hover = _hover(log, log.smoothed(command, SMOOTHING), whole & (np.abs(lift - 1) < 0.15))
    if hover <= LEAST_HOVER:
        return Phases(np.zeros_like(whole), np.zeros_like(whole))
    command = command / hover
    reach = log.rows_in(SMOOTHING)
    recent = log.smoothed(command, 0.15)
    recent = ndimage.maximum_filter1d(recent, 2 * reach + 1, origin=reach // 2, mode="nearest")  # for the motors' lag

    # Thrust falls at least 0.7 times as fast as the command, so more lift than that comes from the ground.
    supported = (lift > 1.15 - 0.7 * (1 - recent)) & (recent < 1)
    if log.velocity is not None:
        supported &= np.abs(log.smoothed(log.velocity, SMOOTHING)).max(axis=0) < FAST
    grounded = lasting(supported | (lift < -0.5), reach) | lasting(command < IDLE, log.rows_in(LONGEST_FALL))
    for rows in runs(command < IDLE):
        if rows.start == 0 or rows.stop == len(command) or grounded[rows].any():
            grounded[rows] = True
    if log.position is not None and not grounded.any() and log.position[2].min() > -CLEARANCE:
        grounded = log.position[2] < CLEARANCE  # a simulator's motors never stop, and its ground is at zero
    else:
        grounded = _with_takeoffs_and_landings(log, grounded, command)

    crashed = _impacts(log, recent) & whole
    crashed = ndimage.maximum_filter1d(crashed, 2 * log.rows_in(IMPACT_MARGIN) + 1)
    for rows in runs(~grounded):
        last = slice(max(rows.start, rows.stop - log.rows_in(AFTER_CRASH_SECONDS)), rows.stop)
        if (hits := runs(crashed[last])) and last.start + hits[0].start > (rows.start + rows.stop) / 2:
            crashed[last.start + hits[0].start : rows.stop] = True
    crashed |= lasting(lift < -0.5, reach)  # upside down on the ground
    return Phases(~grounded & ~crashed, crashed)


def _lift(log: Log, whole: np.ndarray) -> np.ndarray:
    """The specific force along body z, in g."""
    if log.specific_force is not None:
        return log.specific_force[2] / GRAVITY
    assert log.velocity is not None and log.quaternion is not None
    lift = np.zeros(len(log.time))
    for axis, up, gravity in zip(log.velocity, up_axis(tuple(log.quaternion)), (0, 0, GRAVITY), strict=True):
        lift += up * (_acceleration(log, axis, whole) + gravity) / GRAVITY
    return lift


def _acceleration(log: Log, velocity: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(ndimage.minimum_filter1d(whole, 3), np.gradient(velocity, log.time), 0.0)


def _hover(log: Log, command: np.ndarray, at_one_g: np.ndarray) -> float:
    """The command that carries the weight. On the ground every lower one seems to, but there the drone is still."""
    second = log.rows_in(1.0)
    if at_one_g.sum() < second:
        return 0.0
    top = np.partition(command[at_one_g], -second)[-second]
    moving = np.abs(log.smoothed(log.body_rates, SMOOTHING)).max(axis=0) > 0.15
    flown = at_one_g & moving & (command > IDLE * top)
    return float(np.median(command[flown if flown.sum() > 2 * second else at_one_g & (command >= 0.8 * top)]))


def _with_takeoffs_and_landings(log: Log, grounded: np.ndarray, command: np.ndarray) -> np.ndarray:
    """Each rest lasts, either way, until the motors reach hover and the drone is clear of where it stood."""
    grounded, limit = grounded.copy(), log.rows_in(LONGEST_TAKEOFF)
    for rest in runs(grounded):
        for edge, step in ((rest.stop - 1, 1), (rest.start, -1)):
            rows = np.arange(edge, np.clip(edge + step * limit, -1, len(command)), step)
            clear = np.logical_or.accumulate(command[rows] > 0.95)
            if log.position is None:
                clear = np.cumsum(clear) > log.rows_in(0.5)
            else:
                ground = np.median(log.position[2, rest][::-step][: log.rows_in(0.5)])
                risen = log.position[2, rows] > ground + CLEARANCE
                clear &= risen if risen.any() or len(rows) < limit else np.cumsum(clear) > log.rows_in(1.0)
            grounded[rows[~np.logical_or.accumulate(clear)]] = True
    return grounded


def _impacts(log: Log, command: np.ndarray) -> np.ndarray:
    """The rows with a force that no rotor gives."""
    if log.specific_force is not None:
        x, y, z = log.smoothed(log.specific_force, 0.03) / GRAVITY
        return (np.hypot(x, y) > IMPACT) | (z > 1.5 * command**2 + IMPACT) | (z < -IMPACT)
    assert log.velocity is not None
    reach = log.rows_in(0.05)
    change = np.zeros(len(command))
    for axis in log.velocity:
        axis = log.smoothed(axis, 0.1)
        change[reach:-reach] += (axis[2 * reach :] - axis[: -2 * reach]) ** 2
    change[reach:-reach] = np.sqrt(change[reach:-reach]) / (log.time[2 * reach :] - log.time[: -2 * reach])
    return change / GRAVITY > 1.5 * command**2 + IMPACT
