"""Checking that a log's targets are the places and headings that its drone flew to."""

from dataclasses import replace

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.records import Log, Say, runs
from quadmimic.maths import ARRAYS, wrap_angle
from quadmimic.physics.rotations import frame, heading

DELAYS = (0.0, 0.25, 0.5, 1.0, 2.0)  # s by which a drone may trail its target
NEAR = 0.25  # m, or the share of the flight's extent, within which it must come for a fifth of the time
NEAR_HEADING, STEADY_HEADING = 0.35, 0.1  # rad
AWAY_SECONDS = 1.5  # no controller takes longer to return from far off its target yaw
# Each likely mistake, and the factors on the targets' x, y and z that would undo it.
FAULTS = {
    "in mm. Set target_length_unit": (1e-3, 1e-3, 1e-3),
    "in cm. Set target_length_unit": (1e-2, 1e-2, 1e-2),
    "in a larger unit than the position. Set target_length_unit": (100, 100, 100),
    "with z down. Set target_z_axis": (1, -1, -1),
    "with only z turned over. Correct the file, or name other columns": (1, 1, -1),
}


class NoTargets(QuadmimicError):
    """The log is sound, but cannot teach a controller."""


def with_checked_targets(log: Log, flying: np.ndarray, say: Say) -> Log:
    """With a target for position, yaw and velocity."""
    if log.drive.measured:
        raise NoTargets("its rotor speeds are measured, and are not a controller's commands")
    if log.target_position is None or not np.nan_to_num(log.target_position[:, flying]).any():
        raise NoTargets("it has no targets")
    assert log.position is not None and log.velocity is not None and log.quaternion is not None
    rows = np.flatnonzero(flying & np.isfinite(log.target_position[0]))[:: log.rows_in(0.1)]
    later = [np.minimum(rows + round(delay / log.period), len(flying) - 1) for delay in DELAYS]
    target, places = log.target_position[:, rows], [log.position[:, each] for each in later]

    def miss(targets: np.ndarray, share: float) -> float:
        return min(float(np.quantile(np.linalg.norm(targets - place, axis=0), share)) for place in places)

    usual = miss(target, 0.5)
    its_miss, fault = min((miss(target * np.array(factors)[:, None], 0.5), fault) for fault, factors in FAULTS.items())
    velocity = log.velocity[:, rows]
    along = (target * velocity).sum(axis=0) / (np.linalg.norm(target, axis=0) * np.linalg.norm(velocity, axis=0) + 1e-9)
    if usual > 0.1 and np.median(along) > 0.95 and miss(target, 0.2) > 0.1:
        raise NoTargets("its targets are velocity commands, not positions")
    near = NEAR * max(1.0, float(np.linalg.norm(places[0].std(axis=1))))
    if not log.origin.is_native and usual > 0.1 and its_miss < min(0.3 * usual, 2 * near):
        raise NoTargets(f"its targets are {fault} in the column map")
    if miss(target, 0.2) > near:
        raise NoTargets(f"the drone stays {usual:,.3g} m from its targets, so they are not positions in its frame")

    yaw = np.unwrap(heading(ARRAYS, frame(tuple(log.quaternion))))
    wanted = np.zeros_like(yaw) if log.target_yaw is None else log.target_yaw[0]
    stale = _stale_yaw(log, wanted, yaw, flying)
    if log.target_yaw is None:
        if np.median(np.abs(wrap_angle(ARRAYS, yaw[rows]))) > STEADY_HEADING:
            stale[:] = True
        say(f"{log.name}: has no target yaw, so {'its own heading' if stale.any() else '0'} stands for it.")
    elif stale.any():
        say(
            f"{log.name}: its target yaw stays at one value while the drone turns, as when a Crazyflie flies under "
            "another controller than the PID. Its own heading stands for it there."
        )
    wanted = np.where(stale, log.smoothed(yaw, 1.0), wanted)
    _check_yaw(log, wanted[rows], [yaw[each] for each in later])
    log = replace(log, target_yaw=wanted[None])
    return log if log.target_velocity is not None else replace(log, target_velocity=np.zeros_like(log.position))


def _stale_yaw(log: Log, target: np.ndarray, yaw: np.ndarray, flying: np.ndarray) -> np.ndarray:
    """The rows in which the target was not written: it keeps one value, and the drone turns away for good."""
    away = flying & (np.abs(wrap_angle(ARRAYS, target - yaw)) > NEAR_HEADING)
    unchanged = np.diff(target, prepend=target[0]) == 0
    stale, least = np.zeros_like(flying), log.rows_in(AWAY_SECONDS)
    for rows in runs(unchanged, least):
        # A drone that is still turning towards a new target has not yet been at it.
        arrived = np.logical_or.accumulate((flying & ~away)[rows]) | unchanged.all()
        stale[rows] = bool(runs(away[rows] & arrived, least))
    return stale


def _check_yaw(log: Log, target: np.ndarray, headings: list[np.ndarray]) -> None:
    miss = min(float(np.median(np.abs(wrap_angle(ARRAYS, target - each)))) for each in headings)
    if miss > NEAR_HEADING:
        remedy = ". Check target_yaw_unit, and that the column is an angle and not a rate"
        raise NoTargets(f"its heading stays {miss:.2g} rad from its target yaw{'' if log.origin.is_native else remedy}")
