"""Robust least squares on filtered signals, with a jackknife for the uncertainty."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import optimize, signal, special

from quadmimic.identification.motion import Motion

Band = tuple[float, float]  # Hz; from 0, only the mean is taken out
Values = Mapping[str, float]
BLOCK_SECONDS, BLOCKS = 2.0, (8, 24)  # the jackknife leaves out one block at a time
CONFIDENCE = 0.98
CAUCHY_WIDTH = 2.0  # in residuals of the usual size


class Free(NamedTuple):
    """A parameter. It stays near `start` where the data say nothing."""

    start: float
    low: float
    high: float
    size: float  # its scale: the least change that matters


class Fit(NamedTuple):
    values: dict[str, float]
    replicates: list[dict[str, float]]  # the values without each block of the data
    r_squared: float

    def spread(self, quantity: Callable[[Values], float]) -> float:
        """Half the width of the quantity's confidence interval."""
        count = len(self.replicates)
        deviation = np.std([quantity(each) for each in self.replicates]) * np.sqrt(count - 1)
        return float(special.stdtrit(count - 1, 0.5 + CONFIDENCE / 2) * deviation)


def filtered(values: np.ndarray, motion: Motion, band: Band) -> np.ndarray:
    """Within the band, and thinned to the rate that it needs."""
    step = max(1, int(0.2 / (band[1] * motion.period)))
    return signal.sosfilt(sections_for(band, motion.period), values - values.mean(axis=-1, keepdims=True))[..., ::step]


@lru_cache
def sections_for(band: Band, period: float) -> np.ndarray:
    high = min(band[1], (0.4 if band[0] else 0.15) / period)  # a slow log's commands alias, most of all near its rate
    edges, kind = ((min(band[0], high / 4), high), "bandpass") if band[0] else (high, "lowpass")
    return signal.butter(2, edges, kind, fs=1 / period, output="sos")


def seconds_of(motions: Sequence[Motion]) -> float:
    return sum(len(each.time) * each.period for each in motions)


def trimmed_mean(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 5 : len(values) - len(values) // 5].mean())


def r_squared(predicted: np.ndarray, measured: np.ndarray) -> float:
    """0 for a signal that does not move."""
    return float(1 - (np.mean((measured - predicted) ** 2) + 1e-9) / (measured.var() + 1e-9))


def robust_fit(
    predict: Callable[[Values], np.ndarray], measured: np.ndarray, free: Mapping[str, Free], seconds: float
) -> Fit:
    """`measured` is `[..., rows]`.

    The first fit has a soft L1 loss, which has one minimum. The next are weighted for a Cauchy loss, under which a
    wrong command, whose error grows with the gain, no longer pulls at all.
    """
    start, low, high, size = np.array(list(free.values())).T
    floor = 0.02 * measured.std() + 1e-6

    def named(steps: np.ndarray) -> dict[str, float]:
        return dict(zip(free, (start + (steps - 1) * size).tolist(), strict=True))

    def errors(steps: np.ndarray) -> np.ndarray:
        return (predict(named(steps)) - measured).T.ravel()  # in order of time

    steps, bounds = np.ones(len(free)), (1 + (low - start) / size, 1 + (high - start) / size)
    left = errors(steps)
    for loss in ("soft_l1", "linear", "linear"):
        scale = max(float(np.quantile(np.abs(left), 0.8)), floor)
        weights = 1 / (scale if loss == "soft_l1" else scale * np.hypot(1, left / (CAUCHY_WIDTH * scale)))
        result = optimize.least_squares(
            lambda steps, weights=weights: np.append(weights * errors(steps), 0.1 * (steps - 1)),
            steps, bounds=bounds, loss=loss, ftol=1e-3, xtol=1e-3, diff_step=1e-4, max_nfev=20,
        )  # fmt: skip
        steps, left = result.x, result.fun[: -len(free)] / weights

    jacobian, residuals = result.jac, result.fun
    count, curvature = int(np.clip(seconds / BLOCK_SECONDS, *BLOCKS)), jacobian.T @ jacobian
    replicates = []
    for rows in np.array_split(np.arange(len(left)), count):
        part = jacobian[rows]
        replicates.append(named(steps + np.linalg.pinv(curvature - part.T @ part) @ (part.T @ residuals[rows])))
    flat = measured.T.ravel()
    limit = max(6 * scale, float(np.quantile(np.abs(left), 0.97)))  # a few outliers do not decide R² either
    sound = np.abs(left) <= limit
    return Fit(named(steps), replicates, r_squared((flat + left)[sound], flat[sound]))


def linear_fit(causes: np.ndarray, measured: np.ndarray, seconds: float) -> Fit:
    """`measured` as a weighted sum of `[causes, rows]`. The first weight is called `gain`."""
    names = ["gain", *(f"other {number}" for number in range(1, len(causes)))]
    start = np.linalg.lstsq(causes.T, measured, rcond=1e-8)[0]
    sizes = (measured.std() + 1e-9) / (causes.std(axis=1) + 1e-9)
    free = {name: Free(first, -np.inf, np.inf, size) for name, first, size in zip(names, start, sizes, strict=True)}
    return robust_fit(lambda values: np.array(list(values.values())) @ causes, measured, free, seconds)
