"""A mission's items as the waypoints of a route. They mean what MAVLink's common.xml says for a multirotor."""

import math
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.paths.geography import MAX_RANGE, Place
from quadmimic.paths.mission_files import HOME_FRAMES, SEA_LEVEL_FRAMES, TERRAIN_FRAMES, Item, Mission, is_placed
from quadmimic.paths.route import CLIMB_SPEED, DESCENT_SPEED, FLOOR_MARGIN
from quadmimic.paths.timed_path import Routing, TimedPath

MISSION_SPEED = 5.0  # m/s, where the file states none
MAX_ITEMS = 100_000  # flown, with the repeats of jumps
LOCAL_NED, LOCAL_ENU = 1, 4  # of MAV_FRAME
GLOBAL_FRAMES = SEA_LEVEL_FRAMES + HOME_FRAMES + TERRAIN_FRAMES
SAME_PLACE = 0.05  # m; a place this near the last is that one, written again with other rounding
DEFAULT_SPEED_AGAIN = -2  # as a speed


class Command(IntEnum):
    """The MAV_CMDs that are flown."""

    WAYPOINT, LOITER_UNLIM, LOITER_TURNS, LOITER_TIME, RETURN_TO_LAUNCH, LAND, TAKEOFF = range(16, 23)
    LOITER_TO_ALT, SPLINE_WAYPOINT, VTOL_TAKEOFF, VTOL_LAND, DELAY = 31, 82, 84, 85, 93
    CONDITION_DELAY, CONDITION_YAW, DO_JUMP, DO_CHANGE_SPEED = 112, 115, 177, 178


TAKEOFFS, LANDINGS = (Command.TAKEOFF, Command.VTOL_TAKEOFF), (Command.LAND, Command.VTOL_LAND)
HELD = (Command.WAYPOINT, Command.SPLINE_WAYPOINT, Command.LOITER_TIME)  # their first parameter is a wait
PLACED = (*TAKEOFFS, *LANDINGS, *HELD, Command.LOITER_UNLIM, Command.LOITER_TURNS, Command.LOITER_TO_ALT)
OTHER_COMMANDS = {
    36: "ARC_WAYPOINT", 92: "GUIDED_ENABLE", 94: "PAYLOAD_PLACE", 113: "CONDITION_CHANGE_ALT",
    114: "CONDITION_DISTANCE", 179: "DO_SET_HOME", 181: "DO_SET_RELAY", 183: "DO_SET_SERVO", 189: "DO_LAND_START",
    195: "DO_SET_ROI_LOCATION", 197: "DO_SET_ROI_NONE", 201: "DO_SET_ROI", 203: "DO_DIGICAM_CONTROL",
    205: "DO_MOUNT_CONTROL", 206: "DO_SET_CAM_TRIGG_DIST", 208: "DO_PARACHUTE", 211: "DO_GRIPPER",
    530: "SET_CAMERA_MODE", 601: "DO_JUMP_TAG", 1000: "DO_GIMBAL_MANAGER_PITCHYAW", 2000: "IMAGE_START_CAPTURE",
    2001: "IMAGE_STOP_CAPTURE", 2500: "VIDEO_START_CAPTURE", 2501: "VIDEO_STOP_CAPTURE", 3000: "DO_VTOL_TRANSITION",
}  # fmt: skip
COMMAND_NAMES = {each.value: each.name for each in Command} | OTHER_COMMANDS


def mission_path(mission: Mission, routing: Routing) -> TimedPath:
    """From the floor at home, which is the origin."""
    places = (
        Place(each.params[4], each.params[5], math.nan)
        for each in mission.items
        if each.command in PLACED and each.frame in GLOBAL_FRAMES and is_placed(*each.params[4:6])
    )
    walk = _Walk(mission, routing.home or mission.home or next(places, None))
    for item in walk.in_order():
        walk.follow(item)
    poses = np.array(walk.poses)
    if poses[:, 2].max() <= FLOOR_MARGIN:
        raise QuadmimicError(f"{mission.path} never leaves the ground. Add a take-off or a waypoint with an altitude.")
    notes = [f"Not flown: {what}, {_listed(numbers)}." for what, numbers in walk.not_flown.items()]
    notes += [f"Not used: {part}." for part in mission.unused] + list(walk.assumed)
    if walk.home and not (routing.home or mission.home):
        notes.append("The mission has no home, so it starts under its first waypoint.")
    path = routing.path(poses[:, :3], notes, yaw=poses[:, 3], speeds=walk.speeds, holds=walk.holds)
    path.origin = walk.home
    return path


class _Walk:
    """Follows the items one by one, and gathers the poses that they lead through."""

    def __init__(self, mission: Mission, home: Place | None) -> None:
        self.mission, self.home = mission, home
        self.poses = [(0.0, 0.0, 0.0, 0.0)]  # x, y, z and yaw
        self.holds, self.speeds = [0.0], list[float]()
        self.defaults = {"ground": mission.speed or MISSION_SPEED, "climb": CLIMB_SPEED, "descent": DESCENT_SPEED}
        self.speed = dict(self.defaults)
        self.not_flown: dict[str, dict[int, None]] = {}  # the items' numbers, by what is not flown
        self.assumed: dict[str, None] = {}

    def in_order(self) -> Iterator[Item]:
        """The items as an autopilot takes them: with the repeats of jumps, up to one that ends the mission."""
        items, index, jumps, reached = self.mission.items, 0, Counter[int](), set()
        indices = {item.number: index for index, item in enumerate(items)}
        for _ in range(MAX_ITEMS):
            if index == len(items):
                break
            reached.add(index)
            item, index = items[index], index + 1
            if item.command != Command.DO_JUMP:
                yield item
                if item.command in (Command.RETURN_TO_LAUNCH, Command.LOITER_UNLIM):
                    break
            elif (repeats := item.params[1]) < 0:
                self.skip(item, "the endless repeats of ")
            elif jumps[index] < repeats:
                jumps[index] += 1
                if (target := item.params[0]) not in indices:
                    raise self.fault(item, f"it jumps to item {target:g}, and there is none.")
                index = indices[int(target)]
        else:
            raise QuadmimicError(f"{self.mission.path} has over {MAX_ITEMS:,} items, with its repeats. Split it.")
        for index in sorted(set(range(len(items))) - reached):
            self.skip(items[index], "the unreachable ")

    def follow(self, item: Item) -> None:
        x, y, z, yaw = self.poses[-1]
        match item.command:
            case command if command in PLACED:
                self.visit(item)
            case Command.RETURN_TO_LAUNCH if z > FLOOR_MARGIN:
                self.go(0.0, 0.0, z, yaw)
                self.go(0.0, 0.0, 0.0, yaw)
            case Command.DELAY | Command.CONDITION_DELAY if item.params[0] >= 0:  # −1 waits for a time of day
                self.holds[-1] += item.params[0]
            case Command.CONDITION_YAW if z > FLOOR_MARGIN and not math.isnan(item.params[0]):
                angle, _, direction, relative = item.params[:4]
                if relative == 1:
                    self.go(x, y, z, yaw + math.radians(angle if direction < 0 else -angle))
                else:
                    self.go(x, y, z, _turned_to(angle, yaw, direction))
            case Command.DO_CHANGE_SPEED:
                kind, speed = {2.0: "climb", 3.0: "descent"}.get(item.params[0], "ground"), item.params[1]
                if speed > 0 or speed == DEFAULT_SPEED_AGAIN:
                    self.speed[kind] = speed if speed > 0 else self.defaults[kind]
            case _:
                self.skip(item)

    def visit(self, item: Item) -> None:
        """Take-offs and landings are vertical. A waypoint that finds the drone on the ground takes off first."""
        x, y, z, yaw = self.poses[-1]
        to_x, to_y, to_z = self.position(item)
        heading = item.params[3]
        unset = math.isnan(heading) or (self.mission.for_ardupilot and heading == 0)
        has_yaw = item.command in (Command.WAYPOINT, Command.LOITER_UNLIM, *TAKEOFFS, *LANDINGS)
        to_yaw = _turned_to(heading, yaw) if has_yaw and not unset else yaw
        if to_z <= FLOOR_MARGIN:
            if item.command not in LANDINGS:
                raise self.fault(item, f"it is at {to_z:.1f} m from the ground at home, which is the floor. Raise it.")
            self.skip(item)
            return
        if z <= FLOOR_MARGIN or item.command in TAKEOFFS:
            self.go(x, y, to_z, yaw)
        self.go(to_x, to_y, to_z, to_yaw)
        if item.command in LANDINGS:
            self.go(to_x, to_y, 0.0, to_yaw)
        elif item.command in HELD and item.params[0] > 0:
            self.holds[-1] += item.params[0]
        elif item.command == Command.LOITER_TURNS:
            self.skip(item, "the circles of ")

    def position(self, item: Item) -> tuple[float, float, float]:
        """Where an item leads. What it leaves unset stays as it is, and a landing is approached level."""
        x, y, z, _ = self.poses[-1]
        first, second, height = item.params[4:]
        if item.frame == LOCAL_NED:
            place, height = (second, first), -height
        elif item.frame == LOCAL_ENU:
            place = (first, second)
        elif item.frame not in GLOBAL_FRAMES:
            raise self.fault(item, f"its frame is {item.frame}. Give altitudes above home, terrain or sea level.")
        elif math.isnan(first) != math.isnan(second):
            raise self.fault(item, "it has only one of a latitude and a longitude. Give both.")
        elif self.home is None or not is_placed(first, second):
            place = (x, y)
        elif np.isnan(place := tuple(self.home.offsets(first, second).tolist())).any():
            raise self.fault(
                item, f"{first:g}, {second:g} is not within {MAX_RANGE / 1000:g} km of home, at "
                f"{self.home.latitude:g}, {self.home.longitude:g}. Check both, and that latitude comes first.",
            )  # fmt: skip
        if not math.dist(place, (x, y)) > SAME_PLACE or (item.command in TAKEOFFS and self.mission.for_ardupilot):
            place = (x, y)
        if height == 0 or math.isnan(height) or item.command in LANDINGS:
            return place[0], place[1], z
        if item.frame in TERRAIN_FRAMES:
            self.assumed["Altitudes above terrain are flown as above home, so the ground must be flat."] = None
        elif item.frame in SEA_LEVEL_FRAMES:
            if self.home is None or math.isnan(self.home.altitude):
                raise self.fault(item, "its altitude is above sea level, and home's is not given. Set a home.")
            height -= self.home.altitude
        return place[0], place[1], height

    def go(self, x: float, y: float, z: float, yaw: float) -> None:
        if (x, y, z, yaw) == (last := self.poses[-1]):
            return
        level, rise = math.dist((x, y), last[:2]), z - last[2]
        seconds = max(level / self.speed["ground"], rise / self.speed["climb"], -rise / self.speed["descent"])
        self.speeds.append(round(math.hypot(level, rise) / seconds, 9) if seconds else self.speed["ground"])
        self.poses.append((x, y, z, yaw))
        self.holds.append(0.0)

    def skip(self, item: Item, part: str = "") -> None:
        name = str(item.command)
        if isinstance(item.command, int):
            name = f"{COMMAND_NAMES[item.command]} ({name})" if item.command in COMMAND_NAMES else f"command {name}"
        self.not_flown.setdefault(part + name, {})[item.number] = None

    def fault(self, item: Item, message: str) -> QuadmimicError:
        return QuadmimicError(f"{self.mission.path}, item {item.number}: {message}")


def _turned_to(heading: float, yaw: float, direction: float = 0.0) -> float:
    """The yaw after a turn to a compass `heading` in degrees: clockwise for 1, anticlockwise for −1, or the shorter."""
    turn = math.remainder(math.radians(90 - heading) - yaw, math.tau)
    return yaw + (turn - math.copysign(math.tau, turn) if turn * direction > 1e-9 else turn)


def _listed(numbers: dict[int, None]) -> str:
    return f"item{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
