"""Leaving out the samples of a recording that cannot be true: bad times, values out of range, and spikes."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import ndimage

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.records import (
    FRACTION,
    MEASURED_RPM,
    MICROSECONDS,
    MIN_ROWS,
    PWM,
    Drive,
    Recording,
    Say,
    Series,
    period_of,
)
from quadmimic.physics.rotations import continuous

HUGE = 1e9  # no signal reaches this
RESTART_ROWS = 50  # a clock that goes back and then runs on for this long was restarted
RESTART_GAP = 1e7  # s, put between the parts, so that all signals' clocks still agree
NO_TACHOMETER = 65_535  # the Crazyflie's mark for a speed that it could not measure
MAX_SPEED_RATIO = 8  # of a rotor's speed to the usual one
SPIKE_WIDTH = 7  # rows around a sample, most of which must be sound
SPIKE_STEPS = 10  # a spike is this many times the steps between the samples around it, and over its signal's floor
# Each signal's least spike, and how that grows per second between samples, as real motion changes it that fast.
SPIKE_FLOORS = {
    "position": (0.1, 2), "velocity": (0.5, 20), "quaternion": (0.05, 2), "body_rates": (0.5, 150),
    "world_rates": (0.5, 150), "specific_force": (5, 300), "battery": (1, 0), "rotor_speeds": (1000, 1e5),
    "target_position": (2, 0), "target_velocity": (20, 0), "target_yaw": (7, 0),
}  # fmt: skip
WORDS = {
    "specific_force": "accelerometer",
    "body_rates": "gyro",
    "world_rates": "gyro",
    "quaternion": "attitude",
    "target_position": "targets",
}


def repaired(recording: Recording, say: Say) -> Recording:
    """With only sound samples, in order of time, and throttles from 0 to 1. Its signals are taken over."""
    signals = recording.signals
    left_out: dict[str, dict[str, int]] = defaultdict(dict)  # rows, by fault and signal
    drive = _real_drive(recording, say) if "motors" in signals else MEASURED_RPM
    for name in list(signals):
        time, values = signals.pop(name)
        if name == "target_velocity":
            values = np.nan_to_num(values, copy=False)  # NaN means that no velocity is asked for
        series = Series(_one_clock(time), values)
        for fault, sound in (
            ("no value", lambda each: (np.abs(each.values) < HUGE).all(axis=0)),
            ("a time out of order", lambda each: _in_order(each.time)),
            ("a value out of range", lambda each, name=name: _in_range(name, each.values, drive)),
            ("a spike", lambda each, name=name: ~_spikes(name, each)),
        ):
            if len(series.time) >= MIN_ROWS and not (kept := sound(series)).all():
                # A table with one row a reading leaves most cells empty, and an autopilot often has no target.
                if fault != "no value" or (kept.mean() > 0.5 and not name.startswith("target")):
                    left_out[fault][word_for(name)] = int((~kept).sum())
                if fault == "a time out of order" and kept.mean() < 0.05:
                    raise QuadmimicError(f"only {kept.sum()} of its {len(kept):,} rows are in order of time.")
                series = Series(series.time[kept], series.values[:, kept])
        if len(series.time) >= MIN_ROWS:
            signals[name] = series
        elif not name.startswith("target"):
            say(f"{recording.name}: left out the {word_for(name)}, which has no sound values.")
    for fault, counts in left_out.items():
        say(f"{recording.name}: left out {_counted(counts, len(signals))} with {fault}.")

    if "motors" not in signals and "rotor_speeds" in signals:
        signals["motors"], drive = signals.pop("rotor_speeds"), MEASURED_RPM
    if drive.is_throttle and "motors" in signals:
        time, values = signals["motors"]
        signals["motors"] = Series(time, np.clip((values - drive.low) / (drive.high - drive.low), 0, 1))
    return replace(recording, drive=drive)


def word_for(signal: str) -> str:
    return WORDS.get(signal, signal.replace("_", " "))


def _counted(counts: dict[str, int], signals: int) -> str:
    if len(counts) >= signals and len(set(counts.values())) == 1:
        return f"{max(counts.values()):,} rows"
    return "rows of " + ", ".join(f"{signal} ({count:,})" for signal, count in counts.items())


def _real_drive(recording: Recording, say: Say) -> Drive:
    """No drone hovers at 3% of a 16-bit PWM, so values that stay so low are another kind of throttle."""
    values, drive = recording.signals["motors"].values, recording.drive
    running = values[values > 0]
    if not drive.is_throttle or not len(running):
        return drive
    least, most = np.quantile(running, [0.02, 0.98])
    if drive == PWM and most <= 1.1 * MICROSECONDS.high and (least >= 0.8 * MICROSECONDS.low or most <= 1):
        drive = FRACTION if most <= 1 else MICROSECONDS
        say(f"{recording.name}: read the motors as {drive.low:,g} to {drive.high:,g} {drive.unit}, not as 16-bit PWM.")
    if _in_range("motors", values, drive).mean() < 0.2:
        raise QuadmimicError(
            f"the motors run from {least:,.4g} to {most:,.4g}, and {drive.unit} runs from {drive.low:,g} to "
            f"{drive.high:,g}. {recording.origin.check('motor_unit')}"
        )
    return drive


def _one_clock(time: np.ndarray) -> np.ndarray:
    """With NaN for a stamp that jumps away and back, and with what follows a restart moved past what came before."""
    steps = np.diff(time)
    if len(time) < MIN_ROWS or (steps >= 0).all():
        return time
    finite = np.flatnonzero(np.abs(time) < 1e12)
    stamps, time = time[finite], np.full(len(time), np.nan)
    if len(stamps) < MIN_ROWS:
        return time
    usual = np.median(np.abs(np.diff(stamps)))
    middle = ndimage.median_filter(stamps, RESTART_ROWS | 1, mode="nearest")  # a rising series is its own median
    middle[0] = min(middle[:3])
    sound = np.abs(stamps - middle) <= RESTART_ROWS * usual
    finite, stamps = finite[sound], stamps[sound]
    restarts = np.diff(stamps, prepend=stamps[:1]) < -2 * RESTART_ROWS * usual
    time[finite] = stamps + RESTART_GAP * np.cumsum(restarts)
    return time


def _in_order(time: np.ndarray) -> np.ndarray:
    """Without stamps that are ahead of their neighbours, or that do not advance."""
    ahead = np.zeros(len(time), bool)
    ahead[:-2] = (time[:-2] > time[1:-1]) & (time[:-2] > time[2:])
    time = np.where(ahead | np.isnan(time), -np.inf, time)
    return time > np.maximum.accumulate(np.append(-np.inf, time[:-1]))


def _in_range(name: str, values: np.ndarray, drive: Drive) -> np.ndarray:
    if name == "motors" and drive.is_throttle:
        margin = 0.1 * (drive.high - drive.low) if drive.low else 1e-3 * drive.high
        return np.all((values >= -margin) & (values <= drive.high + margin), axis=0)  # a disarmed ESC gets 0 µs
    if name in ("motors", "rotor_speeds"):
        usual = np.quantile(values, 0.9, axis=1).max() or np.inf
        spinning = values[values > 0.5 * usual]
        limit = MAX_SPEED_RATIO * (np.median(spinning) if len(spinning) else np.inf)
        return np.all((values >= 0) & (values <= limit) & (values != NO_TACHOMETER), axis=0)
    if name == "quaternion":  # motion capture writes zeros when it loses the drone
        size = np.linalg.norm(values, axis=0)
        usual = np.median(size[size > 0]) if size.any() else 1.0
        return np.abs(size / usual - 1) < 0.1
    if name == "battery":
        return values[0] > 0.5 * np.quantile(values, 0.9).clip(min=0)
    return np.ones(values.shape[1], bool)


def _spikes(name: str, series: Series) -> np.ndarray:
    found = np.zeros(len(series.time), bool)
    if name not in SPIKE_FLOORS:
        return found
    floor, growth = SPIKE_FLOORS[name]
    floor += growth * period_of(series.time)
    around = np.arange(-3 * SPIKE_WIDTH // 2, 3 * SPIKE_WIDTH // 2 + 1)
    for values in continuous(series.values) if name == "quaternion" else series.values:
        excess = np.abs(values - ndimage.median_filter(values, SPIKE_WIDTH, mode="mirror"))
        suspects = np.flatnonzero(excess > floor)
        for rows in np.array_split(suspects, 1 + len(suspects) // 100_000):  # to bound the memory
            steps = np.abs(np.diff(values.take(rows[:, None] + around, mode="wrap"), axis=1))
            found[rows] |= excess[rows] > floor + SPIKE_STEPS * np.median(steps, axis=1)
    return found
