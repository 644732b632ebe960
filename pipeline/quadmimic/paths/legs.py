"""The shape of a route, once the duration of each leg is known.

A long leg has three pieces: a ramp, a straight cruise at constant speed, and another ramp. A short leg is one piece.
Sharp corners are taken slowly enough to stay near the legs, and the rest is chosen for the least jerk.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quadmimic.paths.limits import Limits
from quadmimic.paths.spline import ORDERS, Spline, minimum_jerk
from quadmimic.physics.airframe import GRAVITY

# A route uses these shares of the user's limits, and leaves the rest to the controller's feedback.
SPEED_SHARE, TILT_SHARE, TILT_RATE_SHARE, YAW_RATE_SHARE = 0.93, 0.8, 0.7, 0.45
DEFAULT_TILT = math.radians(26)  # of the route itself, so that the drone stays under 30°
MAX_ACCELERATION, MAX_JERK = 7.0, 40.0  # m/s² and m/s³, whatever the limits, so that a dive keeps some thrust
DEFAULT_JERK, DEFAULT_YAW_RATE = 20.0, math.pi  # m/s³ and rad/s
DRAG_SHARE = 0.7  # of the tilt, which drag may take up in a cruise

CORRIDOR, CORRIDOR_SHARE = (
    0.5,
    0.1,
)  # a route strays from a leg by at most this many metres, and this share of its length
NARROW_CORRIDOR = 0.01  # m
STRAY_PER_SIDESPEED = 0.38  # how far it strays, over its speed across the leg at a corner and the time to shed that
MIN_RAMP, MIN_CRUISE = 1.0, 0.1  # s
RAMP_ACCELERATION, RAMP_JERK = 1.875, 5.78  # the peaks of a ramp that changes the speed by 1 m/s in 1 s
BRAKED = 0.85  # a corner that is taken at less than this share of its legs' speed has its velocity set
STRAIGHT = 0.01  # rad; half of a turn that is no corner
LONG_RAMP = 1.5  # times the length that its change of speed needs
RAMP_ITERATIONS = 6
SLACK = 1e-3  # m that any leg may stray
TINY = 1e-9  # m; the length given to a leg that stays in one place
PHASES = np.linspace(0, 1, 15)  # where each piece is checked


class Bounds(NamedTuple):
    """What a route itself may ask for."""

    speed: float  # m/s
    acceleration: float  # m/s², with drag
    jerk: float  # m/s³
    yaw_rate: float  # rad/s
    drag: float  # 1/s: the deceleration over the speed

    @classmethod
    def within(cls, limits: Limits, drag: float) -> Bounds:
        tilt, body_rate = TILT_SHARE * limits.tilt if limits.tilt else DEFAULT_TILT, limits.body_rate or math.inf
        # An acceleration of g sin(tilt) in any direction needs no more than that tilt.
        acceleration = min(GRAVITY * math.sin(tilt), MAX_ACCELERATION)
        jerk = TILT_RATE_SHARE * body_rate * (GRAVITY - acceleration / 2)  # the thrust turns at the jerk over itself
        return cls(
            min(SPEED_SHARE * (limits.speed or math.inf), DRAG_SHARE * acceleration / max(drag, TINY)),
            acceleration,
            min(jerk, MAX_JERK) if limits.body_rate else DEFAULT_JERK,
            min(DEFAULT_YAW_RATE, YAW_RATE_SHARE * body_rate),
            drag,
        )


class Profile(NamedTuple):
    """The speeds along each leg. Pairs are a leg's start and its end."""

    durations: np.ndarray  # [legs], s
    cruise: np.ndarray  # [legs], m/s
    cruising: np.ndarray  # [legs]: whether the leg is long enough to cruise
    ramps: np.ndarray  # [2, legs], s
    ramp_lengths: np.ndarray  # [2, legs], m
    corner_speeds: np.ndarray  # [waypoints], m/s
    braked: np.ndarray  # [waypoints]: whether the corridor sets that speed


class Shape(NamedTuple):
    spline: Spline  # of x, y, z and yaw
    waypoint_knots: np.ndarray  # [waypoints]: the index of each among the spline's knots
    profile: Profile


def ends_of(at_waypoints: np.ndarray) -> np.ndarray:
    """[2, legs, ...] from [waypoints, ...]."""
    return np.stack([at_waypoints[:-1], at_waypoints[1:]])


def least_at_waypoints(at_ends: np.ndarray) -> np.ndarray:
    """[waypoints] from [2, legs] or [legs]: the lesser of the values of the legs that meet there."""
    starts, ends = at_ends if at_ends.ndim == 2 else (at_ends, at_ends)
    return np.minimum(np.append(starts, np.inf), np.append(np.inf, ends))


@dataclass(frozen=True)
class Legs:
    poses: np.ndarray  # [waypoints, 4]: x, y, z and yaw
    rests: np.ndarray  # [waypoints]: where the route must come to rest
    merged: np.ndarray  # [legs]: whether waypoints lie along it, which the route must not stray from
    bounds: Bounds

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.linalg.norm(np.diff(self.poses[:, :3], axis=0), axis=1).clip(min=TINY)

    @cached_property
    def slopes(self) -> np.ndarray:
        """[legs, 4]: the change of the pose per metre, whose first three are the leg's direction."""
        return np.diff(self.poses, axis=0) / self.lengths[:, None]

    @cached_property
    def stops(self) -> np.ndarray:
        stops = self.rests | (least_at_waypoints(self.lengths) <= TINY)
        stops[[0, -1]] = True
        return stops

    @cached_property
    def half_turn_sines(self) -> np.ndarray:
        """[waypoints]: the sine of half the angle by which the route turns at each."""
        return np.pad(np.linalg.norm(np.diff(self.slopes[:, :3], axis=0), axis=1) / 2, 1).clip(TINY, 1)

    @cached_property
    def corridors(self) -> np.ndarray:
        return np.minimum(np.where(self.merged, NARROW_CORRIDOR, CORRIDOR), CORRIDOR_SHARE * self.lengths)

    def shape(self, durations: np.ndarray, top_speeds: np.ndarray, ramp_factors: np.ndarray) -> Shape:
        """A leg takes longer than its duration if it would cruise past its top speed.

        `ramp_factors` lengthen the ramps on both sides of each waypoint.
        """
        profile = self._profile(durations, top_speeds, ramp_factors)
        cruising, arrivals = profile.cruising, np.append(0.0, np.cumsum(profile.durations))
        at = np.append(0, np.cumsum(1 + 2 * cruising))
        knots, states = np.empty(at[-1] + 1), np.zeros((at[-1] + 1, ORDERS, 4))
        free = np.zeros(states.shape[:2], bool)

        knots[at], states[at, 0] = arrivals, self.poses
        for end, inward in enumerate((1, -1)):
            knot = (ends_of(at)[end] + inward)[cruising]
            knots[knot] = (ends_of(arrivals)[end] + inward * profile.ramps[end])[cruising]
            offsets = inward * profile.ramp_lengths[end, :, None] * self.slopes
            states[knot, 0] = (ends_of(self.poses)[end] + offsets)[cruising]
            states[knot, 1] = (profile.cruise[:, None] * self.slopes)[cruising]

        bisectors = self.slopes[:-1] + self.slopes[1:]
        bisectors /= np.linalg.norm(bisectors[:, :3], axis=1, keepdims=True).clip(min=TINY)
        states[at[1:-1], 1] = profile.corner_speeds[1:-1, None] * bisectors
        beside_cruise = least_at_waypoints(~cruising) == 0
        free[at, 1] = ~(self.stops | profile.braked | beside_cruise)
        # A change of speed on a straight is made within the faster leg, so that the slower one keeps to its speed.
        straight = beside_cruise & (self.half_turn_sines < STRAIGHT)
        # A long ramp would carry a short neighbour's acceleration much too far.
        free[at, 2:] = ~(self.stops | straight | (ramp_factors > LONG_RAMP))[:, None]
        states = minimum_jerk(knots, states, free)
        states[at[least_at_waypoints(np.abs(self.slopes[:, 3])) == 0], 1:, 3] = 0.0  # a steady heading stays steady

        # How far a leg strays is in proportion to the derivatives at its waypoints.
        excess = self._straying(Spline.hermite(knots, states), at).clip(min=1.0)
        states[at, 1:] *= least_at_waypoints(1 / excess)[:, None, None]
        return Shape(Spline.hermite(knots, states), at, profile)

    def _profile(self, least_durations: np.ndarray, top_speeds: np.ndarray, ramp_factors: np.ndarray) -> Profile:
        """The cruise's speed, the corners' speeds and the ramps depend on each other, and are found by iteration."""
        bounds, sines = self.bounds, self.half_turn_sines
        cosines = np.sqrt(1 - sines**2)
        cruise = np.minimum(self.lengths / least_durations, top_speeds)
        fitted = np.minimum(MIN_RAMP, least_durations / 2)
        for _ in range(RAMP_ITERATIONS):
            unbraked = least_at_waypoints(cruise) * ~self.stops
            sidespeeds = least_at_waypoints(self.corridors / (STRAY_PER_SIDESPEED * fitted))
            speeds = np.minimum(unbraked * cosines, sidespeeds / sines)
            along, across = ends_of(speeds * cosines), ends_of(speeds * sines)
            change = np.hypot(cruise - along, 2 * across)  # a speed across the leg is shed, and its offset undone
            spare = bounds.acceleration - bounds.drag * cruise / 2
            needed = np.maximum(RAMP_ACCELERATION * change / spare, np.sqrt(RAMP_JERK * change / bounds.jerk))
            ramps = needed.clip(min=MIN_RAMP) * ends_of(ramp_factors)
            at_top_speed = (self.lengths + ((top_speeds - along) * ramps).sum(axis=0) / 2) / top_speeds
            durations = np.maximum(least_durations, at_top_speed * (ramps.sum(axis=0) + MIN_CRUISE < at_top_speed))
            cruising = ramps.sum(axis=0) + MIN_CRUISE < durations
            fitted = ramps * np.minimum(1.0, durations / ramps.sum(axis=0))
            cruise = (self.lengths - (along * fitted).sum(axis=0) / 2) / (durations - fitted.sum(axis=0) / 2)
            cruise = np.minimum(cruise, top_speeds)
        braked = speeds < BRAKED * unbraked
        return Profile(durations, cruise, cruising, ramps, (cruise + along) * ramps / 2, speeds, braked)

    def _straying(self, spline: Spline, waypoint_knots: np.ndarray) -> np.ndarray:
        """[legs]: how far the spline strays from each, over how far it may. It keeps half its height over the floor."""
        leg = np.repeat(np.arange(len(self.lengths)), np.diff(waypoint_knots))
        position = spline.at_phases(PHASES)[0, :3]
        offset, direction = position - self.poses[leg, :3].T[:, None], self.slopes[leg, :3].T[:, None]
        offset -= (offset * direction).sum(axis=0).clip(0, self.lengths[leg]) * direction
        aside = np.sqrt(np.square(offset).sum(axis=0)) / (self.corridors[leg] + SLACK)
        below = -offset[2] / (np.abs(position[2] - offset[2]) / 2 + SLACK)
        return np.maximum.reduceat(np.maximum(aside, below).max(axis=0), waypoint_knots[:-1])
