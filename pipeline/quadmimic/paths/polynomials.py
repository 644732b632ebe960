"""Crazyswarm's trajectories: a row for each piece, with its duration and 8 coefficients an axis."""

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.tables import Table
from quadmimic.paths.route import FLOOR_MARGIN, ORDERS, UNDER_THE_FLOOR, Route

TERMS = 8
POLYNOMIAL_COLUMNS = ("duration", *(f"{axis}^{power}" for axis in ("x", "y", "z", "yaw") for power in range(TERMS)))
CHECKS_A_PIECE = 32
GAP = 0.02  # m between one piece and the next, past which it is not rounding
SLIDE = 0.1  # m along the floor, past which a path is not a take-off or a landing


def read_polynomials(table: Table) -> Route:
    if missing := [name for name in POLYNOMIAL_COLUMNS if name not in table]:
        raise QuadmimicError(f"{table.path} lacks these columns of a Crazyswarm file: {', '.join(missing)}.")
    if higher := [name for name in table.names if "^" in name and name not in POLYNOMIAL_COLUMNS]:
        raise QuadmimicError(f"{table.path} has a column {higher[0]}, and Crazyswarm's powers end at {TERMS - 1}.")
    durations, *flat = map(table.numbers, POLYNOMIAL_COLUMNS)
    if (durations <= 0).any():
        raise table.fault(np.argmax(durations <= 0), "duration must be above 0.")
    coefficients = np.reshape(flat, (4, TERMS, -1)).transpose(1, 2, 0)  # [power, piece, axis]
    starts = np.cumsum(durations) - durations

    def motion(times: np.ndarray) -> np.ndarray:
        piece = np.maximum(np.searchsorted(starts, times, side="right") - 1, 0)
        within, terms = (times - starts[piece])[:, None], coefficients[:, piece]
        polynomial = np.polynomial.polynomial
        return np.array([polynomial.polyval(within, polynomial.polyder(terms, n), tensor=False) for n in range(ORDERS)])

    route = Route(motion, float(durations.sum()), [])
    route.note_unused([name for name in table.names if name not in POLYNOMIAL_COLUMNS])
    jumps = np.linalg.norm((motion(starts[1:])[0] - motion(starts[1:] - 1e-9)[0])[:, :3], axis=1)
    if jumps.max(initial=0) > GAP:
        route.notes.append(
            f"The path jumps by {jumps.max():.2f} m where line {table.lines[jumps.argmax() + 1]} begins."
        )
    points = motion(np.linspace(0, route.seconds, min(CHECKS_A_PIECE * len(durations), 100_000)))[0]
    heights = points[:, 2]
    if heights.max() < -FLOOR_MARGIN:
        raise QuadmimicError(f"{table.path} {UNDER_THE_FLOOR}")
    low = heights < FLOOR_MARGIN
    slide = np.linalg.norm(np.diff(points[:, :2], axis=0), axis=1)[low[1:] & low[:-1]].sum()
    if heights.min() < -FLOOR_MARGIN or low.all() or slide > SLIDE:
        route.lift_clear(heights.min())
    return route
