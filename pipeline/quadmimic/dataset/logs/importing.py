"""Making a dataset of logged flights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.dslpid import RPM_AT_ZERO_PWM, RPM_PER_PWM
from quadmimic.dataset.logs.cleaning import read_flights
from quadmimic.dataset.logs.reading import Log, Say
from quadmimic.dataset.settings import DatasetSettings
from quadmimic.dataset.store import Dataset, Flight, split_flights, to_paper_states
from quadmimic.maths import ARRAYS
from quadmimic.physics.airframe import Airframe, load_airframe
from quadmimic.physics.rotations import normalise


def import_logs(
    paths: Sequence[str | Path],
    airframe_source: str | Path = "cf2x",
    rate: int = 48,
    map_source: str | Path | None = None,
    seed: int = 0,
    say: Say = lambda line: None,
) -> Dataset:
    """`say` is told each thing that was done. The parts of one log stay in one split."""
    DatasetSettings(rate=rate, seed=seed, flights=3)  # the same limits
    airframe = load_airframe(airframe_source)
    logs = read_flights(paths, airframe, map_source, say)
    aimless = [
        stretches[0].name for stretches in logs if stretches[0].targets is None or not stretches[0].targets.any()
    ]
    if len(aimless) == len(logs):
        raise QuadmimicError(
            "These logs have no targets, so they cannot teach a controller and serve identification only. "
            "Run `quadmimic identify` on them, then `quadmimic dataset --airframe`."
        )
    for name in aimless:
        say(f"{name}: dropped, as it has no targets; it serves identification only.")
    logs = [stretches for stretches in logs if stretches[0].name not in aimless]

    flights, splits = [], []
    for stretches, split in zip(logs, split_flights(len(logs), np.random.default_rng(seed)), strict=True):
        flights += [_as_flight(log, rate) for log in _in_rpm(stretches, airframe, say)]
        splits += [split] * len(stretches)
    say(f"Resampled to {rate} Hz, with each command beside the state that it was computed from.")
    return Dataset(airframe, rate, flights, splits, {"imported": [log[0].name for log in logs], "seed": seed})


def resample(log: Log, rate: float) -> Log:
    """States are interpolated, commands averaged over each new period, and targets held, as they may jump."""
    times = log.time[0] + np.arange(int((log.time[-1] - log.time[0]) * rate + 1e-3) + 1) / rate
    even = log.mapped(lambda values: np.apply_along_axis(lambda row: np.interp(times, log.time, row), -1, values))
    even.states[3:7] = normalise(ARRAYS, tuple(even.states[3:7]))

    edges = np.append(log.time, log.time[-1] + log.period)
    spent = np.hstack([0 * log.motors[:, :1], np.cumsum(log.motors * np.diff(edges), axis=1)])
    ends = np.minimum(times + 1 / rate, edges[-1])
    motors = np.array([np.interp(ends, edges, row) - np.interp(times, edges, row) for row in spent]) / (ends - times)
    latest = np.searchsorted(log.time, times + 1e-3 * log.period, side="right") - 1
    return replace(even, motors=motors, targets=None if log.targets is None else log.targets[:, latest])


def _in_rpm(stretches: list[Log], airframe: Airframe, say: Say) -> list[Log]:
    if not stretches[0].in_pwm:
        return stretches
    at_zero, per_count = airframe.pwm_to_rpm if airframe.pwm_to_rpm[1] > 0 else (RPM_AT_ZERO_PWM, RPM_PER_PWM)
    # The battery moves the hover PWM from log to log, and would otherwise be learnt as a standing error.
    hover = float(np.median(np.hstack([log.motors.mean(axis=0) for log in stretches])))
    stretch = airframe.hover_rpm / (at_zero + per_count * hover)
    say(f"{stretches[0].name}: turned PWM into rpm, taking its usual {hover:,.0f} as hover.")
    return [replace(log, motors=stretch * (at_zero + per_count * log.motors), in_pwm=False) for log in stretches]


def _as_flight(log: Log, rate: int) -> Flight:
    log = resample(log, rate)
    assert log.targets is not None
    labels = log.motors.T.astype(np.float32)
    return Flight(to_paper_states(log.state, rate), log.targets.T.astype(np.float32), labels, labels, log.name)
