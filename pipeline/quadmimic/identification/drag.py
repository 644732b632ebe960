"""Drag across the rotors, from the specific force along body x and y."""

from collections.abc import Sequence

import numpy as np

from quadmimic.identification.motion import Motion
from quadmimic.identification.regression import Fit, filtered, linear_fit, seconds_of

BAND = (0.0, 2.0)  # Hz
MIN_SPEED = 0.05  # m/s, root mean square, to see drag at


def moving(motions: Sequence[Motion], axes: slice) -> bool:
    speeds = [each.velocity[axes] for each in motions if each.velocity is not None]
    return bool(speeds) and np.hstack(speeds).std(axis=1).max() > MIN_SPEED


def fit_drag(motions: Sequence[Motion]) -> Fit | None:
    """Its gain is in 1/s."""
    if not moving(motions, slice(0, 2)):
        return None
    rows = []
    for motion in motions:
        if motion.velocity is not None:
            # Thrust leaks sideways while the body turns, if the attitude is logged a moment off.
            p, q, _ = motion.rates
            signals = filtered(np.array([-motion.velocity[:2], [q, -p], motion.force[:2]]), motion, BAND)
            rows.append(signals.swapaxes(1, 2).reshape(3, -1))
    *causes, force = np.hstack(rows)
    return linear_fit(np.array(causes), force, seconds_of(motions))
