"""From logs as they were recorded to distinct stretches of flight whose units have been checked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.dataset.logs.column_map import load_maps
from quadmimic.dataset.logs.reading import Log, Say, read_logs
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.physics.rotations import body_rates_from, frame, to_body, to_world, up_axis

MIN_RATE, MAX_RATE = 20, 10_000  # Hz
GAP_PERIODS = 5.5  # a longer pause between rows splits a flight
MIN_SECONDS = 2.0
CLEARANCE = 0.08  # m above where the drone rested
STOPPED = 0.25  # of the usual command; below it the motors are idling
FINGERPRINT_ROWS = 8
STILL = 0.02  # m/s or rad/s; slower motion says nothing about units


def read_flights(
    paths: Sequence[str | Path], airframe: Airframe, map_source: str | Path | None, say: Say
) -> list[list[Log]]:
    """For each distinct log, its stretches in the air."""
    maps, seen, flights = load_maps(map_source), {}, []  # type: ignore[var-annotated]
    for log in (log for path in paths for log in read_logs(Path(path), maps, say)):
        if len(log.motors) != len(airframe.rotors):
            raise QuadmimicError(
                f"{log.name} has {len(log.motors)} motors, and {airframe.name} has {len(airframe.rotors)}."
            )
        if not MIN_RATE <= 1 / log.period <= MAX_RATE:
            raise QuadmimicError(
                f"{log.name} has {1 / log.period:.3g} rows a second, and must have {MIN_RATE} to {MAX_RATE:,}. "
                "If it does, correct time_unit in the column map."
            )
        stretches = _airborne(log, say)
        prints = {each for stretch in stretches for each in _fingerprints(stretch)}
        shared = [seen[each] for each in prints if each in seen]
        if len(shared) > len(prints) / 4:
            say(f"{log.name}: dropped, as it repeats {max(sorted(set(shared)), key=shared.count)}.")
        elif stretches:
            stretches = _in_the_right_frame(stretches, say)
            _check_units(_longest(stretches), airframe)
            seen.update(dict.fromkeys(prints, log.name))
            flights.append(stretches)
    if not flights:
        raise QuadmimicError(
            f"No log has {MIN_SECONDS:g} s in the air: the drone never takes off, or the rows have gaps."
        )
    return flights


def _airborne(log: Log, say: Say) -> list[Log]:
    command, height = log.motors.mean(axis=0), log.states[2]
    running = command > STOPPED * np.percentile(command, 95)
    resting = ~running & (np.linalg.norm(log.states[7:10], axis=0) < 0.1)
    # Where the motors never stop, the ground is at zero, unless the flight is in a frame that goes below it.
    ground = np.median(height[resting]) if resting.sum() >= 5 else 0.0 if height.min() > -CLEARANCE else -np.inf
    flying = ~resting & (height > ground + CLEARANCE) & running.any()

    gaps = np.diff(log.time) > GAP_PERIODS * log.period
    pieces = np.split(np.arange(len(flying)), np.flatnonzero(gaps | (flying[1:] != flying[:-1])) + 1)
    kept = [rows for rows in pieces if flying[rows[0]] and len(rows) * log.period >= MIN_SECONDS]
    if kept:
        seconds = sum(map(len, kept)) * log.period
        split = f", in {len(kept)} parts, split at gaps and landings" * (len(kept) > 1)
        say(f"{log.name}: kept {seconds:.1f} s in the air{split}; trimmed {len(flying) * log.period - seconds:.1f} s.")
    else:
        say(f"{log.name}: dropped, as it never takes off for {MIN_SECONDS:g} s.")
    return [log.mapped(lambda values: values[..., rows]) for rows in kept]  # noqa: B023


def _fingerprints(log: Log) -> set[bytes]:
    """Runs of moving positions, to the millimetre, which a copy shares even if cut short or saved again."""
    positions = np.round(log.states[:3].T * 1000 + 0.1234).astype(np.int64)  # off the halves that logs hit
    positions = positions[np.append(True, np.diff(positions, axis=0).any(axis=1))]
    return {
        positions[row : row + FINGERPRINT_ROWS].tobytes() for row in range(max(1, len(positions) - FINGERPRINT_ROWS))
    }


def _check_units(log: Log, airframe: Airframe) -> None:
    state, axes = log.state, frame(log.state.quaternion)
    if np.median(up_axis(state.quaternion)[2]) < 0.3:
        raise QuadmimicError(
            f"{log.name}: the drone is mostly on its side or upside down. "
            "Check the quaternion's order, angle_unit and z_axis in the column map."
        )
    moved, turned = np.gradient(log.states[:3], log.time, axis=1), body_rates_from(log.states[3:7], log.time)
    if _fits_better(log, np.array(to_world(axes, state.velocity)), log.states[7:10], moved):
        raise QuadmimicError(
            f"{log.name}: the velocity is in the body's frame, going by the position. Leave it out of the column map."
        )
    for signal, logged, source, derived, keys in (
        ("velocity", log.states[7:10], "position", moved, "length_unit and time_unit"),
        ("angular velocity", log.states[10:], "attitude", turned, "angular_velocity_unit, angle_unit and quaternion"),
    ):
        logged, derived = _smoothed(log, logged), _smoothed(log, derived)
        if max(logged.std(), derived.std()) > STILL and np.linalg.norm(logged - derived) > 0.7 * np.linalg.norm(
            derived
        ):
            raise QuadmimicError(
                f"{log.name}: the {signal} does not match the change in {source}; it is "
                f"{logged @ derived / (derived @ derived + 1e-12):.3g} times it. Check {keys} in the column map."
            )
    if np.median(np.linalg.norm(moved, axis=0)) > 40:
        raise QuadmimicError(f"{log.name}: the drone mostly flies at over 40 m/s. Check length_unit in the column map.")

    usual = np.median(log.motors)
    if not (1000 < usual <= 65_535 if log.in_pwm else 0.5 < usual / airframe.hover_rpm < 2):
        expected = (
            "PWM runs from 0 to 65,535" if log.in_pwm else f"{airframe.name} hovers at {airframe.hover_rpm:,.0f} rpm"
        )
        raise QuadmimicError(
            f"{log.name}: the motors are mostly at {usual:,.4g}, and {expected}. Check motor_unit and --airframe."
        )
    if log.specific_force is not None and not 0.5 < np.median(log.specific_force[2]) / GRAVITY < 2:
        raise QuadmimicError(f"{log.name}: the accelerometer's z is not near 1 g in flight. Check accelerometer_unit.")


def _in_the_right_frame(stretches: list[Log], say: Say) -> list[Log]:
    """Logs and their documents often disagree on whether angular velocity is the body's or the world's."""

    def turned(log: Log, turn: Callable) -> Log:
        rates = turn(frame(log.state.quaternion), log.state.body_rates)
        return replace(log, states=np.vstack([log.states[:10], rates]))

    log = _longest(stretches)
    derived = body_rates_from(log.states[3:7], log.time)
    for turn, name in ((to_body, "world"), (to_world, "body")):
        if _fits_better(log, turned(log, turn).states[10:], log.states[10:], derived):
            say(f"{log.name}: read the angular velocity in the {name} frame, as the attitude shows it to be.")
            return [turned(each, turn) for each in stretches]
    return stretches


def _fits_better(log: Log, other: np.ndarray, logged: np.ndarray, derived: np.ndarray) -> bool:
    """Whether `other` is plainly nearer than `logged` to the rate that was `derived` by differencing."""
    its_misfit, misfit = (np.linalg.norm(_smoothed(log, each - derived)) for each in (other, logged))
    derived = _smoothed(log, derived)
    return bool(derived.std() > STILL and misfit > 0.05 * np.linalg.norm(derived) and its_misfit < 0.5 * misfit)


def _smoothed(log: Log, values: np.ndarray) -> np.ndarray:
    """The means of [3, rows] over each 0.1 s, against noise, in one row."""
    width = max(1, round(0.1 / log.period))
    return values[:, : values.shape[1] // width * width].reshape(3, -1, width).mean(axis=2).ravel()


def _longest(stretches: list[Log]) -> Log:
    return max(stretches, key=lambda stretch: len(stretch.time))
