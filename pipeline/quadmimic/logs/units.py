"""Checking a log's signals against each other and against physics, which shows a wrong unit or frame."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs.records import Log, Say, runs
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.physics.rotations import body_rates_from, frame, to_body, to_world, up_axis

SAMPLE_SECONDS = 300.0
BLOCK = 0.1  # s; signals are averaged over this before they are compared, to reduce noise
STILL = 0.02  # m/s or rad/s; slower motion says nothing about units
NOISE = 0.05  # m/s or rad/s that a sensor's noise may leave in a block
MAX_RATE = 12.0  # rad/s; no drone turns faster for a fifth of its flight
MAX_SPEED = 40.0  # m/s; no drone flies faster for half of its flight
LEAST_RPM = 2000  # at hover; a speed in rad/s is under it


def sample_of(log: Log, whole: np.ndarray) -> slice | None:
    """The longest unbroken run with the motors at work, to check. It may hold a landing or a crash."""
    command = log.smoothed(log.motors.mean(axis=0), 1.0)
    longest = max(runs(whole & (command > 0.5 * np.quantile(command, 0.99))), key=_length, default=None)
    if longest is None or _length(longest) < log.rows_in(1.5):
        return None
    return slice(longest.start, min(longest.stop, longest.start + log.rows_in(SAMPLE_SECONDS)))


def _length(rows: slice) -> int:
    return rows.stop - rows.start


def in_the_right_frame(log: Log, sample: slice, say: Say) -> Log:
    """Logs and their documents often disagree on whether angular velocity is the body's or the world's."""
    if log.quaternion is None:
        return log

    def turned(part: Log, turn: Callable) -> np.ndarray:
        assert part.quaternion is not None
        return np.array(turn(frame(tuple(part.quaternion)), tuple(part.body_rates)))

    part = log.cut(sample)
    derived = body_rates_from(log.quaternion[:, sample], part.time)
    for turn, name in ((to_body, "world"), (to_world, "body")):
        if _fits_better(part, turned(part, turn), part.body_rates, derived):
            say(f"{log.name}: read the angular velocity in the {name} frame, as the attitude shows it to be.")
            return replace(log, body_rates=turned(log, turn))
    return log


def check_attitude_and_imu(log: Log) -> None:
    check = log.origin.check
    if log.quaternion is not None:
        if np.mean(up_axis(tuple(log.quaternion))[2] > 0.3) < 0.3:
            remedy = check("the quaternion's order, angle_unit and z_axis")
            raise QuadmimicError(f"the drone is mostly on its side or upside down. {remedy}")
        turned = body_rates_from(log.quaternion, log.time)
        keys = "angular_velocity_unit, angle_unit and quaternion"
        _check_rate(log, "angular velocity", log.body_rates, "attitude", turned, keys)
    elif np.quantile(np.abs(log.block_means(log.body_rates, BLOCK)).max(axis=0), 0.8) > MAX_RATE:
        raise QuadmimicError(f"the drone often spins at over {MAX_RATE:g} rad/s. {check('angular_velocity_unit')}")
    if log.specific_force is not None:
        lift = np.quantile(log.block_means(log.specific_force[2], BLOCK), 0.7) / GRAVITY
        if not 0.5 < lift < 2.5:
            key = "accelerometer_unit" if lift > -0.05 else "z_axis"
            raise QuadmimicError(f"the accelerometer's z is {lift:.3g} g in flight, and not near 1. {check(key)}")


def check_motion(log: Log) -> None:
    """The position and the velocity against each other, and against the tilt that must have caused them."""
    if log.velocity is None or log.quaternion is None:
        return
    check = log.origin.check
    if log.position is not None:
        moved = np.gradient(log.position, log.time, axis=1)
        turned = np.array(to_world(frame(tuple(log.quaternion)), tuple(log.velocity)))
        if not log.origin.is_native and _fits_better(log, turned, log.velocity, moved):
            raise QuadmimicError(
                "the velocity is in the body's frame, going by the position. Leave it out of the column map."
            )
        _check_rate(log, "velocity", log.velocity, "position", moved, "length_unit and time_unit")
    if np.median(np.linalg.norm(log.velocity, axis=0)) > MAX_SPEED:
        raise QuadmimicError(f"the drone mostly flies at over {MAX_SPEED:g} m/s. {check('length_unit')}")

    acceleration = np.gradient(log.smoothed(log.velocity, 2 * BLOCK), log.time, axis=1)
    x, y, z = log.smoothed(np.array(up_axis(tuple(log.quaternion))), 2 * BLOCK)
    leaning = GRAVITY * np.array([x, y]) / np.maximum(z, 0.5)
    felt, asked = _compared(log, acceleration[:2], leaning - np.median(leaning, axis=1, keepdims=True))
    size, expected = _rms(felt), _rms(asked)
    agreement = felt @ asked / len(felt) / (size * expected + 1e-12)
    too_large = size > max(1.0, 2.5 * expected) or _rms(_compared(log, acceleration[2:], 0 * z[None])[0]) > 2 * GRAVITY
    if too_large or (size < 0.05 * expected and expected > 0.2 and agreement > 0.5):
        raise QuadmimicError(
            f"the position moves {'far more' if too_large else 'far less'} than the drone's tilt and thrust can "
            f"move it. {check('length_unit and time_unit')}"
        )
    if agreement < -0.6 and min(size, expected) > 0.1:
        raise QuadmimicError(f"the drone accelerates away from where it leans. {check('z_axis')}")


def check_speeds(log: Log, airframe: Airframe | None) -> None:
    """Rotor speeds against each other and, if the drone is known, against its own."""
    if log.drive.is_throttle:
        return
    usual = np.median(log.motors)
    remedy = "Check --airframe." if log.origin.is_native else "Check motor_unit and --airframe."
    if airframe is not None and not 0.5 < usual / airframe.hover_rpm < 2:
        raise QuadmimicError(
            f"the motors are mostly at {usual:,.0f}, and {airframe.name} hovers at {airframe.hover_rpm:,.0f} rpm. "
            + remedy
        )
    if usual < LEAST_RPM and airframe is None:
        raise QuadmimicError(f"the motors are mostly at {usual:,.4g}, which is few rpm. {remedy}")


def odd_rotor(speeds: np.ndarray) -> int | None:
    """The number, from 1, of a rotor whose speed cannot be that of a drone that flies level."""
    usual = np.median(speeds, axis=1)
    shares = usual / max(np.median(usual), 1e-9)
    return int(np.argmax(np.abs(shares - 1))) + 1 if not ((shares > 0.6) & (shares < 1.6)).all() else None


def _check_rate(log: Log, signal: str, logged: np.ndarray, source: str, derived: np.ndarray, keys: str) -> None:
    logged, derived = _compared(log, logged, derived)
    ratio, inverse = (logged @ derived / (each @ each + 1e-12) for each in (derived, logged))
    # Noise in one signal lowers only one of the two regression slopes. In a still hover both are noise.
    noisy = abs(inverse - 1) < 0.3 or (abs(ratio - 1) < 0.3 and signal == "velocity")
    noisy |= ratio * inverse < 0.5 and _rms(logged) < NOISE
    if max(logged.std(), derived.std()) > STILL and _rms(logged - derived) > 0.7 * _rms(derived) and not noisy:
        raise QuadmimicError(
            f"the {signal} does not match the change in {source}; it is {ratio:.3g} times it. {log.origin.check(keys)}"
        )


def _fits_better(log: Log, other: np.ndarray, logged: np.ndarray, derived: np.ndarray) -> bool:
    """Whether `other` is plainly nearer than `logged` to the rate that was `derived` by differencing."""
    derived, other, logged = _compared(log, derived, other, logged)
    its_misfit, misfit = _rms(other - derived), _rms(logged - derived)
    return bool(derived.std() > STILL and misfit > 0.05 * _rms(derived) and its_misfit < 0.5 * misfit)


def _compared(log: Log, *signals: np.ndarray) -> list[np.ndarray]:
    """Each as one row of block means. The wildest blocks are scaled down, so that a crash does not decide."""
    blocks = [log.block_means(each, BLOCK) for each in signals]
    size = np.max([np.abs(each).max(axis=0) for each in blocks], axis=0)
    limit = max(float(np.quantile(size, 0.9)), 10 * STILL)
    return [(each * limit / np.maximum(size, limit)).ravel() for each in blocks]


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
