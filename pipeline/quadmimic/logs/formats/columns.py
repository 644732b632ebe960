"""From named columns, through a column map, to a recording."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import shipped_names
from quadmimic.base.tables import Table
from quadmimic.logs.column_map import SHIPPED_MAPS, ColumnMap
from quadmimic.logs.records import MIN_ROWS, Origin, Recording, Say, Series, interpolated, z_up
from quadmimic.maths import ARRAYS
from quadmimic.physics.rotations import from_euler

COMMANDED = ("motors", "target_position", "target_yaw", "target_velocity")
RENAMED = {"angles": "quaternion", "angular_velocity": "body_rates", "accelerometer": "specific_force"}


@dataclass
class Columns:
    """By their names in lower case. Those of a `table` are read when they are asked for."""

    values: dict[str, np.ndarray] = field(default_factory=dict)
    clocks: dict[str, np.ndarray] = field(default_factory=dict)  # s, of those that are not on the map's time column
    table: Table | None = None
    is_binary: bool = False  # as the firmware wrote them, so nobody can have changed their units

    def __contains__(self, name: str) -> bool:
        return name in self.values or (self.table is not None and name in self.table)

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.values or self.table is None:
            return self.values[name]
        return self.table.numbers(name, allow_gaps=True)

    def derive(self, name: str, values: np.ndarray, source: str) -> None:
        """Add a column on the clock of `source`."""
        self.values[name] = values
        if source in self.clocks:
            self.clocks[name] = self.clocks[source]

    def stacked(self, names: Iterable[str]) -> np.ndarray:
        """On the clock of the first."""
        first, *others = names
        rows = [self[first]]
        for name in others:
            if self.clocks.get(name) is self.clocks.get(first):
                rows.append(self[name])
            else:
                rows.append(interpolated(self.clocks[first], Series(self.clocks[name], self[name][None]))[0])
        return np.array(rows, np.result_type(np.float32, *rows))


def mapped(name: str, columns: Columns, maps: dict[str, ColumnMap], say: Say) -> Recording:
    """By whichever of the `maps` fits the columns best."""
    chosen = max(maps, key=lambda key: _fit(maps[key], columns))
    column_map, shipped = maps[chosen], chosen in shipped_names(SHIPPED_MAPS, ".toml")
    wanted = {signal: names for signal, names in column_map.signals().items() if signal != "time" or not columns.clocks}
    absent = {signal: [column for column in names if column not in columns] for signal, names in wanted.items()}
    sources = {RENAMED.get(signal, signal): ", ".join(names) for signal, names in absent.items() if names}
    present = {signal: names for signal, names in wanted.items() if not absent[signal]}
    if "time" not in present and not columns.clocks:
        raise QuadmimicError(
            f"it has no time. Read as {chosen}, it lacks the column {column_map.time or 'for it'}. See --map."
        )
    for signal in wanted:
        if 0 < len(absent[signal]) < len(wanted[signal]):
            say(f"{name}: left out {signal}, which lacks the column {', '.join(absent[signal])}.")
    if not shipped and (unread := [signal for signal in wanted if absent[signal] == list(wanted[signal])]):
        say(f"{name}: has no columns for {', '.join(unread)}.")
    if "motors" in present:
        present["motors"] += tuple(each for each in column_map.more_motors if each.lower() in columns)
    if "quaternion" in present:
        present.pop("angles", None)

    shared = columns[present.pop("time")[0]] * column_map.factor("time") if "time" in present else None
    signals = {}
    for signal, names in present.items():
        time, values = columns.clocks.get(names[0], shared), columns.stacked(names)
        assert time is not None
        if len(time) < MIN_ROWS + column_map.commands_lag:
            raise QuadmimicError(f"it has only {len(time)} rows.")
        if (blank := np.isnan(values).all(axis=1)).any():
            say(f"{name}: left out {signal}, as the column {names[np.argmax(blank)]} is empty.")
            sources[RENAMED.get(signal, signal)] = f"values, as {names[np.argmax(blank)]} is empty"
            continue
        values *= column_map.factor(signal)
        lag, rows = column_map.commands_lag, len(time) - column_map.commands_lag
        signals[signal] = Series(time[:rows], values[:, lag:] if signal in COMMANDED else values[:, :rows])
    origin = Origin(chosen, is_native=shipped and columns.is_binary, units_known=shipped)
    return Recording(name, origin, _in_our_terms(signals, column_map), column_map.drive, sources)


def _fit(column_map: ColumnMap, columns: Columns) -> tuple[bool, int, int]:
    """Higher for a better fit: it is not ruled out, it finds most signals, and the data confirm most of it."""
    found = column_map.signals()
    count = sum(all(name in columns for name in found[signal]) for signal in found if signal != "target_velocity")
    known = [name for name in column_map.empty if name in columns]
    return not any(np.nan_to_num(columns[name]).any() for name in known), count, len(known)


def _in_our_terms(signals: dict[str, Series], column_map: ColumnMap) -> dict[str, Series]:
    if "angles" in signals:
        time, angles = signals.pop("angles")
        signals["quaternion"] = Series(time, np.array(from_euler(ARRAYS, *angles)))
    if column_map.angular_velocity_frame == "world" and "angular_velocity" in signals:
        signals["world_rates"] = signals.pop("angular_velocity")
    axes = {name: (name.startswith("target") and column_map.target_z_axis) or column_map.z_axis for name in signals}
    z_up({name: series for name, series in signals.items() if axes[name] == "down"})
    return {RENAMED.get(name, name): series for name, series in signals.items()}
