"""From a log file to signals in our units and frames."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.tables import MAX_BYTES, read_table
from quadmimic.dataset.logs.column_map import ColumnMap
from quadmimic.maths import ARRAYS
from quadmimic.physics.rotations import body_rates_from, continuous, frame, from_euler, to_body
from quadmimic.physics.state import State

MIN_ROWS = 10
ESSENTIALS = {"time": ("time",), "position": ("position",), "attitude": ("quaternion", "angles"), "motors": ("motors",)}
Say = Callable[[str], object]


@dataclass(frozen=True)
class Log:
    """Arrays with rows on their last axis. A row's command and target belong to that row's state."""

    name: str
    time: np.ndarray  # s
    states: np.ndarray  # [13, rows]
    motors: np.ndarray  # [rotors, rows], in rpm or PWM
    targets: np.ndarray | None  # [7, rows]
    specific_force: np.ndarray | None  # [3, rows], m/s², body
    battery: np.ndarray | None  # V
    in_pwm: bool

    @property
    def state(self) -> State:
        return State.of(self.states)

    @property
    def period(self) -> float:
        return float(np.median(np.diff(self.time)))

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Log":
        arrays: dict[str, Any] = {name: change(x) for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **arrays)


class _Arrays:
    """One drone of an `.npz` whose arrays are `[drones, rows]` or `[drones, channels, rows]`, as columns."""

    def __init__(self, arrays: dict[str, np.ndarray], drone: int) -> None:
        self._columns = {name: each[drone] for name, each in arrays.items() if each.ndim == 2}
        for name, each in arrays.items():
            if each.ndim == 3:
                self._columns.update({f"{name}_{index}": column for index, column in enumerate(each[drone])})

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._columns

    def numbers(self, name: str, allow_gaps: bool) -> np.ndarray:
        return self._columns[name.lower()]


def read_logs(path: Path, maps: dict[str, ColumnMap], say: Say) -> list[Log]:
    """A log for each drone in the file, by whichever of the `maps` fits its columns best."""
    sources: list[Any]
    if zipfile.is_zipfile(path):
        sources = _read_archive(path)
    else:
        sources = [
            read_table(path, {name for each in maps.values() for names in each.signals().values() for name in names})
        ]

    logs = []
    for drone, columns in enumerate(sources):
        name = path.name + (f", drone {drone}" if len(sources) > 1 else "")
        chosen = max(maps, key=lambda key: _fit(maps[key], columns))
        logs.append(_convert(name, _signals(name, columns, maps[chosen], chosen, say), maps[chosen]))
        say(f"{name}: read {len(logs[-1].time):,} rows at {1 / logs[-1].period:.4g} Hz, as {chosen}.")
    return logs


def _read_archive(path: Path) -> list[_Arrays]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES:,} bytes")
        with np.load(path) as stored:
            arrays = {name.lower(): np.asarray(each, float) for name, each in stored.items()}
        drones, rows = arrays["timestamps"].shape
        if not drones or any(
            each.ndim < 2 or (len(each), each.shape[-1]) != (drones, rows) for each in arrays.values()
        ):
            raise ValueError("its arrays' shapes disagree")
    except (OSError, ValueError, KeyError, TypeError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile) as error:
        raise QuadmimicError(
            f"{path} is an archive, but not a whole Logger file ({error}). Save a spreadsheet as CSV."
        ) from None
    return [_Arrays(arrays, drone) for drone in range(drones)]


def _fit(column_map: ColumnMap, columns: Any) -> tuple[bool, int, int]:
    """Higher for a better fit: it is not ruled out, it finds most signals, and the data confirm most of it."""
    found = column_map.signals()
    count = sum(all(name in columns for name in found[signal]) for signal in found if signal != "target_velocity")
    empty = [name in columns and not columns.numbers(name, allow_gaps=True).any() for name in column_map.empty]
    return all(empty), count, len(empty)


def _signals(name: str, columns: Any, column_map: ColumnMap, map_name: str, say: Say) -> dict[str, np.ndarray]:
    wanted = column_map.signals()
    absent = {signal: [column for column in names if column not in columns] for signal, names in wanted.items()}
    present = {signal: names for signal, names in wanted.items() if not absent[signal]}
    lacking = [what for what, options in ESSENTIALS.items() if not present.keys() & set(options)]
    partial = [signal for signal in wanted if 0 < len(absent[signal]) < len(wanted[signal])]
    if lacking or partial:
        missing = [column for signal in wanted for column in absent[signal]]
        lacking = list(dict.fromkeys([*lacking, *partial, *["targets"] * ("target_position" not in present)]))
        raise QuadmimicError(
            f"{name} is not enough to learn from: it has no {', no '.join(lacking)}. Read as {map_name}, it lacks "
            f"the columns {', '.join(missing) or 'for them'}. Log those too, or name your columns with --map."
        )
    if unread := wanted.keys() - present.keys():
        say(f"{name}: has no columns for {', '.join(sorted(unread))}.")

    signals = {
        signal: np.array([columns.numbers(column, allow_gaps=True) for column in names]) * column_map.factor(signal)
        for signal, names in present.items()
    }
    for signal, names in present.items():
        if (blank := np.isnan(signals[signal]).all(axis=1)).any():
            raise QuadmimicError(f"{name}: the column {names[np.argmax(blank)]} is empty. Fill it in or remove it.")
    usable = (np.abs(np.vstack(list(signals.values()))) < 1e12).all(axis=0)
    if "quaternion" in signals:
        usable &= signals["quaternion"].any(axis=0)  # motion capture writes zeros when it loses the drone
    time = np.where(usable, signals["time"][0], -np.inf)
    usable &= time > np.maximum.accumulate(np.append(-np.inf, time[:-1]))
    if usable.sum() < max(MIN_ROWS + column_map.commands_lag, len(usable) / 20):
        raise QuadmimicError(
            f"{name} has only {usable.sum()} of {len(usable)} rows that are whole and in order of time."
        )
    if not usable.all():
        say(f"{name}: left out {(~usable).sum():,} rows with an empty cell or a time that does not advance.")
    return {signal: values[:, usable] for signal, values in signals.items()}


def _convert(name: str, signals: dict[str, np.ndarray], column_map: ColumnMap) -> Log:
    time, position = signals["time"][0] - signals["time"][0, 0], signals["position"]
    quaternion = signals["quaternion"] if "quaternion" in signals else np.array(from_euler(ARRAYS, *signals["angles"]))
    quaternion = continuous(quaternion / np.linalg.norm(quaternion, axis=0))
    velocity = signals["velocity"] if "velocity" in signals else np.gradient(position, time, axis=1)
    if "angular_velocity" not in signals:
        rates = body_rates_from(quaternion, time)
    elif column_map.angular_velocity_frame == "world":
        rates = np.array(to_body(frame(tuple(quaternion)), tuple(signals["angular_velocity"])))
    else:
        rates = signals["angular_velocity"]

    sign = -1.0 if column_map.z_axis == "down" else 1.0
    flip = np.array([[1.0], [sign], [sign]])
    states = np.vstack([position * flip, quaternion[:3] * flip, quaternion[3], velocity * flip, rates * flip])
    targets = None
    if "target_position" in signals:
        yaw = np.unwrap(sign * signals.get("target_yaw", 0 * time))
        targets = np.vstack(
            [signals["target_position"] * flip, yaw, signals.get("target_velocity", 0 * position) * flip]
        )

    lag, rows = column_map.commands_lag, len(time) - column_map.commands_lag
    return Log(
        name, time[:rows], states[:, :rows], signals["motors"][:, lag:],
        None if targets is None else targets[:, lag:],
        (signals["accelerometer"] * flip)[:, :rows] if "accelerometer" in signals else None,
        signals["battery"][0, :rows] if "battery" in signals else None,
        column_map.motor_unit == "pwm",
    )  # fmt: skip
