"""What every kind of path comes to: a pose and its derivatives against time, with notes on how it was read."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from quadmimic.paths.geography import Place
from quadmimic.paths.limits import Limits
from quadmimic.paths.route import DEFAULT_DRAG, FLOOR_MARGIN, Route
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.state import Reference

HEIGHT = 1.0  # m, of named signals, and of the lowest point of a path that is lifted
CHECK_PERIOD = 0.02  # s between the times at which a path is held against the limits
RETIMING_PERIOD = 0.2  # s between the waypoints of the route that replaces a path
UNDER_THE_FLOOR = "never rises above the floor, which is z = 0. Here z points up: if yours points down, negate y and z."

Curve = Callable[[np.ndarray], np.ndarray]  # times in s -> [4, times, channels]: the values and three derivatives


@dataclass
class TimedPath:
    curve: Curve  # of x, y, z and yaw
    duration: float  # s
    notes: list[str] = field(default_factory=list)
    origin: Place | None = None  # where x = y = z = 0 is, for a path that was given in latitude and longitude
    is_route: bool = False  # and so is within the limits, and starts and ends at rest

    def at(self, time: float) -> Reference:
        """As `Route.at`."""
        motion = self.curve(np.clip([time], 0, self.duration))[:, 0]
        motion[1:] *= 0 <= time <= self.duration
        return Reference.of_motion(motion.tolist())

    def exceeds(self, limits: Limits) -> bool:
        if limits == Limits():
            return False
        times = np.linspace(0, self.duration, math.ceil(self.duration / CHECK_PERIOD) + 2)
        pose, velocity, acceleration, jerk = self.curve(times)
        # Differences show the jumps and corners that the derivatives leave out.
        moved = np.gradient(pose[:, :3], times, axis=0)
        thrust = np.add([acceleration[:, :3], np.gradient(moved, times, axis=0)], (0, 0, GRAVITY))
        tilt_rate = np.linalg.norm(np.cross(thrust[0], jerk[:, :3]), axis=1) / np.square(thrust[0]).sum(axis=1)
        demands = (
            (limits.speed, np.linalg.norm(moved, axis=1)),
            (limits.tilt, np.arctan2(np.hypot(thrust[..., 0], thrust[..., 1]), thrust[..., 2])),
            (limits.body_rate, np.hypot(tilt_rate, velocity[:, 3])),
        )
        return any(limit is not None and demand.max() > limit for limit, demand in demands)


@dataclass(frozen=True)
class Routing:
    """How waypoints are made into a route. All but `home` are as for `Route`."""

    limits: Limits = field(default_factory=Limits)
    takeoff: bool = False
    land: bool = False
    drag: float = DEFAULT_DRAG
    home: Place | None = None  # where the drone stands, in place of a geographic path's own origin

    def path(self, waypoints: np.ndarray, notes: list[str], **options: Any) -> TimedPath:
        route = Route(waypoints, self.limits, takeoff=self.takeoff, land=self.land, drag=self.drag, **options)
        return TimedPath(route.sample, route.duration, [*notes, *route.notes], is_route=True)

    def applied_to(self, path: TimedPath) -> TimedPath:
        """A path is flown as given, unless it exceeds a stated limit or must take off or land. Then it is a route."""
        if path.is_route or not (self.takeoff or self.land or path.exceeds(self.limits)):
            return path
        times = np.linspace(0, path.duration, math.ceil(path.duration / RETIMING_PERIOD) + 1)
        poses = path.curve(times)[0]
        route = self.path(poses[:, :3], [], times=times, yaw=poses[:, 3])
        note = f"The path of {path.duration:.1f} s is flown from rest and within the limits, in {route.duration:.1f} s."
        route.notes, route.origin = [*path.notes, note], path.origin
        return route


def lift_clear(lowest: float, notes: list[str]) -> float:
    """The height to add to a path that is drawn about a hover, as Crazyswarm's are, and is meant to be in the air."""
    where = f"dips to z = {lowest:.2f} m" if lowest < -FLOOR_MARGIN else "runs along z = 0"
    notes.append(f"The path {where}, so it is lifted by {HEIGHT - lowest:.2f} m.")
    return HEIGHT - lowest


def unused_columns(names: list[str]) -> list[str]:
    """A note, if there are any."""
    return [f"Columns not used: {', '.join(filter(None, names))}."] if any(names) else []
