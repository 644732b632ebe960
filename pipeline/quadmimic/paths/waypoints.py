"""A file of points to fly through, with or without times, yaw and derivatives."""

import math

import numpy as np

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.tables import Table
from quadmimic.maths import ARRAYS
from quadmimic.paths import curves, headings
from quadmimic.paths.columns import find_columns
from quadmimic.paths.geography import MAX_RANGE, Place
from quadmimic.paths.route import DEFAULT_SPEED, FLOOR_MARGIN
from quadmimic.paths.timed_path import UNDER_THE_FLOOR, Routing, TimedPath, lift_clear, unused_columns
from quadmimic.physics.rotations import frame, heading

QUATERNION = ("qx", "qy", "qz", "qw")
TUM_COLUMNS = ("timestamp", "tx", "ty", "tz", *QUATERNION)
DRONE_COLUMNS = ("id", "drone", "drone_id", "drone id", "cf", "cf_id", "uav", "uav_id", "agent", "robot", "vehicle")
FASTEST, FAR = 50.0, 100.0  # m/s on average, and m; past these, lengths with no unit may not be metres
# x and y look like degrees where they span less than this, which is 11 km, this far from 0, and this share of that.
DEGREES_SPAN, DEGREES_OFFSET, DEGREES_SHARE = 0.1, 3.0, 0.005
UNIT_NORM = 0.05  # by which a quaternion's norm may miss 1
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


def read_waypoints(table: Table, drone: str | None, routing: Routing) -> TimedPath:
    """Samples of a trajectory are followed as they are given. Any other points are the waypoints of a route."""
    points = _Points(table, drone)
    timed, geographic = "t" in points.columns, "x" not in points.columns
    length = points.columns["z"].factor or 1.0 if geographic else _length_factor(points)
    pose = ("t", "x", "y", "lat", "lon", "z", *(("yaw",) if "yaw" in points.columns else QUATERNION))
    points.drop_repeats(points.read(*(name for name in pose if name in points.columns)))
    position, origin = (
        _geographic(points, routing.home) if geographic else (points.read(*"xyz", factor=length or 1.0), None)
    )
    legs = np.linalg.norm(np.diff(position, axis=0), axis=1)
    gaps = _gaps(points) if timed else np.where(legs > 0, legs / DEFAULT_SPEED, np.inf)
    yaw, angle = _yaw(points, gaps)
    knots = np.append(0.0, np.cumsum(gaps if timed else legs / DEFAULT_SPEED))
    if not np.isfinite(knots[-1]) or (timed and (np.diff(knots) <= 0).any()):
        raise QuadmimicError(f"{table.path} holds numbers too large to be a path.")
    if length is None:
        _check_metres(points, position, legs.sum() / max(knots[-1], 1.0))
    position[:, 2] += _lift(points, position[:, 2])

    derivatives = [[prefix + axis for axis in "xyz"] for prefix in "vaj"] if timed else []
    given = _agreeing(points, gaps, position, derivatives, length or 1.0)
    if timed and (len(given) > 1 or curves.are_samples(knots, position)):
        moving = curves.with_given_derivatives(knots, given)
        turning = curves.with_given_derivatives(knots, _agreeing(points, gaps, yaw, [["yaw_rate"]], angle))
        path = TimedPath(lambda times: np.concatenate([moving(times), turning(times)], axis=2), knots[-1], points.notes)
    else:
        path = routing.path(position, points.notes, times=knots if timed else None, yaw=yaw[:, 0])
    path.notes += unused_columns([name for name in table.names if name not in points.used])
    path.origin = origin
    return path


def _geographic(points: _Points, home: Place | None) -> tuple[np.ndarray, Place]:
    """[rows, 3] in metres, and their origin: `home`, or else the ground under the first row."""
    latitude, longitude, height = points.read("lat", "lon", "z").T
    origin = home or Place(float(latitude[0]), float(longitude[0]), math.nan)
    offsets = origin.offsets(latitude, longitude)
    if (strays := np.isnan(offsets[:, 0])).any():
        message = f"this is not a latitude and a longitude in degrees, within {MAX_RANGE / 1000:g} km of the start."
        raise points.table.fault(points.rows[strays.argmax()], message)
    points.notes.append(f"{points.columns['z'].name} is flown as the height above the ground.")
    return np.column_stack([offsets, height]), origin


def _length_factor(points: _Points) -> float | None:
    """The unit for lengths that state none: that of the axes that do."""
    stated = [points.columns[axis].factor for axis in "xyz"]
    if None in stated and set(stated) - {None, 1.0}:
        bare = points.columns["xyz"[stated.index(None)]].name
        raise QuadmimicError(f"{points.table.path}: {bare!r} has no unit, and another axis is not in metres. State it.")
    return next(filter(None, stated), None)


def _check_metres(points: _Points, position: np.ndarray, speed: float) -> None:
    span, offset = np.ptp(position[:, :2], axis=0).max(), np.abs(position[:, :2]).max()
    is_tum = points.columns["x"].name == "tx"  # whose lengths are metres by definition
    if 0 < span < min(DEGREES_SPAN, DEGREES_SHARE * offset) and DEGREES_OFFSET < offset <= 360 and not is_tum:
        raise QuadmimicError(
            f"{points.table.path}: x and y change by only {span:.2g}, so they look like degrees. If they are, name "
            "the columns lat, lon and alt, in their order. If they are metres, name them x[m], y[m] and z[m]."
        )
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
    if "yaw" not in points.columns and set(QUATERNION) <= points.columns.keys():
        quaternions = points.read(*QUATERNION)
        norms = np.linalg.norm(quaternions, axis=1)
        if (odd := np.abs(norms - 1) > UNIT_NORM).any():
            raise points.table.fault(
                points.rows[odd.argmax()], f"qx, qy, qz and qw have a norm of {norms[odd][0]:.3g}, not 1. "
                f"Eight columns with no header are read as TUM's: {' '.join(TUM_COLUMNS)}.",
            )  # fmt: skip
        x, y, z, w = quaternions.T / norms
        return np.unwrap(heading(ARRAYS, frame((x, y, z, w))))[:, None], 1.0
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


def _lift(points: _Points, heights: np.ndarray) -> float:
    """The height to add, for a path that is drawn about a hover. Any other path under the floor is refused."""
    under = heights < -FLOOR_MARGIN
    if under.any() and heights.max() < FLOOR_MARGIN:
        raise QuadmimicError(f"{points.table.path} {UNDER_THE_FLOOR}")
    if under.any() and abs(heights[0]) > FLOOR_MARGIN:
        row = np.argmax(under)
        raise points.table.fault(
            points.rows[row], f"z is {heights[row]:g} m, which is under the floor. Raise the path."
        )
    return lift_clear(heights.min(), points.notes) if under.any() or heights.max() < FLOOR_MARGIN else 0.0
