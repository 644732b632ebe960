"""Targets for one flight: a named signal, a waypoint CSV or a Crazyswarm polynomial CSV."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.tables import read_table
from quadmimic.paths import columns, signals
from quadmimic.paths.polynomials import POLYNOMIAL_COLUMNS, read_polynomials
from quadmimic.paths.route import HEIGHT, ORDERS, Route
from quadmimic.paths.waypoints import DRONE_COLUMNS, read_waypoints
from quadmimic.physics.state import Reference

DEFAULT_SECONDS, MIN_SECONDS, MAX_SECONDS = 10.0, 0.1, 3600.0
SETTLE_SECONDS = 2.0  # flown on, and not scored, after a file's last target
STOPPING_SPEED, RUN_UP = 1.01, 0.5  # m/s and s; a target that ends this fast for this long is not stopped dead
MAX_REACH = 1e6  # m
NAMES = (*signals.FAMILIES, "hover")
HEADERLESS = {3: ("x", "y", "z"), len(POLYNOMIAL_COLUMNS): POLYNOMIAL_COLUMNS}


class Trajectory(NamedTuple):
    targets: np.ndarray  # [steps, 16] of `REFERENCE_COLUMNS`
    scored_steps: int  # those of the path itself; the rest hold its end
    notes: tuple[str, ...] = ()  # what was assumed, changed or left unused


def load_trajectory(source: str | Path, rate: int, seconds: float | None = None, seed: int = 0) -> np.ndarray:
    """The targets alone."""
    return plan_trajectory(source, rate, seconds, seed).targets


def plan_trajectory(
    source: str | Path, rate: int, seconds: float | None = None, seed: int = 0, drone: str | None = None
) -> Trajectory:
    """The targets at each control step. `drone` chooses from a file that holds several drones' waypoints."""
    name, path = str(source).lower(), Path(source)
    if name in NAMES and not path.is_file():
        _refuse_choice(drone, source)
        targets = _named(name, _times(DEFAULT_SECONDS if seconds is None else seconds, rate), rate, seed)
        return Trajectory(targets, len(targets))
    if not path.exists() and not path.suffix:
        raise unknown("signal", name, NAMES)
    table = read_table(
        path, lambda name: name in POLYNOMIAL_COLUMNS or columns.meaning(name), DRONE_COLUMNS, HEADERLESS
    )
    if "x^0" in table or not any(name in table for name in DRONE_COLUMNS):
        _refuse_choice(drone, source)
    with np.errstate(all="ignore"):  # absurd numbers are refused by their result
        route = read_polynomials(table) if "x^0" in table else read_waypoints(table, drone)
        if table.commented_lines:
            first, *others = table.commented_lines
            route.notes.append(f"Left out line {first}{f' and {len(others)} more' * bool(others)}, marked with #.")
        return _sampled(route, path, rate, seconds)


def _refuse_choice(drone: str | None, source: str | Path) -> None:
    if drone is not None:
        raise QuadmimicError(f"--drone is for waypoints with an id column, and {source} has none.")


def _times(seconds: float, rate: int) -> np.ndarray:
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise QuadmimicError(
            f"A flight lasts from {MIN_SECONDS} to {MAX_SECONDS:g} s, not {seconds:g}. "
            "Times are in seconds and lengths in metres, unless a column's name says otherwise, as t[ms] does."
        )
    return np.arange(max(3, round(seconds * rate))) / rate


def _named(name: str, times: np.ndarray, rate: int, seed: int) -> np.ndarray:
    pose, rng = np.zeros((4, len(times))), np.random.default_rng(abs(seed))
    if name == "lemniscate":
        pose[:2] = signals.lemniscate(times, amplitude=1.0, frequency=0.2)
    elif name != "hover":
        pose = np.array([0.6 * signals.FAMILIES[name][0](rng, times) for _ in pose])
    pose[2] += HEIGHT
    if name not in (*signals.STEPPED, "ramp"):
        return signals.with_derivatives(pose.T, rate)
    motion = np.zeros((ORDERS, len(times), 4))  # a jump has no velocity to give, and a corner no acceleration
    motion[0], motion[1] = pose.T, np.gradient(pose.T, times, axis=0) * (name not in signals.STEPPED)
    return _as_targets(motion)


def _sampled(route: Route, path: Path, rate: int, seconds: float | None) -> Trajectory:
    if seconds is None:
        _times(max(route.seconds, MIN_SECONDS), rate)  # refused before any curve is fitted
        speeds = np.linalg.norm(
            route.motion(np.linspace(max(0, route.seconds - RUN_UP), route.seconds))[1, :, :3], axis=1
        )
        ends_at_speed = route.seconds > RUN_UP and speeds.min() > STOPPING_SPEED  # as against with a jump
        seconds = min(route.seconds + (1 / rate if ends_at_speed else SETTLE_SECONDS), MAX_SECONDS)
    times = _times(seconds, rate)
    motion = route.motion(np.minimum(times, route.seconds))
    within = times <= route.seconds + 1e-9
    motion[1:, ~within] = 0.0
    if not (np.abs(motion[0]).max() < MAX_REACH and np.isfinite(motion).all()):
        raise QuadmimicError(f"{path} goes past {MAX_REACH / 1000:,.0f} km. Give it in metres.")
    motion[0, :, 2] += route.lift
    scored = len(times) if math.isclose(route.seconds, 0) else int(within.sum())
    return Trajectory(_as_targets(motion), scored, tuple(route.notes))


def _as_targets(motion: np.ndarray) -> np.ndarray:
    return np.column_stack(Reference.of_motion(motion.swapaxes(1, 2)).flat())
