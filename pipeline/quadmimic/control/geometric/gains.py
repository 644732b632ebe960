"""All the stages' gains together, and the tables and TOML files that hold their schedules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.recipes import locate, read_toml, to_toml
from quadmimic.control.arguments import MAX_MAGNITUDE
from quadmimic.control.geometric.allocation import AllocationGains
from quadmimic.control.geometric.attitude import AttitudeGains
from quadmimic.control.geometric.estimate import EstimateGains
from quadmimic.control.geometric.position import PositionGains
from quadmimic.control.geometric.schedule import Descriptors
from quadmimic.maths import Maths
from quadmimic.maths.rows import Rows
from quadmimic.physics.state import LEVELS

SHIPPED_SCHEDULES = Path(__file__).parent / "schedules"


@dataclass(frozen=True)
class Gains(AllocationGains, AttitudeGains, PositionGains, EstimateGains):
    """Every gain of the law, for one drone and period."""


Scheduler = Callable[[Maths, Descriptors], Gains]

GAIN_NAMES = tuple(each.name for each in fields(Gains))
COLUMNS = ("log_value", *Descriptors._fields)


def default_schedule() -> np.ndarray:
    """A schedule is an array of [LEVELS, GAIN_NAMES, COLUMNS]. This one holds the stages' defaults."""
    return np.array([[each.metadata[level] for each in fields(Gains)] for level in LEVELS])


def schedule_from(stored: np.ndarray, names: Sequence[str], columns: Sequence[str]) -> np.ndarray:
    """Today's schedule from one with other rows and columns. A missing gain gets its default, and a missing slope 0."""
    schedule = default_schedule()
    rows = [GAIN_NAMES.index(name) for name in names]
    schedule[:, rows] = 0.0
    schedule[np.ix_(range(len(LEVELS)), rows, [COLUMNS.index(name) for name in columns])] = stored
    return schedule


def scheduled(table: Rows, xp: Maths, descriptors: Descriptors) -> Gains:
    """`table` is [COLUMNS, GAIN_NAMES] in single precision: one level of a schedule, transposed."""
    rows = xp.rows
    return Gains(*rows.unstack(rows.exp(rows.matmul(rows.stack((1.0, *descriptors)), table))))


def load_schedule(source: str | Path) -> np.ndarray:
    """From a shipped name or a TOML file. A gain that the file lacks gets its default."""
    path = locate(source, "gains file", SHIPPED_SCHEDULES, ".toml")
    stored, schedule = read_toml(path), default_schedule()
    if not any(isinstance(stored.get(level), Mapping) for level in LEVELS):
        raise QuadmimicError(f"{path} is not a file of geometric gains: it has no [rpm] or [rates] table.")
    for level, gains in stored.items():
        if level not in LEVELS or not isinstance(gains, Mapping):
            raise QuadmimicError(f"{path} has {level!r} outside its tables. Put each gain under [rpm] or [rates].")
        for name, row in gains.items():
            if name not in GAIN_NAMES:
                raise unknown("gain", name, GAIN_NAMES)
            if not _is_a_gain(row):
                raise QuadmimicError(
                    f"In {path}, {name} under [{level}] must be a positive value and up to {len(COLUMNS) - 1} slopes."
                )
            schedule[list(LEVELS).index(level), GAIN_NAMES.index(name)] = (np.log(row[0]), *Descriptors(*row[1:]))
    return schedule


def _is_a_gain(row: object) -> bool:
    if not (isinstance(row, list) and 1 <= len(row) <= len(COLUMNS)):
        return False
    return all(type(each) in (int, float) and abs(each) < MAX_MAGNITUDE for each in row) and row[0] > 0


def schedule_toml(schedule: np.ndarray) -> str:
    def row(values: np.ndarray) -> list[float]:
        return [float(f"{np.exp(values[0]):.4g}"), *(round(float(slope), 3) for slope in values[1:])]

    levels = {
        level: dict(zip(GAIN_NAMES, map(row, table), strict=True))
        for level, table in zip(LEVELS, schedule, strict=True)
    }
    return f"# Each gain's value, then its slopes on: {', '.join(Descriptors._fields)}.\n{to_toml(levels)}"
