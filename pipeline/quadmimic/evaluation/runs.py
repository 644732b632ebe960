"""One controller through one scenario, for each seed: the job that a worker is given."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quadmimic.evaluation.scenario import Outcome, Rig, Scenario, Scores
from quadmimic.physics.state import REFERENCE_COLUMNS, STATE_COLUMNS
from quadmimic.simulation.flight import FlightRecord


class Failures(NamedTuple):
    """How many flights were flown, and how many of them ended badly."""

    flights: int = 0
    crashed: int = 0
    lost: int = 0

    @classmethod
    def total(cls, parts: Iterable[Failures]) -> Failures:
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def share(self) -> float:
        """Of the flights, those that crashed or were lost."""
        return (self.crashed + self.lost) / max(self.flights, 1)


class Run(NamedTuple):
    outcome: Outcome  # of the first seed
    scores: list[Scores]  # by seed; one alone where the scenario draws nothing
    flights: dict[str, Path]  # scratch files, by a name for each batch of drones
    failures: Failures  # over every seed


@dataclass
class _Record:
    """What a scenario did with its rig."""

    scratch: Path | None  # a folder for the flights, if they are to be kept
    used_seed: bool = False
    failures: list[Failures] = field(default_factory=list)
    flights: list[Path] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _RecordingRig(Rig):
    record: _Record

    def rng(self, *arguments: Any) -> np.random.Generator:
        self.record.used_seed = True
        return super().rng(*arguments)

    def fly(self, *arguments: Any, **options: Any) -> FlightRecord:
        flights = super().fly(*arguments, **options)
        crashed, lost = flights.crashed, flights.lost
        self.record.failures.append(Failures(len(crashed), int(crashed.sum()), int(lost.sum())))
        if self.record.scratch is not None:
            self.record.flights.append(_saved(flights, self.record.scratch / f"{uuid.uuid4().hex}.npz"))
        return flights


def run_scenario(scenario: Scenario, rig: Rig, seeds: int, scratch: Path | None) -> Run:
    """The first seed is the rig's own, so one seed gives the published scores."""
    outcomes, failures = [], []
    flights: dict[str, Path] = {}
    given = {each.name: getattr(rig, each.name) for each in fields(rig) if each.name != "seed"}
    for index in range(seeds):
        record, seed = _Record(scratch), (*np.ravel(rig.seed).tolist(), index) if index else rig.seed
        outcomes.append(scenario.run(_RecordingRig(**given, seed=seed, record=record)))
        flights |= {f"seed{index}-{batch}": path for batch, path in enumerate(record.flights)}
        failures += record.failures
        if not record.used_seed:
            break
    return Run(outcomes[0], [each.scores for each in outcomes], flights, Failures.total(failures))


def _saved(flights: FlightRecord, path: Path) -> Path:
    arrays: dict[str, Any] = {name: np.float32(getattr(flights, name)) for name in ("states", "targets", "commands")}
    arrays |= {"state_columns": STATE_COLUMNS, "target_columns": REFERENCE_COLUMNS[: flights.targets.shape[1]]}
    np.savez_compressed(path, times=flights.times, crash_step=flights.crash_step, **arrays)
    return path
