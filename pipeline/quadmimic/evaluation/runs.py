"""One controller through one scenario, for each seed: the job that a worker is given."""

import uuid
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quadmimic.evaluation.scenario import Outcome, Rig, Scenario, Scores
from quadmimic.physics.state import REFERENCE_COLUMNS, STATE_COLUMNS
from quadmimic.simulation.flight import FlightRecord


class Run(NamedTuple):
    outcome: Outcome  # of the first seed
    scores: list[Scores]  # by seed; one alone where the scenario draws nothing
    flights: dict[str, Path]  # scratch files, by a name for each batch of drones


@dataclass
class _Observed:
    scratch: Path | None  # for the flights, where they are wanted
    drew: bool = False
    flights: list[Path] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _ObservedRig(Rig):
    observed: _Observed

    def rng(self, *arguments: Any) -> np.random.Generator:
        self.observed.drew = True
        return super().rng(*arguments)

    def fly(self, *arguments: Any, **options: Any) -> FlightRecord:
        flights = super().fly(*arguments, **options)
        if self.observed.scratch is not None:
            self.observed.flights.append(_saved(flights, self.observed.scratch / f"{uuid.uuid4().hex}.npz"))
        return flights


def run_scenario(scenario: Scenario, rig: Rig, seeds: int, scratch: Path | None) -> Run:
    """The first seed is the rig's own, so one seed gives the published scores."""
    outcomes = []
    flights: dict[str, Path] = {}
    given = {each.name: getattr(rig, each.name) for each in fields(rig) if each.name != "seed"}
    for index in range(seeds):
        observed, seed = _Observed(scratch), (*np.ravel(rig.seed).tolist(), index) if index else rig.seed
        outcomes.append(scenario.run(_ObservedRig(**given, seed=seed, observed=observed)))
        flights |= {f"seed{index}-{batch}": path for batch, path in enumerate(observed.flights)}
        if not observed.drew:
            break
    return Run(outcomes[0], [each.scores for each in outcomes], flights)


def _saved(flights: FlightRecord, path: Path) -> Path:
    arrays: dict[str, Any] = {name: np.float32(getattr(flights, name)) for name in ("states", "targets", "commands")}
    arrays |= {"state_columns": STATE_COLUMNS, "target_columns": REFERENCE_COLUMNS[: flights.targets.shape[1]]}
    np.savez_compressed(path, times=flights.times, crash_step=flights.crash_step, **arrays)
    return path
