"""A trajectory from its timed samples: smooth where they are, and straight at a jump or a gap."""

import math
from itertools import pairwise

import numpy as np

from quadmimic.paths.spline import ORDERS, Spline, minimum_jerk
from quadmimic.paths.timed_path import Curve

DEGREE = 5  # so that the jerk is continuous
SAMPLE_GAP, LONGEST_GAP = 0.55, 1.05  # s between samples of any curve, and of one that bends gently
GENTLE_BEND = 0.8  # the change of velocity over the speed, which is a turn of 47°
KINK = 5.0  # a bend this many times its neighbours' is a corner or a jump
HARD_CORNER = 0.5  # m/s; a sudden change of velocity that a controller would feel
SHARP_SHARE = 0.3  # of the points; samples of a curve bend sharply at fewer than this
ROUNDING = 0.005  # m or rad; a bend smaller than this may be the file's last digit
KNOT_GAP = 0.1  # s; derivatives come from a fit this coarse, so that rounded digits do not swamp them
DENSE_GAP = 0.25  # s; columns sampled this closely can each be followed alone


def are_samples(knots: np.ndarray, positions: np.ndarray) -> bool:
    """Whether timed points trace a trajectory, rather than mark the corners of a route.

    Close points along straight legs are still a route, as no drone can turn at their corners without slowing.
    A path with a jump is not, as the jump is there to test a controller.
    """
    if len(knots) < DEGREE:
        return False
    gaps = np.diff(knots)
    slopes = np.diff(positions, axis=0) / gaps[:, None]
    corners, speeds = _corners(gaps, slopes), np.pad(np.linalg.norm(slopes, axis=1), 1, "reflect")
    bends = np.linalg.norm(np.diff(slopes, axis=0), axis=1)
    jumps = (speeds[1:-1] > KINK * np.maximum(speeds[:-2], speeds[2:]) + HARD_CORNER) & (gaps <= DENSE_GAP)
    hard = bends > np.maximum(HARD_CORNER, KINK * _usual(bends))
    sharp = bends > np.maximum(HARD_CORNER, GENTLE_BEND * np.maximum(speeds[1:-2], speeds[2:-1]))
    if sharp.mean() > SHARP_SHARE and np.median(gaps) > DENSE_GAP:
        return False
    return bool(corners.mean() <= 0.5 and (jumps.any() or not (corners & hard).any()))


def through(knots: np.ndarray, values: np.ndarray) -> Curve:
    """`values` are [knots, channels]. A straight leg has no acceleration or jerk to give."""
    if len(knots) == 1:
        knots, values = np.append(knots, knots + 1), np.repeat(values, 2, axis=0)
    slopes = np.diff(values, axis=0) / np.diff(knots)[:, None]
    ends = [0, *(np.flatnonzero(_corners(np.diff(knots), slopes)) + 1), len(knots) - 1]
    splines = [
        (knots[first], knots[last], _spline(knots[first : last + 1], values[first : last + 1]))
        for first, last in pairwise(ends)
        if last - first >= DEGREE - 1 and np.ptp(slopes[first:last], axis=0).any()
    ]

    def curve(times: np.ndarray) -> np.ndarray:
        leg = np.clip(np.searchsorted(knots, times, side="right") - 1, 0, len(slopes) - 1)
        result = np.zeros((ORDERS, len(times), values.shape[1]))
        result[0], result[1] = values[leg] + slopes[leg] * (times - knots[leg])[:, None], slopes[leg]
        for begin, end, spline in splines:
            inside = slice(np.searchsorted(times, begin), np.searchsorted(times, end, side="right"))
            result[:, inside] = spline(times[inside])
        return result

    return curve


def with_given_derivatives(knots: np.ndarray, given: list[np.ndarray]) -> Curve:
    """`given` holds the values, then as many of their derivatives as are known, each [knots, channels]."""
    if len(given) > 1 and np.median(np.diff(knots)) > DENSE_GAP:
        states, free = np.zeros((len(knots), ORDERS, given[0].shape[1])), np.ones((len(knots), ORDERS), bool)
        states[:, : len(given)], free[:, : len(given)] = np.stack(given, axis=1), False
        return Spline.hermite(knots, minimum_jerk(knots, states, free))
    *lower, highest = (through(knots, values) for values in given)
    return lambda times: np.array([*(each(times)[0] for each in lower), *highest(times)][:ORDERS])


def _corners(gaps: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """For each point but the first and the last, whether the path is not smooth through it."""
    if len(gaps) < 2:
        return np.zeros(0, bool)
    shorter, longer = np.minimum(gaps[1:], gaps[:-1]), np.maximum(gaps[1:], gaps[:-1])
    bend, speeds = np.linalg.norm(np.diff(slopes, axis=0), axis=1), np.linalg.norm(slopes, axis=1)
    gentle = bend <= GENTLE_BEND * np.minimum(speeds[1:], speeds[:-1])
    kinked = (bend > KINK * _usual(bend)) & (bend * shorter > ROUNDING)
    longest = np.where(gentle, LONGEST_GAP, SAMPLE_GAP)
    return kinked | (longer > KINK * shorter) | (longer > longest)


def _usual(bends: np.ndarray) -> np.ndarray:
    """The median of the seven around each."""
    return np.median(np.lib.stride_tricks.sliding_window_view(np.pad(bends, 3, "reflect"), 7), axis=1)


def _spline(knots: np.ndarray, values: np.ndarray) -> Curve:
    """Through every sample, with the derivatives of a quintic spline through a smoothed few of them."""
    stride = max(1, round(KNOT_GAP / np.median(np.diff(knots))))
    chosen = np.linspace(0, len(knots) - 1, max(2, (len(knots) - 1) // stride + 1)).round().astype(int)
    states = _local_fits(knots, values, chosen, min(len(knots), max(DEGREE + 1, 4 * stride + 1)))
    free = np.zeros((len(chosen), ORDERS), bool)
    free[1:-1, 1:] = True
    smooth = Spline.hermite(knots[chosen], minimum_jerk(knots[chosen], states, free))
    residuals = (values - smooth(knots, orders=1)[0]).T

    def curve(times: np.ndarray) -> np.ndarray:
        motion = smooth(times)
        motion[0] += np.transpose([np.interp(times, knots, each) for each in residuals])
        return motion

    return curve


def _local_fits(knots: np.ndarray, values: np.ndarray, chosen: np.ndarray, width: int) -> np.ndarray:
    """[chosen, ORDERS, channels]: of a polynomial fitted to the `width` samples around each (Savitzky and Golay)."""
    window = np.clip(chosen - width // 2, 0, len(knots) - width)[:, None] + np.arange(width)
    offsets = knots[window] - knots[chosen, None]
    span = np.ptp(offsets, axis=1, keepdims=True)
    design = np.polynomial.polynomial.polyvander(offsets / span, min(DEGREE, width - 1))
    fits = np.linalg.solve(design.mT @ design, design.mT @ (values[window] - values[chosen, None]))[:, :ORDERS]
    fits[:, 0] += values[chosen]
    return fits * ([math.factorial(order) for order in range(ORDERS)] / span ** np.arange(ORDERS))[..., None]
