"""A column of yaw, whose unit and wrapping a file seldom states."""

import math

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.physics.rotations import DEGREE

ROUNDING = 0.01  # rad
FASTEST_TURN = math.tau  # rad/s; no path is taken to turn faster
WRAP_STEP = 0.6  # rad; a jump that is this small the short way round, as from 170° to −170°, is a wrap


def yaw_factor(values: np.ndarray, gaps: np.ndarray, where: str, notes: list[str]) -> float:
    """The factor to radians for a column with no unit. It is 1 unless the values pass a full turn."""
    extreme, steps = np.abs(values).max(), np.abs(np.diff(values))
    if extreme <= math.tau + ROUNDING:
        return 1.0
    is_whole = abs(math.remainder(extreme, 1)) < 1e-3
    is_quarter_turns = not is_whole and abs(math.remainder(extreme, math.pi / 2)) < ROUNDING / 2
    too_fast_for_radians = (steps > math.tau + ROUNDING).any() or (steps > FASTEST_TURN * gaps).sum() > len(steps) / 10
    if is_quarter_turns or not (too_fast_for_radians or is_whole or abs(values[0]) > math.tau):
        unit, factor = "radians", 1.0
    elif too_fast_for_radians or (values == values.round()).all():
        unit, factor = "degrees", DEGREE
    else:
        raise QuadmimicError(f"{where} reaches {extreme:g}, in degrees or in radians. Name it yaw[deg] or yaw[rad].")
    notes.append(f"Yaw reaches {extreme:g} and has no unit, so it is read as {unit}.")
    return factor


def is_wrapped(yaw: np.ndarray, gaps: np.ndarray) -> bool:
    """Whether it stays within one turn and plainly wraps round. Otherwise a long turn is meant as written."""
    if np.abs(yaw).max() > math.pi + ROUNDING and not -ROUNDING <= yaw.min() <= yaw.max() <= math.tau + ROUNDING:
        return False
    steps, short = np.diff(yaw), np.diff(np.unwrap(yaw))
    jumps = np.abs(steps) > math.pi + ROUNDING
    ordinary = np.pad(np.where(jumps, 0.0, steps), 1)
    carries_on = [(short * each > 0) & (np.abs(short) <= 2 * np.abs(each)) for each in (ordinary[:-2], ordinary[2:])]
    straddles = (np.abs(short) < WRAP_STEP) & (yaw[1:] != 0) & (yaw[:-1] != 0)
    crosses = (np.abs(short) > ROUNDING) & (straddles | carries_on[0] | carries_on[1])
    return bool((jumps & (crosses | (np.abs(steps) > 2 * FASTEST_TURN * gaps))).any())
