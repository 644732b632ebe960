"""From logs as they were recorded to distinct stretches of flight that have been checked.

What is damaged is trimmed, and a log that cannot be right is refused by name while the rest go on. Both are said.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.logs import units
from quadmimic.logs.airborne import phases
from quadmimic.logs.aligning import aligned, stuck_rows
from quadmimic.logs.damage import repaired
from quadmimic.logs.formats import read_recordings
from quadmimic.logs.layouts import check_layout
from quadmimic.logs.records import Log, Recording, Say, runs
from quadmimic.logs.targets import NoTargets, with_checked_targets
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.layouts import USUAL_LAYOUTS

MIN_SECONDS = 2.0
AUTOPILOTS = ("PX4", "ArduPilot")  # the formats whose motors are usually in the order of the named layouts
FINGERPRINT_ROWS = 8
MAX_CAUSES = 3  # named in the error when no log is left
Flight = list[Log]  # one log's stretches in the air


@dataclass(frozen=True)
class Purpose:
    airframe: Airframe  # the drone that flew, or its nearest
    teaching: bool  # for a dataset: the logs need a pose and targets, and their motors go into the airframe's order
    assumed: bool = False  # the user named no airframe, so this one says nothing of the log


def read_flights(
    paths: Sequence[str | Path], purpose: Purpose, map_source: str | Path | None, say: Say
) -> list[Flight]:
    refusals: list[tuple[str, QuadmimicError]] = []

    def refuse(name: str, error: QuadmimicError) -> None:
        refusals.append((name, error))
        only = "; it serves identification only." * isinstance(error, NoTargets)
        say(f"{name}: dropped, as {error}{only}")

    flights, seen = [], {}  # type: ignore[var-annotated]
    with np.errstate(all="ignore"):  # damaged files hold every kind of number
        for recording in read_recordings(paths, map_source, say, refuse):
            try:
                stretches = _flight(recording, purpose, say)
                prints = _fingerprints(stretches)
                if copied := [name for name, its in seen.items() if np.isin(prints, its).mean() > 0.25]:
                    raise QuadmimicError(f"it repeats {copied[0]}.")
            except QuadmimicError as error:
                refuse(recording.name, error.with_traceback(None))  # the traceback holds the log's arrays
            else:
                seen[recording.name] = prints
                flights.append(stretches)
    if not flights:
        raise _nothing_left(refusals)
    return flights


def _nothing_left(refusals: list[tuple[str, QuadmimicError]]) -> QuadmimicError:
    causes = " ".join(
        f"{name}: " * (name not in str(error)) + f"{str(error).rstrip('.')}." for name, error in refusals[:MAX_CAUSES]
    )
    if any(isinstance(error, NoTargets) for _, error in refusals):
        causes += (
            " Without targets, logs cannot teach a controller and serve identification only. "
            "Run `quadmimic identify` on them, and fly `universal` with that airframe."
        )
    return QuadmimicError(causes if len(refusals) == 1 else f"None of the {len(refusals)} logs can be used. {causes}")


def _flight(recording: Recording, purpose: Purpose, say: Say) -> Flight:
    log, whole = aligned(repaired(recording, say), purpose.teaching, say)
    say(f"{log.name}: read {len(log.time):,} rows at {1 / log.period:.4g} Hz, as {log.origin.format}.")
    log = _with_layout(log, purpose)
    sample = units.sample_of(log, whole)
    never_flies = QuadmimicError(f"it never takes off for {MIN_SECONDS:g} s, or its rows have too many gaps.")
    if sample is None:
        raise never_flies
    log = _with_checked_units(log, sample, purpose, say)

    flying, crashed = phases(log, whole)
    if not (flying & whole).any():
        raise never_flies
    trimmed = {"on the ground": ~flying & ~crashed, "in or after an impact": crashed}
    faults = {f"where {cause}": rows for cause, rows in stuck_rows(log, flying & whole).items()}
    for rows in faults.values():
        flying = flying & ~rows
    if purpose.teaching and (flying & whole).any():
        log = with_checked_targets(log, flying & whole, say)
        assert log.target_position is not None
        trimmed["without a target"] = flying & np.isnan(log.target_position[0])
        flying = flying & ~trimmed["without a target"]
    stretches = _stretches(log, flying, whole)
    if not stretches:
        raise QuadmimicError(f"too little is left after trimming {' and '.join(faults)}.") if faults else never_flies
    longest = max(stretches, key=lambda stretch: len(stretch.time))
    knows_speeds = purpose.airframe.has_rotor_speeds and not (purpose.assumed and log.origin.units_known)
    units.check_speeds(longest, purpose.airframe if knows_speeds else None)
    stretches = _with_sound_tachometers(stretches, longest, say)
    layout, owner = log.origin.layout, "the rotors of its parameters"
    if layout is None or log.origin.layout_is_guessed:
        owner = "the autopilot's usual rotors" if layout else f"{purpose.airframe.name}'s rotors"
    check_layout(stretches, layout or purpose.airframe.layout, owner)
    _tell(log, stretches, trimmed | faults, say)
    return _in_order_of(purpose.airframe, stretches, say) if purpose.teaching else stretches


def _with_layout(log: Log, purpose: Purpose) -> Log:
    """With the layout of the log's parameters, or the autopilot's usual one. With none, it is the airframe's."""
    airframe, origin = purpose.airframe, log.origin
    if origin.layout is None and origin.format in AUTOPILOTS:
        origin = origin._replace(layout=USUAL_LAYOUTS.get(len(log.motors)), layout_is_guessed=True)
    is_alike = origin.layout and airframe.layout.order_in(origin.layout)
    if origin.layout_is_guessed and not (purpose.assumed or is_alike):  # the user knows better than a guess
        origin = origin._replace(layout=None)
    if origin.layout and len(origin.layout.rotors) != len(log.motors):
        raise QuadmimicError(f"it has {len(log.motors)} motors, and its parameters have {len(origin.layout.rotors)}.")
    if (purpose.teaching or not origin.layout) and len(log.motors) != len(airframe.rotors):
        raise QuadmimicError(
            f"it has {len(log.motors)} motors, and {airframe.name} has {len(airframe.rotors)}. "
            "Give the drone that flew, or its layout, with --airframe."
        )
    if purpose.teaching and origin.layout and not is_alike:
        raise QuadmimicError(
            f"its parameters place or spin its rotors otherwise than {airframe.name} does. "
            "Run `quadmimic identify` on it, and give the result with --airframe."
        )
    return replace(log, origin=origin)


def _in_order_of(airframe: Airframe, stretches: Flight, say: Say) -> Flight:
    first = stretches[0]
    order = first.origin.layout and airframe.layout.order_in(first.origin.layout)
    if not order or order == sorted(order):
        return stretches
    say(f"{first.name}: took motors {', '.join(str(each + 1) for each in order)} as {airframe.name}'s rotors.")
    return [replace(log, motors=log.motors[order]) for log in stretches]


def _with_checked_units(log: Log, sample: slice, purpose: Purpose, say: Say) -> Log:
    log = units.in_the_right_frame(log, sample, say)
    units.check_attitude_and_imu(log.cut(sample))
    try:
        units.check_motion(log.cut(sample))
    except QuadmimicError as error:
        if purpose.teaching or log.specific_force is None:
            raise
        say(f"{log.name}: left out the position and velocity, as {error}")
        return replace(log, position=None, velocity=None)
    return log


def _with_sound_tachometers(stretches: Flight, longest: Log, say: Say) -> Flight:
    if not longest.drive.is_throttle and (odd := units.odd_rotor(longest.motors)):
        raise QuadmimicError(f"motor {odd} is far from the others' speed, as from a bad tachometer.")
    if longest.rotor_speeds is None:
        return stretches
    if (odd := units.odd_rotor(longest.rotor_speeds)) and longest.rotor_speeds.any():
        say(f"{longest.name}: left out the measured speeds, as tachometer {odd} is far from the others.")
    return [replace(log, rotor_speeds=None) for log in stretches] if odd else stretches


def _stretches(log: Log, flying: np.ndarray, whole: np.ndarray) -> Flight:
    """The row after a pause is not `whole`, as nothing leads up to it, but it may start a stretch."""
    after_pause = np.diff(log.time, prepend=0) > 2 * log.period
    stretches = []
    for rows in runs(flying & whole, log.rows_in(MIN_SECONDS) - 1):
        before = rows.start - 1
        resumes = before >= 0 and flying[before] and after_pause[before]
        stretches.append(log.cut(slice(before, rows.stop) if resumes else rows))
    return stretches


def _tell(log: Log, stretches: Flight, trimmed: dict[str, np.ndarray], say: Say) -> None:
    kept = sum(len(each.time) for each in stretches)
    counts = {cause: int(rows.sum()) for cause, rows in trimmed.items()}
    counts["at gaps and jumps"] = len(log.time) - kept - sum(counts.values())
    causes = [f"{count * log.period:.1f} s {cause}" for cause, count in counts.items() if count * log.period >= 0.05]
    parts = f", in {len(stretches)} parts" * (len(stretches) > 1)
    say(
        f"{log.name}: kept {kept * log.period:.1f} s in the air{parts}{'; trimmed ' * bool(causes)}{', '.join(causes)}."
    )


def _fingerprints(stretches: Flight) -> np.ndarray:
    """Hashes of runs of motion, to three decimals, which a copy shares even if cut short or saved again."""
    prints = []
    for log in stretches:
        rows = np.zeros(len(log.time), np.uint64)
        for values in log.body_rates if log.position is None else log.position:
            rounded = np.round(values * 1000 + 0.1234).astype(np.int64)  # the offset avoids ties in rounding
            rows = rows * np.uint64(1_000_003) + rounded.view(np.uint64)
        rows = rows[np.append(True, np.diff(rows) != 0)]
        count = max(1, len(rows) - FINGERPRINT_ROWS)
        hashes = np.zeros(count, np.uint64)
        for offset in range(min(len(rows), FINGERPRINT_ROWS)):
            hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + rows[offset : offset + count]
        prints.append(hashes)
    return np.concatenate(prints)
