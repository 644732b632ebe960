"""Putting a path where a real drone can fly it: at the drone, clear of the ground, and from rest to rest."""

import math

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.maths import FLOATS, add, length, scale
from quadmimic.paths.route import FLOOR_MARGIN
from quadmimic.paths.timed_path import TimedPath
from quadmimic.physics.rotations import frame, heading
from quadmimic.physics.state import Reference, State

TAKEOFF_HEIGHT = 1.5  # m; below this, a climb from the ground or a descent to it is the autopilot's
LOWEST = 0.3  # m; a path may go no nearer the ground
OVERHEAD = 0.1  # m from the vertical through a take-off or a landing
SAMPLE_PERIOD = 0.05  # s
SHORTEST_EASING, EASING_ACCELERATION = 2.0, 1.5  # s and m/s²
SETTLING_TIME = 1.0  # s at the end, so that the autopilot is handed a drone at rest


class PlacedPath:
    """The airborne part of a path, with its origin on the ground beneath `drone`.

    It runs on a clock that starts and ends slowly, so that it joins a hover at both ends. A path with no headings of
    its own keeps the drone's.
    """

    def __init__(self, path: TimedPath, drone: State, seconds: float | None = None) -> None:
        end = min(path.duration, math.inf if seconds is None else seconds)
        times = np.linspace(0, end, math.ceil(end / SAMPLE_PERIOD) + 1)
        poses = path.curve(times)[0]
        first = _airborne_from(poses, max(TAKEOFF_HEIGHT, drone.position[2]))
        last = len(poses) - 1 - _airborne_from(poses[::-1], TAKEOFF_HEIGHT)
        first = min(first, last)
        if (heights := poses[first : last + 1, 2]).min() < LOWEST:
            raise QuadmimicError(
                f"The path is {heights.min():.2f} m above the ground after {times[first + heights.argmin()]:.1f} s. "
                f"Between one take-off and one landing, a real drone's path must stay {LOWEST:g} m up or more."
            )
        self.lands = bool(poses[-1, 2] <= FLOOR_MARGIN)
        self._path, self._start, self._span = path, float(times[first]), float(times[last] - times[first])
        self._shift = (*drone.position[:2], 0.0)
        self._turn = 0.0 if poses[:, 3].any() else heading(FLOATS, frame(drone.quaternion))
        speed = max(length(FLOATS, path.at(times[index]).velocity) for index in (first, last))
        # Each end covers half its easing time of the path, and its acceleration peaks at 1.9 × speed / time.
        self._easing = min(max(SHORTEST_EASING, 1.9 * speed / EASING_ACCELERATION), max(self._span, SAMPLE_PERIOD))
        self.duration = self._span + self._easing + SETTLING_TIME

    def at(self, time: float) -> Reference:
        rising, falling = (_eased(time - start, self._easing) for start in (0.0, self._span))
        clock, pace, change, curvature = (up - down for up, down in zip(rising, falling, strict=True))
        target = self._path.at(self._start + clock)
        velocity, acceleration, jerk = target.velocity, target.acceleration, target.jerk
        return Reference(
            add(target.position, self._shift),
            target.yaw + self._turn,
            scale(velocity, pace),
            yaw_rate=target.yaw_rate * pace,
            acceleration=add(scale(acceleration, pace**2), scale(velocity, change)),
            jerk=add(add(scale(jerk, pace**3), scale(acceleration, 3 * pace * change)), scale(velocity, curvature)),
        )


def _eased(time: float, easing: float) -> tuple[float, float, float, float]:
    """A clock whose pace rises smoothly from 0 to 1 over `easing` s, and its first three derivatives."""
    if time <= 0:
        return 0.0, 0.0, 0.0, 0.0
    if (u := time / easing) >= 1:
        return time - easing / 2, 1.0, 0.0, 0.0
    clock, pace = easing * u**4 * (2.5 - 3 * u + u * u), u**3 * (10 - 15 * u + 6 * u * u)
    return clock, pace, 30 * (u * (1 - u)) ** 2 / easing, 60 * u * (1 - u) * (1 - 2 * u) / easing**2


def _airborne_from(poses: np.ndarray, height: float) -> int:
    """The index at which a climb from the ground reaches `height`, or nearly its top. 0 if there is no such climb."""
    if poses[0, 2] > FLOOR_MARGIN:
        return 0
    overhead = np.logical_and.accumulate(np.linalg.norm(poses[:, :2] - poses[0, :2], axis=1) < OVERHEAD)
    return int(np.argmax(poses[:, 2] >= max(LOWEST, min(height, 0.9 * poses[overhead, 2].max()))))
