"""How long each leg of a route takes: as stated where the bounds allow, and otherwise as little as they allow."""

import math
from typing import NamedTuple

import numpy as np

from quadmimic.paths.legs import LONG_RAMP, PHASES, TINY, Bounds, Legs, Shape, ends_of, least_at_waypoints
from quadmimic.paths.spline import Spline

MAX_ROUNDS = 40
MIN_DURATION = 1e-3  # s
MEAN_ACCELERATION = 0.65  # of its bound, in the first estimate: a smooth change of speed cannot use all of it
SPEED_RIPPLE = 1.03  # by which a bend may exceed a leg's speed
YAW_ACCELERATION = 4.0  # rad/s², to keep a stated time
UNTIMED_YAW_RATE, UNTIMED_YAW_ACCELERATION = math.pi / 2, 1.2  # rad/s and rad/s², which a large drone can follow
# A round stretches time by a power of the excess: timidly at first, so as not to overshoot, and then boldly.
STRETCH_POWERS, MIN_STRETCH = (0.7, 4.0), 1.007
SURGE = 1.05  # a ramp that is this much too fast is mended at its waypoint, and not by slowing its whole leg
SPREAD = 2.0  # s either side of a short leg, over which its slowing fades out
MAX_PACE = 1.5  # a late route flies at most this many times as fast as stated
CATCH_UP = 0.2  # the share of the acceleration that is used to rejoin the stated times


class Excess(NamedTuple):
    """[pieces]: the factors by which time must stretch to bring each within the bounds."""

    speed: np.ndarray
    acceleration: np.ndarray  # and jerk


def fit_route(legs: Legs, speeds: np.ndarray, stated: np.ndarray) -> Shape:
    """`speeds` are each leg's greatest. `stated` are their durations, or NaN for as soon as may be."""
    bounds, untimed = legs.bounds, np.isnan(stated)
    speeds = np.minimum(speeds, bounds.speed)
    yaw_rates = np.minimum(bounds.yaw_rate, np.where(untimed, UNTIMED_YAW_RATE, np.inf))
    yaw_accelerations = np.where(untimed, UNTIMED_YAW_ACCELERATION, YAW_ACCELERATION)
    top_speeds = np.minimum(speeds, yaw_rates / np.abs(legs.slopes[:, 3]).clip(min=TINY))
    ramp_factors, shortest = np.ones(len(legs.poses)), _first_estimate(legs, top_speeds)

    def excess_of(shape: Shape) -> Excess:
        return _excess(shape, bounds, speeds, yaw_accelerations)

    if not untimed.any():  # the first estimate may rule out times that can be kept
        shape = legs.shape(stated, top_speeds, ramp_factors)
        if np.max(excess_of(shape)) <= 1 and (shape.profile.durations == stated).all():
            return shape
    for power in np.linspace(*STRETCH_POWERS, MAX_ROUNDS):
        planned = _durations(legs, shortest, stated)
        shape = legs.shape(planned, top_speeds, ramp_factors)
        excess, at = excess_of(shape), shape.waypoint_knots
        durations, cruising = shape.profile.durations, shape.profile.cruising
        # A leg that cruises gets longer ramps where they are too hard. Any other leg is slowed as a whole.
        ramps = ends_of(at) - [[0], [1]]
        ramp_speeds = excess.speed[ramps]
        surging = cruising & (ramp_speeds > SURGE) & (ends_of(ramp_factors) <= LONG_RAMP)
        hard_ramps = np.maximum(excess.acceleration[ramps] * cruising, ramp_speeds * surging)
        too_fast = np.maximum((ramp_speeds * ~surging).max(axis=0), excess.acceleration[at[:-1]] * ~cruising)
        overrun = ~untimed & (durations > planned + MIN_DURATION)  # the legs after it must make that up
        if max(too_fast.max(), hard_ramps.max()) <= 1 and not overrun.any():
            return shape
        ramp_factors /= least_at_waypoints(1 / _stretch(hard_ramps, power) ** 2)
        stretch = _spread(_stretch(too_fast, power), durations)
        shortest = np.where((stretch > 1) | overrun, stretch * durations, shortest)
    while (left := float(np.max(excess_of(shape)))) > 1:  # what the rounds have left is met by slowing all of it
        shape = shape._replace(spline=Spline(shape.spline.knots * left * MIN_STRETCH, shape.spline.coefficients))
    return shape


def _first_estimate(legs: Legs, speeds: np.ndarray) -> np.ndarray:
    """Each leg's duration with a trapezoidal speed profile, from a forward and a backward pass over the corners."""
    acceleration, lengths = MEAN_ACCELERATION * legs.bounds.acceleration, legs.lengths
    radii = np.convolve(lengths, [0.5, 0.5]) / (2 * legs.half_turn_sines)
    squares = np.minimum(least_at_waypoints(speeds) ** 2, legs.bounds.acceleration * radii) * ~legs.stops
    gains = 2 * acceleration * np.append(0.0, np.cumsum(lengths))
    forward = np.minimum.accumulate(squares - gains) + gains
    backward = np.minimum.accumulate((squares + gains)[::-1])[::-1] - gains
    ends = ends_of(np.sqrt(np.minimum(forward, backward).clip(min=0)))
    peak = np.minimum(speeds, np.sqrt(acceleration * lengths + np.square(ends).mean(axis=0)))
    return (lengths / peak + np.square(peak - ends).sum(axis=0) / (2 * acceleration * peak)).clip(min=MIN_DURATION)


def _durations(legs: Legs, shortest: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """A route that is late makes up the time. The root of its lateness falls steadily, so that it rejoins smoothly."""
    if np.isnan(stated).all():
        return shortest
    root_falls = np.sqrt(CATCH_UP * legs.bounds.acceleration * stated**3 / (2 * legs.lengths))
    durations, late, haste = [], 0.0, 0.0  # haste is the share by which the route outruns the stated clock
    for least, wanted, fall in zip(shortest.tolist(), stated.tolist(), root_falls.tolist(), strict=True):
        if not math.isnan(wanted):
            needed = wanted / max(wanted - late + max(0.0, math.sqrt(late) - fall) ** 2, wanted / MAX_PACE) - 1
            least = max(least, wanted / (1 + min(needed, haste + (needed - haste) * min(1.0, wanted / SPREAD))))
            late, haste = max(0.0, late + least - wanted), max(0.0, wanted / least - 1)
        durations.append(least)
    return np.array(durations)


def _excess(shape: Shape, bounds: Bounds, speeds: np.ndarray, yaw_accelerations: np.ndarray) -> Excess:
    _, velocity, acceleration, jerk = shape.spline.at_phases(PHASES)
    pieces = np.diff(shape.waypoint_knots)  # of each leg

    def peak(vectors: np.ndarray) -> np.ndarray:
        return np.sqrt(np.einsum("cpn,cpn->pn", vectors, vectors).max(axis=0))

    speed = peak(velocity[:3]) / np.repeat(speeds, pieces)
    yawing = peak(acceleration[3:]) / np.repeat(yaw_accelerations, pieces)
    # Drag helps with braking, but the drone may have less of it than is assumed.
    pull = np.maximum(peak(acceleration[:3]), peak(acceleration[:3] + bounds.drag * velocity[:3]))
    return Excess(
        np.maximum(speed, peak(velocity[3:]) / bounds.yaw_rate) / SPEED_RIPPLE,
        np.maximum(np.sqrt(np.maximum(pull / bounds.acceleration, yawing)), np.cbrt(peak(jerk[:3]) / bounds.jerk)),
    )


def _stretch(excess: np.ndarray, power: float) -> np.ndarray:
    return np.where(excess > 1, (MIN_STRETCH * excess.clip(1, 2)) ** power, 1.0)


def _spread(stretch: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """Among short legs, slowing one alone would be a jolt, so those near it in time are slowed too."""
    middles = (np.cumsum(durations) - durations / 2) / SPREAD
    spread = np.log(stretch)
    slowed = np.flatnonzero(spread)
    own = spread[slowed]
    for direction in (1, -1):
        for distance in range(1, len(stretch)):
            neighbours = slowed + direction * distance
            inside = (neighbours >= 0) & (neighbours < len(stretch))
            apart = np.abs(middles[neighbours[inside]] - middles[slowed[inside]])
            if not (apart < 1).any():
                break
            fade = np.cos(math.pi / 2 * apart) ** 2 * (apart < 1)
            spread[neighbours[inside]] = np.maximum(spread[neighbours[inside]], own[inside] * fade)
    return np.exp(spread)
