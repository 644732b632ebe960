"""Targets for one flight: a named signal, waypoints, samples, Crazyswarm's polynomials or a mission."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.tables import read_table
from quadmimic.paths import columns, signals
from quadmimic.paths.limits import Limits
from quadmimic.paths.mission_files import is_mission, read_mission
from quadmimic.paths.missions import mission_path
from quadmimic.paths.polynomials import POLYNOMIAL_COLUMNS, read_polynomials
from quadmimic.paths.route import MAX_REACH
from quadmimic.paths.spline import ORDERS
from quadmimic.paths.timed_path import HEIGHT, Routing, TimedPath
from quadmimic.paths.waypoints import DRONE_COLUMNS, TUM_COLUMNS, read_waypoints
from quadmimic.physics.state import Reference

DEFAULT_SECONDS, MIN_SECONDS, MAX_SECONDS = 10.0, 0.1, 3600.0
SETTLE_SECONDS = 2.0  # flown on, and not scored, after a file's last target
STOPPING_SPEED, RUN_UP = 1.01, 0.5  # m/s and s; a target that ends this fast for this long is not stopped dead
NAMES = (*signals.FAMILIES, "hover")
HEADERLESS = {len(names): names for names in (("x", "y", "z"), TUM_COLUMNS, POLYNOMIAL_COLUMNS)}


class Trajectory(NamedTuple):
    targets: np.ndarray  # [steps, 16] of `REFERENCE_COLUMNS`
    scored_steps: int  # those of the path itself; the rest hold its end
    notes: tuple[str, ...] = ()  # what was assumed, changed or left unused


def load_trajectory(source: str | Path, rate: int, seconds: float | None = None, seed: int = 0) -> np.ndarray:
    """The targets alone."""
    return plan_trajectory(source, rate, seconds, seed).targets


def plan_trajectory(
    source: str | Path,
    rate: int,
    seconds: float | None = None,
    seed: int = 0,
    drone: str | None = None,
    routing: Routing | None = None,
) -> Trajectory:
    """The targets at each control step. `drone` chooses from a file that holds several drones' waypoints."""
    path = load_path(source, rate, seconds, seed, drone, routing)
    if _is_signal(source):  # `seconds` has set its length
        seconds = None if path.is_route else DEFAULT_SECONDS if seconds is None else seconds
    with np.errstate(all="ignore"):  # absurd numbers are refused by their result
        return _sampled(path, Path(source), rate, seconds)


def load_path(
    source: str | Path,
    rate: int,
    seconds: float | None = None,
    seed: int = 0,
    drone: str | None = None,
    routing: Routing | None = None,
) -> TimedPath:
    """A path to ask for its target at any time. `rate`, `seconds` and `seed` are for a named signal."""
    name, file, routing = str(source).lower(), Path(source), routing or Routing()
    if _is_signal(source):
        _refuse_choice(drone, source)
        times = _times(DEFAULT_SECONDS if seconds is None else seconds, rate)
        return routing.applied_to(_named(name, times, rate, seed))
    if not file.exists() and not file.suffix:
        raise unknown("signal", name, NAMES)
    with np.errstate(all="ignore"):
        path = _read(file, drone, routing)
        if not path.is_route and (seconds is None or routing.limits != Limits() or routing.takeoff or routing.land):
            _times(path.duration or MIN_SECONDS, rate)  # refused here, before the whole of it is sampled
        return routing.applied_to(path)


def _is_signal(source: str | Path) -> bool:
    return str(source).lower() in NAMES and not Path(source).is_file()


def _read(file: Path, drone: str | None, routing: Routing) -> TimedPath:
    if is_mission(file):
        _refuse_choice(drone, file)
        return mission_path(read_mission(file), routing)
    table = read_table(
        file, lambda name: name in POLYNOMIAL_COLUMNS or columns.meaning(name), DRONE_COLUMNS, HEADERLESS
    )
    if "x^0" in table or not any(name in table for name in DRONE_COLUMNS):
        _refuse_choice(drone, file)
    path = read_polynomials(table) if "x^0" in table else read_waypoints(table, drone, routing)
    if table.commented_lines:
        first, *others = table.commented_lines
        path.notes.append(f"Left out line {first}{f' and {len(others)} more' * bool(others)}, marked with #.")
    return path


def _refuse_choice(drone: str | None, source: str | Path) -> None:
    if drone is not None:
        raise QuadmimicError(f"--drone is for waypoints with an id column, and {source} has none.")


def _times(seconds: float, rate: int) -> np.ndarray:
    if not MIN_SECONDS <= seconds <= MAX_SECONDS:
        raise QuadmimicError(
            f"A flight lasts from {MIN_SECONDS} to {MAX_SECONDS:g} s, not {seconds:g}. "
            "Times are in seconds and lengths in metres, unless a column's name says otherwise, as t[ms] does. "
            "--max-speed sets the speed of waypoints with no times, and --seconds flies only a path's start."
        )
    return np.arange(max(3, round(seconds * rate))) / rate


def _named(name: str, times: np.ndarray, rate: int, seed: int) -> TimedPath:
    pose, rng = np.zeros((4, len(times))), np.random.default_rng(abs(seed))
    if name == "lemniscate":
        pose[:2] = signals.lemniscate(times, amplitude=1.0, frequency=0.2)
    elif name != "hover":
        pose = np.array([0.6 * signals.FAMILIES[name][0](rng, times) for _ in pose])
    pose[2] += HEIGHT
    motion = np.zeros((ORDERS, len(times), 4))
    motion[0] = pose.T
    # A jump has no velocity to give, and a corner no acceleration.
    for order in range(1, 1 if name in signals.STEPPED else 2 if name in signals.KINKED else ORDERS):
        motion[order] = np.gradient(motion[order - 1], 1 / rate, axis=0, edge_order=1 if name in signals.KINKED else 2)

    def curve(at: np.ndarray) -> np.ndarray:
        return np.apply_along_axis(lambda values: np.interp(at, times, values), 1, motion)

    return TimedPath(curve, float(times[-1]))


def _sampled(path: TimedPath, file: Path, rate: int, seconds: float | None) -> Trajectory:
    if seconds is None:
        _times(max(path.duration, MIN_SECONDS), rate)
        run_up = path.curve(np.linspace(max(0, path.duration - RUN_UP), path.duration))
        # A path that ends with a jump is fast only for an instant.
        ends_at_speed = path.duration > RUN_UP and np.linalg.norm(run_up[1, :, :3], axis=1).min() > STOPPING_SPEED
        seconds = min(path.duration + (1 / rate if ends_at_speed else SETTLE_SECONDS), MAX_SECONDS)
    times = _times(seconds, rate)
    motion = path.curve(np.minimum(times, path.duration))
    within = times <= path.duration + 1e-9
    motion[1:, ~within] = 0.0
    if not (np.abs(motion[0]).max() < MAX_REACH and np.isfinite(motion).all()):
        raise QuadmimicError(f"{file} goes past {MAX_REACH / 1000:,.0f} km. Give it in metres.")
    scored = len(times) if path.duration < MIN_SECONDS else max(int(within.sum()), 2)  # one point alone is a hover
    return Trajectory(_as_targets(motion), scored, tuple(path.notes))


def _as_targets(motion: np.ndarray) -> np.ndarray:
    return np.column_stack(Reference.of_motion(motion.swapaxes(1, 2)).flat())
