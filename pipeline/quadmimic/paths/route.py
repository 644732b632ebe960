"""A smooth path through waypoints, within limits."""

import math
from bisect import bisect_right

import numpy as np
from numpy.typing import ArrayLike

from quadmimic.base.errors import QuadmimicError
from quadmimic.paths.legs import Bounds, Legs
from quadmimic.paths.limits import Limits
from quadmimic.paths.spline import POWERS, Spline
from quadmimic.paths.timing import MIN_DURATION, fit_route
from quadmimic.physics.state import Reference

DEFAULT_SPEED = 0.5  # m/s, where no time, speed or limit is stated
DEFAULT_DRAG = 0.15  # 1/s
FLOOR_MARGIN = 0.02  # m; a height within this of 0 is on the floor
CLIMB_SPEED, DESCENT_SPEED, TOUCHDOWN_SPEED = 2.0, 1.5, 0.3  # m/s
FLARE_HEIGHT = 0.5  # m, below which a landing keeps to the touchdown speed
TOLERANCE = 0.005  # m or rad; a waypoint this near the line between its neighbours needs no knot of its own
LONGEST_SKIP = 0.5  # s of stated times with no knot
TIME_PRECISION = 1e-3  # s
LATE = 0.05  # s after a stated time, which is worth a note
MAX_REACH = 1e6  # m
MAX_DURATION = 1e6  # s
LISTED = 3  # late stretches that a note names


class Route:
    """A smooth path that starts and ends at rest, passes through `waypoints`, and stays near the lines between them.

    Args:
        waypoints: [n, 3], in m. z points up, and the floor is z = 0.
        limits: The route leaves part of each to the controller's feedback. Without one, the tilt stays under 30°.
        times: [n], s: when to be at each waypoint. They are kept where the limits allow, and `notes` says where not.
        yaw: One heading, or one for each waypoint, in rad. It turns as written: from 0 to 2π is a full turn.
        speeds: One, or one for each leg, in m/s. Without it or `times`, legs are flown at the speed limit, or 0.5 m/s.
        holds: One wait, or one for each waypoint, in s. With `times`, repeat a waypoint instead.
        takeoff: Start on the floor under the first waypoint. Stated times then count from the end of the climb.
        land: End on the floor under the last waypoint.
        drag: The drone's deceleration over its speed, in 1/s, for which some of the tilt is set aside.
    """

    duration: float  # s: the time at which the route ends
    times: np.ndarray  # [n], s: when it reaches each waypoint
    notes: tuple[str, ...]  # where it departs from what was asked

    def __init__(
        self,
        waypoints: ArrayLike,
        limits: Limits | None = None,
        times: ArrayLike | None = None,
        yaw: ArrayLike | None = None,
        *,
        speeds: ArrayLike | None = None,
        holds: ArrayLike | None = None,
        takeoff: bool = False,
        land: bool = False,
        drag: float = DEFAULT_DRAG,
    ) -> None:
        if not isinstance(limits := Limits() if limits is None else limits, Limits):
            raise QuadmimicError(f"limits must be such as Limits(speed=2.0), not {limits!r}.")
        points = _points(waypoints)
        count, bounds = len(points), Bounds.within(limits, float(_numbers("drag", drag, 1, least=0.0)[0]))
        poses = np.column_stack([points, _numbers("yaw", 0.0 if yaw is None else yaw, count)])
        stated = None if times is None else _increasing(_numbers("times", times, count))
        if stated is not None and holds is not None:
            raise QuadmimicError("Give times or holds, not both. To wait on a timed route, repeat the waypoint.")
        waits = _numbers("holds", 0.0 if holds is None else holds, count, least=0.0)
        usual = DEFAULT_SPEED if stated is None and limits.speed is None else math.inf
        asked = np.full(count - 1, usual) if speeds is None else _numbers("speeds", speeds, count - 1, least=1e-3)

        # Only some waypoints become knots. The clock, of stated times or else of distance, spaces the others.
        steps = np.linalg.norm(np.diff(poses, axis=0), axis=1)
        clock = np.append(0.0, np.cumsum(steps + 1e-9)) if stated is None else stated - stated[0]
        needed = (waits > 0) | np.pad(asked[1:] != asked[:-1], 1, constant_values=True)[:count]
        if stated is not None:
            needed[1:] |= np.diff(clock // LONGEST_SKIP) > 0
        kept = _simplify(poses, clock, needed)
        gaps = np.full(len(kept) - 1, np.nan) if stated is None else np.diff(clock[kept])

        itinerary = _Itinerary()
        if takeoff and poses[0, 2] > FLOOR_MARGIN:
            itinerary.add(poses[0] * (1, 1, 0, 1))
        rows = []  # of the kept waypoints in the itinerary
        approaches = [min(CLIMB_SPEED, usual), *asked[kept[1:] - 1]]
        for index, speed, gap in zip(kept, approaches, [math.nan, *gaps], strict=True):
            rows.append(itinerary.add(poses[index], speed, gap))
            if waits[index] > 0:
                itinerary.add(poses[index], gap=max(waits[index], MIN_DURATION))
        if land and poses[-1, 2] > FLOOR_MARGIN:
            itinerary.add(poses[-1] * (1, 1, 0, 1), min(DESCENT_SPEED, usual))
        if len(itinerary.poses) == 1:
            itinerary.add(poses[0], gap=MIN_DURATION)

        table = np.array(itinerary.poses)
        merged = np.zeros(len(table) - 1, bool)
        merged[np.array(rows[1:], int) - 1] = np.diff(kept) > 1
        legs = Legs(table, _rests(table), merged, bounds)
        leg_speeds, leg_gaps = np.array(itinerary.speeds[1:]), np.array(itinerary.gaps[1:])
        if not np.fmax(legs.lengths / np.minimum(leg_speeds, bounds.speed), leg_gaps).sum() < MAX_DURATION:
            raise QuadmimicError(f"The route would last over {MAX_DURATION:,.0f} s. Give it in metres and seconds.")
        shape = fit_route(legs, leg_speeds, leg_gaps)

        self._spline, self._knots = shape.spline, shape.spline.knots.tolist()
        self._start = 0.0 if stated is None else float(stated[0])
        self._piece = (math.inf, math.inf, np.empty((0, 0)))  # the one last used: its start, end and coefficients
        self._first, self._last = (Reference.of(pose.tolist()) for pose in table[[0, -1]])
        self.duration = self._start + self._knots[-1]
        reached = shape.spline.knots[shape.waypoint_knots[rows]]
        self.times = self._start + _passing_times(shape.spline, poses, clock, kept, reached)
        notes = [] if stated is None else _lateness(self.times - self.times[0] - clock)
        if speeds is not None and asked.max(initial=0) > bounds.speed:
            notes.append(f"The limits allow {bounds.speed:.3g} m/s, where up to {asked.max():.3g} m/s is asked for.")
        self.notes = tuple(notes)

    def at(self, time: float) -> Reference:
        """The target at `time` s. Before the start and after the end, it rests there."""
        time = float(time) - self._start
        start, end, coefficients = self._piece
        if not start <= time < end:
            if time <= 0:
                return self._first
            if time >= self._knots[-1]:
                return self._last
            if math.isnan(time):
                raise QuadmimicError("The time on a route must be a number of seconds, not NaN.")
            piece = bisect_right(self._knots, time) - 1
            start, end = self._knots[piece : piece + 2]
            coefficients = self._spline.derivatives_of(piece).reshape(-1, len(POWERS))
            self._piece = start, end, coefficients
        x, y, z, yaw, vx, vy, vz, yaw_rate, ax, ay, az, _, jx, jy, jz, _ = coefficients.dot(
            ((time - start) / (end - start)) ** POWERS
        ).tolist()
        return Reference((x, y, z), yaw, (vx, vy, vz), (0.0, 0.0), yaw_rate, (ax, ay, az), (jx, jy, jz))

    def sample(self, times: ArrayLike) -> np.ndarray:
        """[4, times, 4]: the position, velocity, acceleration and jerk of x, y, z and yaw, at many times at once."""
        return self._spline(np.clip(np.ravel(times) - self._start, 0, self._knots[-1]))

    def __repr__(self) -> str:
        return f"<Route of {len(self.times)} waypoints, {self.duration:.1f} s>"


class _Itinerary:
    """The poses to fly through, each with the greatest speed and the stated time of the leg that leads to it."""

    def __init__(self) -> None:
        self.poses: list[np.ndarray] = []
        self.speeds: list[float] = []
        self.gaps: list[float] = []

    def add(self, pose: np.ndarray, speed: float = math.inf, gap: float = math.nan) -> int:
        """Return the pose's row. A descent to the floor that has no stated time ends slowly."""
        if self.poses and math.isnan(gap) and abs(pose[2]) <= FLOOR_MARGIN < self.poses[-1][2]:
            last = self.poses[-1]
            if last[2] > 2 * FLARE_HEIGHT:
                self.add(last + (pose - last) * (last[2] - FLARE_HEIGHT) / (last[2] - pose[2]), speed)
            speed = min(speed, TOUCHDOWN_SPEED * math.dist(last[:3], pose[:3]) / (last[2] - pose[2]))
        self.poses.append(pose)
        self.speeds.append(speed)
        self.gaps.append(gap)
        return len(self.poses) - 1


def _rests(poses: np.ndarray) -> np.ndarray:
    """Where a route stops: where it leaves or meets the floor, and at the top of a vertical take-off or landing."""
    above = np.pad(poses[:, 2] > FLOOR_MARGIN, 1)
    touches = (np.abs(poses[:, 2]) <= FLOOR_MARGIN) & (above[:-2] | above[2:])
    moves_aside = np.pad(np.linalg.norm(np.diff(poses[:, :2], axis=0), axis=1) > TOLERANCE, 1)
    column = np.cumsum(moves_aside[:-1])  # the same for waypoints that follow each other vertically
    return touches | (np.isin(column, column[touches]) & (moves_aside[:-1] | moves_aside[1:]))


def _simplify(poses: np.ndarray, clock: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """The indices of the waypoints that shape the path, by Douglas and Peucker's method.

    Close points with rounded digits would otherwise force a jerky path, and so a slow one.
    """

    def misses(points: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        share = (clock[points] - clock[before]) / (clock[after] - clock[before]).clip(min=1e-12)
        return np.linalg.norm(poses[before] + share[:, None] * (poses[after] - poses[before]) - poses[points], axis=1)

    kept, points = needed.copy(), np.arange(1, len(poses) - 1)
    kept[points] |= misses(points, points - 1, points + 1) > 2 * TOLERANCE  # spares most rounds on a zigzag
    while len(points := points[~kept[points]]):
        knots = np.flatnonzero(kept)
        span = np.searchsorted(knots, points)
        miss, worst = misses(points, knots[span - 1], knots[span]), np.zeros(len(knots))
        np.maximum.at(worst, span, miss)
        split = worst[span] > TOLERANCE
        farthest = split & (miss == worst[span])
        kept[points[farthest][np.unique(span[farthest], return_index=True)[1]]] = True
        points = points[split]
    return np.flatnonzero(kept)


def _passing_times(
    spline: Spline, poses: np.ndarray, clock: np.ndarray, kept: np.ndarray, reached: np.ndarray
) -> np.ndarray:
    """When the spline passes each waypoint, given when it `reached` those that were kept. The rest are bisected for."""
    times = np.interp(clock, clock[kept], reached)
    passed = np.setdiff1d(np.arange(len(poses)), kept)
    after = np.searchsorted(kept, passed)
    chords = poses[kept[after]] - poses[kept[after - 1]]
    moving = np.linalg.norm(chords, axis=1) > TOLERANCE
    passed, after, chords = passed[moving], after[moving], chords[moving]
    step = (reached[after] - reached[after - 1]) / 2
    guess = reached[after - 1] + step
    while step.max(initial=0) > TIME_PRECISION:
        step /= 2
        guess += np.copysign(step, np.vecdot(poses[passed] - spline(guess, orders=1)[0], chords))
    times[passed] = guess
    return times


def _lateness(late: np.ndarray) -> list[str]:
    """A note that names the waypoints that are reached late, counting from 1."""
    runs = np.flatnonzero(np.diff(late > LATE, prepend=False, append=False)).reshape(-1, 2)
    if not len(runs):
        return []
    named = [
        f"waypoint {first + 1} is {late[first]:.2f} s late"
        if last == first + 1
        else f"waypoints {first + 1} to {last} are up to {late[first:last].max():.2f} s late"
        for first, last in runs[:LISTED]
    ]
    if len(runs) > LISTED:
        named.append(
            f"{(late[runs[LISTED, 0] :] > LATE).sum()} more are up to {late[runs[LISTED, 0] :].max():.2f} s late"
        )
    return [f"The limits do not allow the stated times: {'; '.join(named)}."]


def _array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise QuadmimicError(f"{name} must be numbers, in rows of one length ({error}).") from None
    if not np.isfinite(array).all():
        raise QuadmimicError(f"{name} must be finite numbers, and they include {array[~np.isfinite(array)][0]}.")
    return array


def _points(waypoints: ArrayLike) -> np.ndarray:
    points = _array("waypoints", waypoints)
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise QuadmimicError(
            f"waypoints must be rows of x, y and z, such as [[0, 0, 1], [5, 0, 1]], not of shape {points.shape}. "
            "Give headings as yaw=, and times as times=."
        )
    if np.abs(points).max() > MAX_REACH:
        raise QuadmimicError(
            f"The waypoints go past {MAX_REACH / 1000:,.0f} km. Give them in metres, from an origin nearby."
        )
    return points


def _numbers(name: str, values: ArrayLike, count: int, least: float = -math.inf) -> np.ndarray:
    """[count], from that many or from one."""
    array = _array(name, values)
    if array.shape not in ((), (count,)):
        raise QuadmimicError(f"{name} must hold {count} numbers here, and its shape is {array.shape}.")
    if (array < least).any():
        raise QuadmimicError(f"{name} must be at least {least:g}, not {array.min():g}.")
    return np.broadcast_to(array, count)


def _increasing(times: np.ndarray) -> np.ndarray:
    if (early := np.diff(times) <= 0).any():
        index = int(early.argmax()) + 1
        raise QuadmimicError(
            f"times must increase, and waypoint {index + 1} is at {times[index]:g} s after {times[index - 1]:g} s."
        )
    return times
