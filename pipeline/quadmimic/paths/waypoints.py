"""A file of points to fly through, with or without times, yaw and derivatives."""

import math

import numpy as np

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.tables import Table
from quadmimic.paths import curves, headings
from quadmimic.paths.columns import find_columns
from quadmimic.paths.route import FLOOR_MARGIN, UNDER_THE_FLOOR, Route

WAYPOINT_SPEED, WAYPOINT_TURN_RATE = 0.5, math.pi / 2  # m/s and rad/s, between waypoints that have no times
DRONE_COLUMNS = ("id", "drone", "drone_id", "drone id", "cf", "cf_id", "uav", "uav_id", "agent", "robot", "vehicle")
FASTEST, FAR = 50.0, 100.0  # m/s on average, and m; past these, lengths with no unit may not be metres
MISMATCH = 0.3  # of a derivative's column against the change of what it derives from
DECIMALS = 9  # to which a repeated row agrees


class _Points:
    """One drone's rows of a table, by quantity, with a record of the columns used."""

    def __init__(self, table: Table, drone: str | None) -> None:
        self.table, self.columns = table, find_columns(table)
        self.notes: list[str] = []
        self.used: set[str] = set()
        self.rows = self._rows_of(drone)

    def read(self, *quantities: str, factor: float = 1.0) -> np.ndarray:
        """[rows, quantities], in SI units. `factor` is for a column that states none."""
        columns = [self.columns[quantity] for quantity in quantities]
        self.used.update(each.name for each in columns)
        return np.column_stack([self.table.numbers(each.name)[self.rows] * (each.factor or factor) for each in columns])

    def _rows_of(self, drone: str | None) -> np.ndarray:
        column, labels = next(iter(self.table.labels.items()), ("", []))
        drones = list(dict.fromkeys(labels))
        if drone is None:
            if 1 < len(drones) < len(labels) and self._share_ids(labels):  # else the ids number the waypoints
                listed = ", ".join(drones[:10]) + ", ..." * (len(drones) > 10)
                raise QuadmimicError(
                    f"{self.table.path} holds several drones, by {column}: {listed}. Choose with --drone."
                )
            return np.arange(len(self.table))
        if drone not in drones:
            raise unknown("drone", drone, drones)
        self.used.add(column)
        return np.flatnonzero(np.array(labels) == drone)

    def _share_ids(self, labels: list[str]) -> bool:
        """Whether some id has two different rows, which a repeated waypoint's has not."""
        values = (self.table.numbers(self.columns[name].name) for name in "txyz" if name in self.columns)
        return len(set(zip(labels, *values, strict=True))) > len(set(labels))

    def drop_repeats(self, values: np.ndarray) -> None:
        """A timed row may come only once. A path with no times may return to a point, but not stay on it."""
        values = values.round(DECIMALS)
        if "t" in self.columns:
            kept = np.sort(np.unique(values, axis=0, return_index=True)[1])
        else:
            kept = np.flatnonzero(np.diff(values, axis=0, prepend=np.nan).any(axis=1))
        if dropped := len(values) - len(kept):
            self.notes.append(f"Dropped {dropped} repeated row{'s' * (dropped > 1)}.")
        self.rows = self.rows[kept]


def read_waypoints(table: Table, drone: str | None = None) -> Route:
    points = _Points(table, drone)
    timed, length = "t" in points.columns, _length_factor(points)
    points.drop_repeats(points.read(*(name for name in ("t", "x", "y", "z", "yaw") if name in points.columns)))
    position = points.read(*"xyz", factor=length or 1.0)
    legs = np.linalg.norm(np.diff(position, axis=0), axis=1)
    gaps = _gaps(points) if timed else np.where(legs > 0, legs / WAYPOINT_SPEED, np.inf)
    yaw, angle = _yaw(points, gaps)
    if not timed:
        gaps = np.maximum(legs / WAYPOINT_SPEED, np.abs(np.diff(yaw[:, 0])) / WAYPOINT_TURN_RATE).clip(min=1e-6)
    knots = np.append(0.0, np.cumsum(gaps))
    if not (np.isfinite(knots[-1]) and (np.diff(knots) > 0).all()):
        raise QuadmimicError(f"{table.path} holds numbers too large to be a path.")
    if length is None:
        _check_metres(points, position, legs.sum() / max(knots[-1], 1.0))

    if timed:
        derivatives = [[prefix + axis for axis in "xyz"] for prefix in "vaj"]
        moving = curves.with_given_derivatives(knots, _agreeing(points, gaps, position, derivatives, length or 1.0))
        turning = curves.with_given_derivatives(knots, _agreeing(points, gaps, yaw, [["yaw_rate"]], angle))
    else:
        moving, turning = (curves.through(knots, each, timed=False) for each in (position, yaw))
    route = Route(lambda times: np.concatenate([moving(times), turning(times)], axis=2), knots[-1], points.notes)
    route.note_unused([name for name in table.names if name not in points.used])
    _clear_the_floor(route, points, position[:, 2])
    return route


def _length_factor(points: _Points) -> float | None:
    """The unit for lengths that state none: that of the axes that do."""
    stated = [points.columns[axis].factor for axis in "xyz"]
    if None in stated and set(stated) - {None, 1.0}:
        bare = points.columns["xyz"[stated.index(None)]].name
        raise QuadmimicError(f"{points.table.path}: {bare!r} has no unit, and another axis is not in metres. State it.")
    return next(filter(None, stated), None)


def _check_metres(points: _Points, position: np.ndarray, speed: float) -> None:
    remedy = "If its lengths are not metres, name the unit, as in x[mm]."
    if speed > FASTEST:
        raise QuadmimicError(f"{points.table.path} moves at {speed:,.0f} m/s. {remedy}")
    if (reach := np.abs(position).max()) >= FAR:
        points.notes.append(f"The path reaches {reach:,.0f} m. {remedy}")


def _gaps(points: _Points) -> np.ndarray:
    gaps = np.diff(points.read("t")[:, 0])
    if (gaps <= 0).any():
        raise points.table.fault(
            points.rows[np.argmax(gaps <= 0) + 1], f"{points.columns['t'].name} does not increase."
        )
    return gaps


def _yaw(points: _Points, gaps: np.ndarray) -> tuple[np.ndarray, float]:
    """[rows, 1] in radians, and the factor that took it there."""
    if "yaw" not in points.columns:
        return np.zeros((len(points.rows), 1)), 1.0
    name, factor = points.columns["yaw"]
    factor = factor or headings.yaw_factor(points.read("yaw")[:, 0], gaps, f"{points.table.path}: {name}", points.notes)
    yaw = points.read("yaw", factor=factor)
    if headings.is_wrapped(yaw[:, 0], gaps):
        points.notes.append("Yaw is wrapped, so it turns the short way across each jump.")
        yaw = np.unwrap(yaw, axis=0)
    return yaw, factor


def _agreeing(
    points: _Points, gaps: np.ndarray, values: np.ndarray, derivatives: list[list[str]], factor: float
) -> list[np.ndarray]:
    """`values`, and the file's derivatives of them up to the first that is absent or belongs to some other motion."""
    given = [values]
    for quantities in derivatives:
        if not len(gaps) or not all(quantity in points.columns for quantity in quantities):
            break
        stated, change = points.read(*quantities, factor=factor), np.diff(given[-1], axis=0)
        implied = (stated[1:] + stated[:-1]) / 2 * gaps[:, None]
        if np.median(gaps) <= curves.DENSE_GAP:
            # Summed over spans, so that the rounding of close rows does not count.
            spans = np.arange(0, len(gaps), max(1, round(curves.DENSE_GAP / np.median(gaps))))
            miss, change = (np.add.reduceat(each, spans) for each in (implied - change, change))
            agrees = bool(np.linalg.norm(miss) <= MISMATCH * np.linalg.norm(change) + 1e-6)
        else:  # between waypoints a path may stop or swing, so only a wrong unit shows
            agrees = len(given) > 1 or np.abs(implied).max() <= 10 * np.abs(change).max() + 1.0
        if not agrees:
            names = ", ".join(points.columns[quantity].name for quantity in quantities)
            points.notes.append(f"The path does not move as {names} say, so they are worked out from it instead.")
            break
        given.append(stated)
    return given


def _clear_the_floor(route: Route, points: _Points, heights: np.ndarray) -> None:
    under = heights < -FLOOR_MARGIN
    if under.any() and heights.max() < FLOOR_MARGIN:
        raise QuadmimicError(f"{points.table.path} {UNDER_THE_FLOOR}")
    if under.any() and abs(heights[0]) > FLOOR_MARGIN:
        row = np.argmax(under)
        raise points.table.fault(
            points.rows[row], f"z is {heights[row]:g} m, which is under the floor. Raise the path."
        )
    if under.any() or heights.max() < FLOOR_MARGIN:
        route.lift_clear(heights.min())
