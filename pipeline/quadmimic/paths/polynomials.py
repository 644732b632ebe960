"""Crazyswarm's trajectories: a row for each piece, with its duration and 8 coefficients an axis."""

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.tables import Table
from quadmimic.paths.route import FLOOR_MARGIN
from quadmimic.paths.spline import POWERS, TERMS, Spline
from quadmimic.paths.timed_path import UNDER_THE_FLOOR, TimedPath, lift_clear, unused_columns

POLYNOMIAL_COLUMNS = ("duration", *(f"{axis}^{power}" for axis in ("x", "y", "z", "yaw") for power in range(TERMS)))
CHECKS_A_PIECE = 32
GAP = 0.02  # m between one piece and the next, past which it is not rounding
SLIDE = 0.1  # m along the floor, past which a path is not a take-off or a landing


def read_polynomials(table: Table) -> TimedPath:
    if missing := [name for name in POLYNOMIAL_COLUMNS if name not in table]:
        raise QuadmimicError(f"{table.path} lacks these columns of a Crazyswarm file: {', '.join(missing)}.")
    if higher := [name for name in table.names if "^" in name and name not in POLYNOMIAL_COLUMNS]:
        raise QuadmimicError(f"{table.path} has a column {higher[0]}, and Crazyswarm's powers end at {TERMS - 1}.")
    durations, *flat = map(table.numbers, POLYNOMIAL_COLUMNS)
    if (durations <= 0).any():
        raise table.fault(np.argmax(durations <= 0), "duration must be above 0.")
    knots = np.append(0.0, np.cumsum(durations))
    coefficients = np.reshape(flat, (4, TERMS, -1)).T * (durations[:, None] ** POWERS)[..., None]
    spline = Spline(knots, coefficients)
    notes = unused_columns([name for name in table.names if name not in POLYNOMIAL_COLUMNS])
    jumps = np.linalg.norm((coefficients[1:, 0] - coefficients[:-1].sum(axis=1))[:, :3], axis=1)
    if jumps.max(initial=0) > GAP:
        notes.append(f"The path jumps by {jumps.max():.2f} m where line {table.lines[jumps.argmax() + 1]} begins.")
    points = spline(np.linspace(0, knots[-1], min(CHECKS_A_PIECE * len(durations), 100_000)), orders=1)[0]
    heights = points[:, 2]
    if heights.max() < -FLOOR_MARGIN:
        raise QuadmimicError(f"{table.path} {UNDER_THE_FLOOR}")
    low = heights < FLOOR_MARGIN
    slide = np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1)[low[1:] & low[:-1]].sum()
    if heights.min() < -FLOOR_MARGIN or low.all() or slide > SLIDE:
        coefficients[:, 0, 2] += lift_clear(heights.min(), notes)
    return TimedPath(spline, float(knots[-1]), notes)
