"""A ground station's mission as a list of MAVLink items: QGroundControl's `.plan`, or the `QGC WPL` text file."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from quadmimic.base.errors import QuadmimicError
from quadmimic.paths.geography import Place

MAX_BYTES = 50_000_000
MAV_AUTOPILOT_ARDUPILOTMEGA = 3
SEA_LEVEL_FRAMES, HOME_FRAMES, TERRAIN_FRAMES = (0, 5), (3, 6), (10, 11)  # of MAV_FRAME
MISSION_SUFFIXES = (".plan", ".waypoints", ".json")
WPL_COLUMNS = 12
_WPL_HEADER = re.compile(r"^\W*QGC\s+WPL\s+(\d+)", re.IGNORECASE | re.MULTILINE)


class Item(NamedTuple):
    number: int  # as the ground station shows it, and as a jump names it
    command: int | str  # a MAV_CMD, or the kind of a complex item that holds no waypoints
    frame: int = 0  # a MAV_FRAME
    params: tuple[float, ...] = ()  # seven, of which the last three place it. NaN is unset.


class Mission(NamedTuple):
    path: Path
    items: list[Item]
    home: Place | None  # as planned
    speed: float | None  # m/s, until an item changes it
    for_ardupilot: bool  # which writes 0 for an unset yaw, and takes off where it stands
    unused: tuple[str, ...] = ()  # parts of the file beside its items


def is_mission(path: Path) -> bool:
    """By its content, as Mission Planner's files are often named .txt."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        top = file.read(1000)
    return path.suffix.lower() in MISSION_SUFFIXES or top.lstrip()[:1] == "{" or bool(_WPL_HEADER.search(top))


def read_mission(path: Path) -> Mission:
    if path.stat().st_size > MAX_BYTES:
        raise QuadmimicError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a mission. Split it.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise QuadmimicError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    if header := _WPL_HEADER.search(text):
        return _read_wpl(path, text, header)
    if text.lstrip()[:1] != "{":
        raise QuadmimicError(f"{path} is no mission: it is neither JSON, nor does it start with `QGC WPL 110`.")
    again = "Save it again from QGroundControl, as a .plan."
    try:
        return _read_plan(path, json.loads(text))
    except KeyError as error:
        raise QuadmimicError(f"{path} is not a whole plan: it lacks the key {error}. {again}") from None
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise QuadmimicError(f"{path} is not a valid plan: {error}. {again}") from None


def _read_plan(path: Path, plan: dict[str, Any]) -> Mission:
    mission, fence = plan["mission"], plan.get("geoFence", {})
    extras = {
        "the geofence": any(fence.get(shape) for shape in ("circles", "polygons", "polygon")),
        "the rally points": plan.get("rallyPoints", {}).get("points"),
    }
    items: list[Item] = []
    for entry in _flattened(mission["items"]):
        number = int(entry.get("doJumpId", items[-1].number + 1 if items else 1))
        if entry.get("type") == "ComplexItem":
            items.append(Item(number, str(entry["complexItemType"])))
            continue
        params = tuple(map(_number, entry["params"] + entry.get("coordinate", [])))  # old files hold the place apart
        if len(params) != 7:
            raise ValueError(f"item {number} has {len(params)} params, not 7")
        items.append(Item(number, int(entry["command"]), int(entry["frame"]), params))
    home = _place(*map(_number, mission.get("plannedHomePosition", (0, 0, 0))))
    speed = _number(mission.get("hoverSpeed"))  # cruiseSpeed is for fixed wings
    for_ardupilot = mission.get("firmwareType") == MAV_AUTOPILOT_ARDUPILOTMEGA
    unused = tuple(name for name, present in extras.items() if present)
    return Mission(path, items, home, speed if speed > 0 else None, for_ardupilot, unused)


def _flattened(entries: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A survey or a corridor scan holds the simple items that it stands for."""
    for entry in entries:
        yield from entry.get("TransectStyleComplexItem", {}).get("Items") or [entry]


def _read_wpl(path: Path, text: str, header: re.Match[str]) -> Mission:
    if header[1] not in ("110", "120"):
        raise QuadmimicError(f"{path} is QGC WPL {header[1]}. Save it from a ground station as QGC WPL 110.")
    items, above = [], text.count("\n", 0, header.end()) + 1
    for number, line in enumerate(text.split("\n")[above:], above + 1):
        row = line.strip()
        if row.startswith("#"):
            continue
        if not re.search(r"[\t;]", row) and row.count(",") == WPL_COLUMNS - 1:
            row = row.replace(",", " ")  # a spreadsheet's separator. Any other comma is a decimal mark.
        if not (cells := re.findall(r'[^\s;"]+', row)):
            continue
        if len(cells) != WPL_COLUMNS:
            raise QuadmimicError(
                f"{path}, line {number}: an item has {WPL_COLUMNS} values with tabs between them, not {len(cells)}."
            )
        try:
            index, _, frame, command, *params, _ = (_number(cell.replace(",", ".")) for cell in cells)
            items.append(Item(int(index), int(command), int(frame), tuple(params)))
        except ValueError as error:
            raise QuadmimicError(f"{path}, line {number}: {error}. Correct or remove it.") from None
    home = None
    # In version 110 item 0 is home, and is not flown. Mission Planner may give it no command.
    if header[1] == "110" and items and items[0].number == 0 and items[0].command in (0, 16):
        first = items.pop(0)
        latitude, longitude, altitude = first.params[4:]
        home = _place(latitude, longitude, altitude if first.frame in SEA_LEVEL_FRAMES else math.nan)
    return Mission(path, items, home, None, for_ardupilot=True)


def _number(value: Any) -> float:
    number = math.nan if value is None else float(value)
    if math.isinf(number):
        raise ValueError(f"{value} is not finite")
    return number


def is_placed(latitude: float, longitude: float) -> bool:
    """Ground stations write two zeros, or NaN, for no place."""
    return bool(latitude or longitude) and not math.isnan(latitude + longitude)


def _place(latitude: float, longitude: float, altitude: float) -> Place | None:
    return Place(latitude, longitude, altitude) if is_placed(latitude, longitude) else None
