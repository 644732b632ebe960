"""The Crazyflie's logs: the micro-SD deck's binary, and cfclient's CSVs, which are one file a log block."""

import re
import struct
import zlib
from array import array
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.tables import Table
from quadmimic.logs.formats.columns import Columns
from quadmimic.logs.records import MIN_ROWS, Say
from quadmimic.maths import ARRAYS
from quadmimic.physics.rotations import from_euler

USD_MAGIC = (b"\xbc\x01\x00", b"\xbc\x02\x00")  # with the version
USD_CLOCKS = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}  # by version: a timestamp's type, and its unit in s
USD_VARIABLES = 20  # the most that the deck logs for one event
BLOCK_VARIABLES = 13  # a block holds 26 bytes, and none that we read has under two
ENOUGH = (("motor.m1", "acc.z", "gyro.x"), ("motor.m1", "stateestimate.x", "stateestimate.qx"))  # for a log alone
SAME_BOOT = 5.0  # s by which the files of one connection may disagree on when the drone started
_VARIABLE = re.compile(rb"([\w.]+)\(([bBhHiIfe])\)")
_STARTED = re.compile(r"\d{8}T\d\d-\d\d-\d\d$")  # cfclient ends a file's name with this

# The firmware logs most things under several names. For the `cflib` map's: another, and the factor from that one.
_MILLIRADIAN = np.degrees(1e-3)
OTHER_NAMES = [
    *((f"{group}.{x}", f"{group}z.{x}", 1e-3) for group in ("stateestimate", "ctrltarget") for x in "xyz"),
    *((f"{group}.v{x}", f"{group}z.v{x}", 1e-3) for group in ("stateestimate", "ctrltarget") for x in "xyz"),
    ("gyro.x", "stateestimatez.rateroll", _MILLIRADIAN),
    ("gyro.y", "stateestimatez.ratepitch", -_MILLIRADIAN),
    ("gyro.z", "stateestimatez.rateyaw", _MILLIRADIAN),
    *((f"motor.m{motor}", f"pwm.m{motor}_pwm", 1.0) for motor in "1234"),
    *((f"rpm.m{motor}", f"motor.m{motor}_rpm", 1.0) for motor in "1234"),
    ("pm.vbat", "pm.vbatmv", 1e-3),
]
QUATERNION = [f"stateestimate.q{axis}" for axis in "xyzw"]
ANGLES = [[f"{group}.{angle}" for angle in ("roll", "pitch", "yaw")] for group in ("stateestimate", "stabilizer")]
PACKED_QUATERNION = "stateestimatez.quat"
OTHER_COLUMNS = {PACKED_QUATERNION, *(other for _, other, _ in OTHER_NAMES), *ANGLES[0], *ANGLES[1]}


def with_usual_names(columns: Columns) -> Columns:
    """Add the columns of the `cflib` map that the log has under other names."""
    for usual, other, factor in OTHER_NAMES:
        if other in columns and usual not in columns:
            columns.derive(usual, columns[other] * factor, other)
    if all(name in columns for name in QUATERNION):
        return columns
    if PACKED_QUATERNION in columns:
        source, quaternion = PACKED_QUATERNION, _unpacked(columns[PACKED_QUATERNION])
    elif angles := next((names for names in ANGLES if all(name in columns for name in names)), None):
        roll, pitch, yaw = np.radians(columns.stacked(angles))
        source, quaternion = angles[0], np.array(from_euler(ARRAYS, roll, -pitch, yaw))  # its pitch is inverted
    else:
        return columns
    for name, values in zip(QUATERNION, quaternion, strict=True):
        columns.derive(name, values, source)
    return columns


def _unpacked(packed: np.ndarray) -> np.ndarray:
    """Two bits say which part is the largest; each of the others has a sign and nine bits, up to √½."""
    bits = np.nan_to_num(packed).astype(np.int64)
    fields = bits >> np.array([[20], [10], [0]])
    others = np.where(fields & 512, -1, 1) * (fields & 511) / 511 * np.sqrt(0.5)
    is_largest = np.arange(4) == (bits[:, None] >> 30 & 3)
    parts = np.empty(is_largest.shape)
    parts[is_largest], parts[~is_largest] = np.sqrt(1 - (others**2).sum(axis=0)), others.T.ravel()
    return np.where(np.isnan(packed), np.nan, parts.T)


def read_usd(path: Path, name: str, wanted: set[str], say: Say) -> Columns:
    """A header declares the events; each record is an event's id, a time and its variables; a CRC ends the file."""
    data = path.read_bytes()
    try:
        version, start, events = _usd_header(data)
    except struct.error, ValueError, TypeError:
        raise QuadmimicError("it starts as a Crazyflie's micro-SD log, but its header is damaged.") from None
    whole = zlib.crc32(memoryview(data)[:-4]) == int.from_bytes(data[-4:], "little")
    places, skipped = _usd_records(data, start, len(data) - 4 * whole, events)
    if not whole:
        say(f"{name}: its checksum is wrong, as after a loss of power. Skipped {skipped:,} bytes that are not records.")

    if any(len(record.names or ()) == USD_VARIABLES + 2 for record in events.values()):  # with its id and time
        say(f"{name}: has the deck's limit of {USD_VARIABLES} variables in one event. It drops any listed after those.")

    columns = Columns(is_binary=True)
    for event in sorted(places, key=lambda event: len(places[event])):  # a variable in two events comes from the faster
        if len(places[event]) >= MIN_ROWS:
            windows = sliding_window_view(np.frombuffer(data, np.uint8), events[event].itemsize)
            records = windows[np.frombuffer(places[event], np.int64)].view(events[event])[:, 0]
            clock = records["time"] * USD_CLOCKS[version][1]
            for variable in wanted.intersection(records.dtype.names or ()) - {"time", "id"}:
                columns.values[variable], columns.clocks[variable] = records[variable], clock
    if not columns.values:
        raise QuadmimicError("it has no rows of acc, gyro, motor or stateEstimate. List them in the card's config.txt.")
    return columns


def _usd_header(data: bytes) -> tuple[int, int, dict[bytes, np.dtype]]:
    """The version, where the records start, and each event's record by its id."""
    version, count = struct.unpack_from("<HH", data, 1)
    place, events = 5, {}
    for _ in range(count):
        event = data[place : place + 2]
        place = data.index(0, place + 2) + 3  # past the event's name and its number of variables
        fields = {"id": "<u2", "time": USD_CLOCKS[version][0]}
        for number in range(struct.unpack_from("<H", data, place - 2)[0]):
            end = data.index(0, place)
            if not (declared := _VARIABLE.fullmatch(data, place, end)):
                raise ValueError
            variable, place = declared[1].decode().lower(), end + 1
            fields[f"{variable} {number}" if variable in fields else variable] = "<" + declared[2].decode()
        events[event] = np.dtype(list(fields.items()))
    if not events:
        raise ValueError
    return version, place, events


def _usd_records(data: bytes, place: int, end: int, events: dict[bytes, np.dtype]) -> tuple[dict[bytes, array], int]:
    """Where each event's records start, and how many bytes are damaged. A record counts if another follows it."""
    sizes = {event: record.itemsize for event, record in events.items()}
    any_id = re.compile(b"|".join(map(re.escape, sizes)))
    places, skipped = {event: array("q") for event in sizes}, 0
    while place < end:
        event = data[place : place + 2]
        after = place + sizes.get(event, end)
        if after == end or (after < end and data[after : after + 2] in sizes):
            places[event].append(place)
        else:
            found = any_id.search(data, place + 1, end)
            after = found.start() if found else end
            skipped += after - place
        place = after
    return places, skipped


def is_block(table: Table) -> bool:
    """Whether a CSV is one of several: a few of the firmware's variables, named by cfclient or too few alone."""
    variables = sum("." in name for name in table.names)
    enough = any(all(name in table for name in names) for names in ENOUGH)
    named = bool(_STARTED.search(table.path.stem))
    return "timestamp" in table and 0 < variables <= BLOCK_VARIABLES and (named or not enough)


class Block(NamedTuple):
    """One of cfclient's files."""

    path: Path
    time: np.ndarray  # s since the drone started
    values: dict[str, np.ndarray]

    @classmethod
    def of(cls, path: Path, table: Table, wanted: set[str]) -> Block:
        time = table.numbers("timestamp", allow_gaps=True) / 1000
        timed = np.isfinite(time)
        if timed.sum() < MIN_ROWS:
            raise QuadmimicError(f"it has only {timed.sum()} rows with a time.")
        names = [name for name in table.names if name in wanted and name != "timestamp"]
        return cls(path, time[timed], {name: table.numbers(name, allow_gaps=True)[timed] for name in names})

    @property
    def booted(self) -> float:
        """When the drone started, in s, as far as the file's name tells."""
        with suppress(ValueError, TypeError):
            started = datetime.strptime(_STARTED.search(self.path.stem)[0], "%Y%m%dT%H-%M-%S")  # type: ignore[index]
            return started.replace(tzinfo=UTC).timestamp() - float(self.time[0])
        return 0.0


def connections(blocks: Sequence[Block]) -> list[list[Block]]:
    """The blocks that share a folder and the drone's clock."""
    groups: list[list[Block]] = []
    for block in sorted(blocks, key=lambda block: (block.path.resolve().parent, block.booted)):
        last = groups[-1][-1] if groups else None
        if last and last.path.parent.samefile(block.path.parent) and block.booted - last.booted < SAME_BOOT:
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups


def joined(blocks: Sequence[Block]) -> Columns:
    """A block that was started twice has two files. A variable that is in two blocks is taken from the longer."""
    files: dict[tuple, list[Block]] = defaultdict(list)  # by their variables
    for block in sorted(blocks, key=lambda block: block.time[0]):
        earlier = files[tuple(block.values)]
        if earlier and block.time[0] <= earlier[-1].time[-1]:
            raise QuadmimicError(
                f"{earlier[-1].path.name} and {block.path.name} log the same variables at the same times. "
                "Give each flight a folder of its own."
            )
        earlier.append(block)
    columns = Columns()
    for parts in sorted(files.values(), key=lambda parts: sum(len(part.time) for part in parts)):
        clock = np.concatenate([part.time for part in parts])
        for name in parts[0].values:
            columns.values[name], columns.clocks[name] = np.concatenate([part.values[name] for part in parts]), clock
    return columns
