"""Measured against predicted, so that a user can judge the fit."""

import numpy as np
from matplotlib.axes import Axes
from scipy import signal

from quadmimic.base import figures
from quadmimic.identification.estimates import Estimates
from quadmimic.identification.motion import Motion
from quadmimic.identification.regression import Band, sections_for
from quadmimic.identification.thrust import BAND
from quadmimic.identification.torque import AXES

SHOWN_SECONDS = {"force": 20.0, "torque": 6.0}
MAX_POINTS = 4000
MEASURED, PREDICTED = {"color": "#888888", "lw": 1.4}, {"color": "#d55e00", "lw": 1.0}


def draw(found: Estimates, format: str) -> bytes:
    """A row for the thrust and for each torque: the liveliest seconds, and every sample beside them."""
    motions = found.motions
    forces = [_smooth(np.array([each.force[2], found.thrust.predict(each)]), each, BAND) for each in motions]
    rows = [("force along body z (m/s²)", "force", bool(found.thrust.fit), forces)]
    for axis, torque in enumerate(found.torques or ()):
        pairs = [
            _smooth(np.array([motion.angular_acceleration[axis], predicted]), motion, torque.band)
            for motion, predicted in zip(motions, torque.predicted, strict=True)
        ]
        label = "{} acceleration, {:g} to {:g} Hz (rad/s²)".format(AXES[axis], *torque.band)
        rows.append((label, "torque", torque.is_determined, pairs))

    with figures.figure(12, 0.4 + 2.5 * len(rows)) as drawn:
        grid = drawn.subplots(len(rows), 2, width_ratios=(4, 1), squeeze=False)
        for (label, kind, determined, pairs), (over_time, against) in zip(rows, grid, strict=True):
            liveliest = max(range(len(motions)), key=lambda index: np.ptp(np.quantile(pairs[index][0], [0.05, 0.95])))
            _over_time(over_time, motions[liveliest], pairs[liveliest], SHOWN_SECONDS[kind])
            over_time.set_title(label + ("" if determined else ": not determined"), loc="left")
            _against(against, np.hstack(pairs))
        drawn.legend(grid[0, 0].lines, ["measured", "predicted from the motors"], loc="outside upper center", ncols=2)
        return figures.saved(drawn, format)


def _smooth(pair: np.ndarray, motion: Motion, band: Band) -> np.ndarray:
    """Forwards and backwards from rest, so that nothing is shifted and the ends do not ring."""
    sections, means = sections_for(band, motion.period), pair.mean(axis=1, keepdims=True)
    smooth = signal.sosfilt(sections, signal.sosfilt(sections, pair - means)[:, ::-1])[:, ::-1]
    return smooth if band[0] else smooth + means


def _over_time(axes: Axes, motion: Motion, pair: np.ndarray, seconds: float) -> None:
    width = min(len(motion.time), round(seconds / motion.period))
    motion_so_far = np.append(0, np.cumsum(np.abs(pair[0] - pair[0].mean())))
    start = int(np.argmax(motion_so_far[width:] - motion_so_far[:-width]))
    for values, style in zip(pair, (MEASURED, PREDICTED), strict=True):
        axes.plot(motion.time[start : start + width], values[start : start + width], **style)  # type: ignore[arg-type]
    axes.set_xlabel(f"time in {motion.name} (s)")


def _against(axes: Axes, pair: np.ndarray) -> None:
    measured, predicted = pair[:, :: 1 + pair.shape[1] // MAX_POINTS]
    axes.plot(predicted, measured, ".", ms=2, alpha=0.3, color="#0072b2", rasterized=True)
    axes.axline((measured.mean(),) * 2, slope=1, color="#000000", lw=0.7)
    axes.set(xlabel="predicted", ylabel="measured")
