"""Checking that a log's targets are the places and headings that its drone flew to."""

from dataclasses import replace

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.records import Log, Say
from quadmimic.maths import ARRAYS, wrap_angle
from quadmimic.physics.rotations import frame, heading

DELAYS = (0.0, 0.25, 0.5, 1.0, 2.0)  # s by which a drone may trail its target
NEAR = 0.25  # m, or the share of the flight's extent, within which it must come for a fifth of the time
NEAR_HEADING = 0.35  # rad
# What the targets would have to be multiplied by, were this the fault.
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
    if usual > 0.1 and its_miss < min(0.3 * usual, 2 * near):
        raise NoTargets(f"its targets are {fault} in the column map")
    if miss(target, 0.2) > near:
        raise NoTargets(f"the drone stays {usual:,.3g} m from its targets, so they are not positions in its frame")

    yaw = np.unwrap(heading(ARRAYS, frame(tuple(log.quaternion))))
    if log.target_yaw is None:
        steady = np.median(np.abs(wrap_angle(ARRAYS, yaw[rows]))) < 0.1
        say(f"{log.name}: has no target yaw, so {'0' if steady else 'its own heading'} stands for it.")
        log = replace(log, target_yaw=(0 * yaw if steady else log.smoothed(yaw, 1.0))[None])
    else:
        _check_yaw(log.target_yaw[0, rows], [yaw[each] for each in later])
    return log if log.target_velocity is not None else replace(log, target_velocity=np.zeros_like(log.position))


def _check_yaw(target: np.ndarray, headings: list[np.ndarray]) -> None:
    miss = min(float(np.median(np.abs(wrap_angle(ARRAYS, target - each)))) for each in headings)
    if miss > NEAR_HEADING:
        raise NoTargets(
            f"its heading stays {miss:.2g} rad from its target yaw. "
            "Check target_yaw_unit, and that the column is an angle and not a rate"
        )
