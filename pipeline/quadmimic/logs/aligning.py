"""Putting a recording's signals on the motors' clock, and finding the rows in which one of them is missing or stuck."""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import ndimage

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.damage import word_for
from quadmimic.logs.records import (
    MIN_ROWS,
    Log,
    Recording,
    Say,
    Series,
    interpolated,
    lasting,
    means_over,
    period_of,
    runs,
)
from quadmimic.physics.rotations import body_rates_from, continuous, frame, to_body

TEACHING_RATES, IDENTIFYING_RATES = {"motors": 20, "quaternion": 20, "position": 10}, {"motors": 5}  # Hz, at least
MAX_RATE = 10_000  # Hz
GAP_PERIODS, GAP_SECONDS = 5.5, 0.05  # a pause between rows that is longer than both splits a flight
JUMP = 0.25  # m; an estimator that is reset moves by more in one row
ATTITUDE_JUMP = 0.07  # rad; a reset of the attitude turns it by more in one row
ANGULAR_ACCELERATION = 10.0  # rad/s², by which real motion may look like such a jump in a slow log
STUCK_SECONDS, DEAD_SECONDS = 0.4, 1.0
POSE = ("position", "velocity", "quaternion")
SLOW = ("battery", "rotor_speeds")  # their gaps are bridged


def aligned(recording: Recording, teaching: bool, say: Say) -> tuple[Log, np.ndarray]:
    """The log, and which of its rows have every signal. For `teaching` it needs a pose, and keeps its targets."""
    signals = recording.signals
    _check_enough(recording, teaching)
    clock = signals["motors"].time
    period = period_of(clock)
    has_imu = signals.keys() >= {"specific_force", "body_rates"}
    running = signals["motors"].values.mean(axis=0)
    running = running >= 0.5 * np.quantile(running, 0.99)

    whole, arrays = np.ones(len(clock), bool), {}
    for name in list(signals):
        series = signals.pop(name)
        if name.startswith("target") and not teaching:
            continue
        covered = _covered(clock, series, name)
        if name in POSE and has_imu and not teaching and covered[running].mean() < 0.8:
            say(f"{recording.name}: left out the {word_for(name)}, which is missing for much of the flight.")
            continue
        arrays[name] = _on_clock(name, series, clock, period)
        if name == "target_position":
            arrays[name][:, ~covered] = np.nan
        elif name not in SLOW and not name.startswith("target"):
            whole &= covered
    whole[1:] &= np.diff(clock) <= _longest_pause(period)
    whole &= ~_between(clock, recording.resets)

    time = clock - clock[0]
    if "position" in arrays and "velocity" not in arrays:
        arrays["velocity"] = np.gradient(arrays["position"], time, axis=1)
        whole[1:] &= whole[:-1].copy()  # a jump also spoils the velocity after it
    if "world_rates" in arrays:
        arrays["body_rates"] = np.array(to_body(frame(tuple(arrays["quaternion"])), tuple(arrays.pop("world_rates"))))
    if "body_rates" not in arrays:
        arrays["body_rates"] = body_rates_from(arrays["quaternion"], time)
    return Log(recording.name, recording.drive, recording.origin, time, **arrays), whole


def _check_enough(recording: Recording, teaching: bool) -> None:
    has, origin = recording.signals.keys(), recording.origin
    if teaching:
        task, lacking = "learn from", [name for name in ("position", "quaternion", "motors") if name not in has]
        lacking += ["target_position"] * (bool(lacking) and "target_position" not in has)
    else:
        task = "identify from, which takes motors with an accelerometer and a gyro, or with a pose"
        felt, moves = has >= {"specific_force", "body_rates"}, has & {"specific_force", "position", "velocity"}
        needed = {"specific_force": not moves, "quaternion": not felt, "motors": True}
        lacking = [name for name, is_needed in needed.items() if is_needed and name not in has]
    if lacking:
        sources = "; ".join(recording.sources[name] for name in lacking if name in recording.sources)
        remedy = "Log those too" + ("." if origin.is_native else ", or name a CSV's columns with --map.")
        raise QuadmimicError(
            f"it is not enough to {task}: it has no {', no '.join(map(word_for, lacking))}. "
            f"Read as {origin.format}, it lacks {sources or 'columns for them'}. {remedy}"
        )
    for name, least in (TEACHING_RATES if teaching else IDENTIFYING_RATES).items():
        rate = 1 / period_of(recording.signals[name].time)
        if not 0.98 * least <= rate <= MAX_RATE:
            remedies = [origin.faster_motors if name == "motors" else "Log it faster."]
            if not origin.is_native:
                remedies.append("If this rate is not the true one, correct time_unit in the column map.")
            elif teaching:
                remedies.append("`quadmimic identify` needs less.")
            raise QuadmimicError(
                f"it has {rate:.3g} rows of {word_for(name)} a second, and must have {least} to {MAX_RATE:,}. "
                + " ".join(remedies)
            )


def _longest_pause(period: float) -> float:
    return max(GAP_PERIODS * period, GAP_SECONDS)


def _covered(clock: np.ndarray, series: Series, name: str) -> np.ndarray:
    """The rows of `clock` that fall between two close samples of the series, or beside its ends."""
    time, period = series.time, period_of(series.time)
    broken = np.diff(time) > _longest_pause(period)
    covered = (clock >= time[0] - period) & (clock <= time[-1] + period)
    if name in ("position", "quaternion"):
        rows = np.flatnonzero((_position_jumps if name == "position" else _attitude_jumps)(series, period) & ~broken)
        covered &= ~_between(clock, zip(time[rows], time[rows + 1], strict=True))
    for row in np.flatnonzero(broken):
        covered[np.searchsorted(clock, time[row], "right") : np.searchsorted(clock, time[row + 1])] = False
    return covered


def _position_jumps(series: Series, period: float) -> np.ndarray:
    steps = np.linalg.norm(np.diff(series.values, axis=1), axis=0) / np.maximum(1, np.diff(series.time) / period)
    return steps > JUMP + 5 * ndimage.median_filter(steps, 9, mode="mirror")


def _attitude_jumps(series: Series, period: float) -> np.ndarray:
    """The steps that differ from those around them by more than a rigid body's can, as when an estimator is reset."""
    quaternions = continuous(series.values / np.linalg.norm(series.values, axis=0))
    steps = 2 * np.diff(quaternions, axis=1) / np.maximum(1, np.diff(series.time) / period)  # rad, for small turns
    sizes = np.linalg.norm(steps, axis=0)
    usual = ndimage.median_filter(sizes, 5, mode="mirror")
    limit = ATTITUDE_JUMP + ANGULAR_ACCELERATION * period**2
    # An attitude that is held for some rows and then updated also steps, but does so again and again.
    others = ndimage.rank_filter(sizes, -2, 11, mode="constant")
    return (np.abs(sizes - usual) > limit) & (sizes > 1.5 * others)


def _between(clock: np.ndarray, spans: Iterable[tuple[float, float]]) -> np.ndarray:
    """The rows of `clock` in each span, or the one before a span that holds none."""
    rows = np.zeros(len(clock), bool)
    for span in spans:
        start, stop = np.searchsorted(clock, span)
        rows[max(0, min(start, stop - 1)) : stop] = True
    return rows


def _on_clock(name: str, series: Series, clock: np.ndarray, period: float) -> np.ndarray:
    time, values = series
    if name == "quaternion":
        values = continuous(values).astype(values.dtype)
    elif name == "target_yaw":
        values = np.unwrap(values)
    if (own := period_of(time)) < 0.6 * period:  # averaged, so that vibration does not alias
        values = means_over(clock + (own - period) / 2, period, Series(time, values))
    elif not np.array_equal(time, clock):
        values = interpolated(clock, Series(time, values))
    return values / np.linalg.norm(values, axis=0) if name == "quaternion" else values


def stuck_rows(log: Log, flying: np.ndarray) -> Mapping[str, np.ndarray]:
    """By their cause, the rows of a flight in which a signal is frozen or filled in while the drone goes on moving."""
    hover, faults = np.median(log.motors[:, flying]), {}
    thrust, margin = log.motors.mean(axis=0) / hover, log.rows_in(STUCK_SECONDS / 4)
    # For each signal: another that it must move with, and the standard deviation from which that one is moving.
    moving_with = {"motors": (log.smoothed(log.body_rates[:2], 0.2), 0.05), "specific_force": (thrust[None], 0.01)}
    moving_with |= {"position": (thrust[None], 0.01), "body_rates": (log.motors[:1] / hover - thrust, 0.01)}
    for name, (other, least) in moving_with.items():
        values = getattr(log, name)
        if values is None:
            continue
        straight = flying & (np.abs(values).max(axis=0) > 0.01) & _straight(log.time, values)
        stuck = faults[f"the {word_for(name)} stood still or ran in a straight line"] = np.zeros_like(flying)
        for rows in runs(straight, MIN_ROWS):
            inside = slice(rows.start + margin, rows.stop - margin)
            frozen = inside.stop - inside.start > 2 * margin and other[:, inside].std(axis=1).max() > least
            # The other signals may be straight because we interpolated them, but the motors keep their own rows.
            ramp = name == "motors" and np.ptp(values[:, rows], axis=1).max() > 0.02 * hover
            stuck[max(0, rows.start - 1) : rows.stop + 1] = frozen or ramp

    others = np.median(log.motors, axis=0)
    busy, full = np.diff(others, prepend=others[0]) != 0, log.motors.max()
    fault = "read nothing or one value, as from a dead tachometer"
    if log.drive.is_throttle:
        fault = "was commanded nothing, or one value"
    for number, motor in enumerate(log.motors, 1):
        dead = lasting(flying & (motor < 0.15 * others) & (others > 0.7 * hover), log.rows_in(DEAD_SECONDS))
        for rows in runs(flying & (np.diff(motor, prepend=motor[0]) == 0) & (motor < full), log.rows_in(DEAD_SECONDS)):
            dead[rows] |= busy[rows].mean() > 0.5 and others[rows].std() > 0.005 * hover
        faults[f"motor {number} {fault}"] = dead
    return {cause: rows for cause, rows in faults.items() if rows.any()}


def _straight(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows in which no channel bends, which no sensor manages for long."""
    straight = np.ones(len(time), bool)
    for channel in values:
        steps = np.diff(channel)
        straight[1:-1] &= np.abs(np.diff(steps)) <= 1e-4 * np.abs(steps[1:])
    return straight
