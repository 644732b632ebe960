"""Making a dataset of logged flights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from quadmimic.dataset.settings import DatasetSettings
from quadmimic.dataset.store import Dataset, Flight, split_flights, to_paper_states
from quadmimic.logs.cleaning import Purpose, read_flights
from quadmimic.logs.records import RPM_COMMANDS, Log, Say
from quadmimic.logs.resampling import TARGETS, relative_speeds, resample
from quadmimic.physics.airframe import Airframe, load_airframe
from quadmimic.physics.state import State

STATES = ("position", "quaternion", "velocity", "body_rates")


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
    logs = read_flights(paths, Purpose(airframe, teaching=True), map_source, say)
    flights, splits = [], []
    for stretches, split in zip(logs, split_flights(len(logs), np.random.default_rng(seed)), strict=True):
        flights += [_as_flight(log, rate) for log in _in_rpm(stretches, airframe, say)]
        splits += [split] * len(stretches)
    say(f"Resampled to {rate} Hz, with each command beside the state that it was computed from.")
    return Dataset(airframe, rate, flights, splits, {"imported": [log[0].name for log in logs], "seed": seed})


def _in_rpm(stretches: list[Log], airframe: Airframe, say: Say) -> list[Log]:
    first = stretches[0]
    if not first.drive.is_throttle:
        return stretches
    # The battery moves the hover throttle from log to log, and would otherwise be learnt as a standing error.
    hover = float(np.median(np.hstack([log.motors.mean(axis=0) for log in stretches])))
    say(f"{first.name}: turned the motors into rpm, taking their usual {first.drive.shown(hover)} as hover.")
    return [
        replace(log, motors=airframe.hover_rpm * relative_speeds(log, airframe, hover), drive=RPM_COMMANDS)
        for log in stretches
    ]


def _as_flight(log: Log, rate: int) -> Flight:
    log = resample(log, rate)
    state = State(*(tuple(getattr(log, name)) for name in STATES))
    targets = np.vstack([getattr(log, name) for name in TARGETS], dtype=np.float32)
    labels = log.motors.T.astype(np.float32)
    return Flight(to_paper_states(state, rate), targets.T, labels, labels, log.name)
