"""Targets for one flight: a named signal, a waypoint CSV or a Crazyswarm polynomial CSV."""

from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.tables import Table, read_table
from quadmimic.simulation import signals
from quadmimic.simulation.flight import AXES

HEIGHT = 1.0  # m, of named signals and of files that stay on the ground plane
DEFAULT_SECONDS, MAX_SECONDS = 10.0, 3600.0
SETTLE_SECONDS = 2.0  # flown on after a file's last target
WAYPOINT_SPEED = 0.5  # m/s, between waypoints that have no times
TIME_COLUMNS = ("t", "time")
POLYNOMIAL_COLUMNS = tuple(f"{axis}^{power}" for axis in AXES for power in range(8))
NAMES = (*signals.FAMILIES, "hover")


def load_trajectory(source: str | Path, rate: int, seconds: float | None = None, seed: int = 0) -> np.ndarray:
    """[steps, 7]: x, y, z, yaw and velocity at each control step."""
    name, path = str(source).lower(), Path(source)
    if name in NAMES and not path.is_file():
        return _named(name, _times(DEFAULT_SECONDS if seconds is None else seconds, rate), seed)
    if not path.exists() and not path.suffix:
        raise unknown("signal", name, NAMES)
    table = read_table(path, (*TIME_COLUMNS, *AXES, "duration", *POLYNOMIAL_COLUMNS))
    return (_polynomials if "x^0" in table else _waypoints)(table, rate, seconds)


def _times(seconds: float, rate: int) -> np.ndarray:
    if not 0.1 <= seconds <= MAX_SECONDS:
        raise QuadmimicError(f"A flight lasts from 0.1 to {MAX_SECONDS:g} s, not {seconds:g}. Times are in seconds.")
    return np.arange(max(3, round(seconds * rate))) / rate


def _with_velocity(pose: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.vstack([pose, np.gradient(pose[:3], times, axis=1)]).T


def _named(name: str, times: np.ndarray, seed: int) -> np.ndarray:
    pose, rng = np.zeros((4, len(times))), np.random.default_rng(abs(seed))
    if name == "lemniscate":
        pose[:2] = signals.lemniscate(times, amplitude=1.0, frequency=0.2)
    elif name != "hover":
        pose = np.array([0.6 * signals.FAMILIES[name][0](rng, times) for _ in AXES])
    pose[2] += HEIGHT
    targets = _with_velocity(pose, times)
    targets[:, 4:] *= name not in signals.STEPPED
    return targets


def _require(table: Table, names: tuple[str, ...], kind: str) -> None:
    if missing := [name for name in names if name not in table]:
        raise QuadmimicError(f"{table.path} lacks these columns of a {kind} file: {', '.join(missing)}.")


def _waypoints(table: Table, rate: int, seconds: float | None) -> np.ndarray:
    """Straight lines between the waypoints."""
    _require(table, AXES[:3], "waypoint")
    if odd := [
        name
        for name in table.names
        if name.startswith(("yaw", "time", "t ", "t(", "t_")) and name not in (*TIME_COLUMNS, "yaw")
    ]:
        raise QuadmimicError(f"{table.path} has a column {odd[0]!r}. Name it t, in seconds, or yaw, in radians.")
    points = np.array([table.numbers(axis) if axis in table else np.zeros(len(table.rows)) for axis in AXES])
    if np.abs(np.diff(points[3], prepend=0)).max() > 2 * np.pi + 1e-6:
        raise QuadmimicError(f"{table.path}: yaw jumps by more than a turn, so it looks like degrees. Give radians.")
    points[3] = np.unwrap(points[3])
    if clock := next((name for name in TIME_COLUMNS if name in table), None):
        arrivals = table.numbers(clock)
        if (stalled := np.diff(arrivals) <= 0).any():
            raise QuadmimicError(
                f"{table.path}, line {table.lines[np.argmax(stalled) + 1]}: {clock} does not increase."
            )
    else:
        legs = np.linalg.norm(np.diff(points[:3], axis=1, prepend=points[:3, :1]), axis=0) / WAYPOINT_SPEED
        arrivals = np.cumsum(np.maximum(legs, 1 / rate))
    arrivals = arrivals - arrivals[0]
    times = _times(arrivals[-1] + SETTLE_SECONDS if seconds is None else seconds, rate)
    return _lifted(_with_velocity(np.array([np.interp(times, arrivals, axis) for axis in points]), times))


def _polynomials(table: Table, rate: int, seconds: float | None) -> np.ndarray:
    _require(table, ("duration", *POLYNOMIAL_COLUMNS), "Crazyswarm")
    durations = table.numbers("duration")
    if (durations <= 0).any():
        raise QuadmimicError(f"{table.path}, line {table.lines[np.argmax(durations <= 0)]}: duration must be above 0.")
    coefficients = np.array([table.numbers(name) for name in POLYNOMIAL_COLUMNS]).reshape(4, 8, -1)
    ends = np.cumsum(durations)
    times = _times(ends[-1] + SETTLE_SECONDS if seconds is None else seconds, rate)
    piece = np.minimum(np.searchsorted(ends, times, side="right"), len(ends) - 1)
    within = np.minimum(times, ends[-1]) - (ends - durations)[piece]
    pose = (coefficients[:, :, piece] * within ** np.arange(8)[:, None]).sum(axis=1)
    return _lifted(_with_velocity(pose, times))


def _lifted(targets: np.ndarray) -> np.ndarray:
    """Crazyswarm flies a path relative to a hover, so one that never leaves z = 0 is meant to be in the air."""
    if not np.abs(targets).max() < 1e6:
        raise QuadmimicError("The trajectory goes past 1,000 km. Give it in metres.")
    targets[:, 2] += HEIGHT * (np.abs(targets[:, 2]).max() < 1e-6)
    return targets
