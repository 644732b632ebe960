"""Motion between timed points: smooth where they sample a curve, and straight where they are corners."""

from itertools import pairwise

import numpy as np

from quadmimic.paths.route import ORDERS, Motion

DEGREE = 5  # so that the jerk is continuous
SAMPLE_GAP, LONGEST_GAP = 0.55, 1.05  # s; points this near are samples, and up to this they are if they bend gently
GENTLE_BEND = 0.8  # the change of velocity over the speed, which is a turn of 47°
KINK = 5.0  # a bend this many times its neighbours' is a corner or a jump
ROUNDING = 0.005  # m or rad; a bend smaller than this may be the file's last digit
KNOT_GAP = 0.1  # s; derivatives come from a fit this coarse, or rounding would swamp them
DENSE_GAP = 0.25  # s; columns sampled this closely can each be followed alone


def through(knots: np.ndarray, values: np.ndarray, timed: bool = True) -> Motion:
    """`values` are [knots, channels]. A straight leg has no acceleration or jerk to give."""
    if len(knots) == 1:
        knots, values = np.append(knots, knots + 1), np.repeat(values, 2, axis=0)
    slopes = np.diff(values, axis=0) / np.diff(knots)[:, None]
    ends = [0, *(np.flatnonzero(_corners(np.diff(knots), slopes, timed)) + 1), len(knots) - 1]
    curves = [
        (knots[first], knots[last], _spline(knots[first : last + 1], values[first : last + 1]))
        for first, last in pairwise(ends)
        if last - first >= DEGREE - 1 and np.ptp(slopes[first:last], axis=0).any()
    ]

    def motion(times: np.ndarray) -> np.ndarray:
        leg = np.clip(np.searchsorted(knots, times, side="right") - 1, 0, len(slopes) - 1)
        result = np.zeros((ORDERS, len(times), values.shape[1]))
        result[0], result[1] = values[leg] + slopes[leg] * (times - knots[leg])[:, None], slopes[leg]
        for begin, end, curve in curves:
            inside = slice(np.searchsorted(times, begin), np.searchsorted(times, end, side="right"))
            result[:, inside] = curve(times[inside])
        return result

    return motion


def with_given_derivatives(knots: np.ndarray, given: list[np.ndarray]) -> Motion:
    """`given` holds the values, then as many of their derivatives as are known, each [knots, channels]."""
    if len(given) > 1 and np.median(np.diff(knots)) > DENSE_GAP:
        from scipy.interpolate import BPoly

        curve = BPoly.from_derivatives(knots, np.stack(given, axis=1))
        return lambda times: np.array([curve(times, order) for order in range(ORDERS)])
    *lower, highest = (through(knots, values) for values in given)
    return lambda times: np.array([*(each(times)[0] for each in lower), *highest(times)][:ORDERS])


def _corners(gaps: np.ndarray, slopes: np.ndarray, timed: bool) -> np.ndarray:
    """For each point but the first and the last, whether the path is not smooth through it."""
    if len(gaps) < 2:
        return np.zeros(0, bool)
    shorter, longer = np.minimum(gaps[1:], gaps[:-1]), np.maximum(gaps[1:], gaps[:-1])
    bend, speeds = np.linalg.norm(np.diff(slopes, axis=0), axis=1), np.linalg.norm(slopes, axis=1)
    gentle = bend <= GENTLE_BEND * np.minimum(speeds[1:], speeds[:-1])
    usual = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(bend, 3, "reflect"), 7), axis=1)
    kinked = (bend > KINK * usual) & (bend * shorter > ROUNDING)
    longest = np.where(gentle, LONGEST_GAP, SAMPLE_GAP) if timed else gentle * SAMPLE_GAP
    return kinked | (longer > KINK * shorter) | (longer > longest)


def _spline(knots: np.ndarray, values: np.ndarray) -> Motion:
    from scipy.interpolate import make_interp_spline, make_lsq_spline

    degree = DEGREE if len(knots) > DEGREE else 3
    exact = smooth = make_interp_spline(knots, values, degree)
    stride = round(KNOT_GAP / np.median(np.diff(knots)))
    if stride > 1:
        margin = max(stride, degree)
        inner = knots[margin:-margin:stride]
        smooth = make_lsq_spline(
            knots, values, np.r_[[knots[0]] * (degree + 1), inner, [knots[-1]] * (degree + 1)], degree
        )
    return lambda times: np.array([exact(times), *(smooth(times, order) for order in range(1, ORDERS))])
