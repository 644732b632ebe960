"""Flying trials over the fleet, and summing them up. Drones with as many rotors each fly as one swarm."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from quadmimic.base.recipes import shipped_names
from quadmimic.control.interface import Controller
from quadmimic.evaluation.measures import SUMMARIES, measure
from quadmimic.evaluation.scenario import Axes, Outcome, Rig, Scenario
from quadmimic.evaluation.scenarios.robustness import SCORED_SECONDS
from quadmimic.physics.airframe import SHIPPED_AIRFRAMES, Airframe, Airframes, load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import FlightRecord
from quadmimic.simulation.randomisation import NOISE

RATE = 100  # Hz, of the scenarios that `over_the_fleet` declares
Measures = dict[str, np.ndarray]  # by name, a value for each drone: infinite after a failure, NaN where it has none


class Trial(NamedTuple):
    """One drone's flight."""

    airframe: Airframe
    case: str  # the row of the table that it counts towards
    variant: Any = None  # whatever else the scenario needs to know of it


@dataclass(frozen=True)
class Swarm:
    """Trials whose airframes have as many rotors each."""

    rig: Rig
    trials: Sequence[Trial]
    rng: np.random.Generator

    def __len__(self) -> int:
        return len(self.trials)

    @cached_property
    def airframes(self) -> Airframes:
        return Airframes.of([trial.airframe for trial in self.trials])

    @property
    def cases(self) -> np.ndarray:
        return np.array([trial.case for trial in self.trials])

    @property
    def variants(self) -> np.ndarray:
        """With the drones on the last axis."""
        return np.array([trial.variant for trial in self.trials]).T

    def hover(self, seconds: float, height: float) -> np.ndarray:
        """[steps, 7, drones]: targets for a scenario to change."""
        return self.rig.hold(seconds, np.zeros(len(self)), 0.0, height, 0.0)

    def noise(self, steps: int) -> np.ndarray:
        """[steps, 12, drones]: the envelope's errors of the sensors."""
        return self.rng.standard_normal((steps, len(NOISE), len(self))) * NOISE[:, None]

    def told(self, layout_alone: bool = False, **options: Any) -> Rig:
        """The rig, with its controller told of each drone's file or only of its layout."""
        assert isinstance(self.rig.controller, Controller)
        airframes = [trial.airframe.layout_alone() if layout_alone else trial.airframe for trial in self.trials]
        controller = self.rig.controller.for_airframe(Airframes.of(airframes), **options)
        assert controller is not None
        return replace(self.rig, controller=controller)

    def fly(self, targets: np.ndarray, start: np.ndarray | None = None, **events: Any) -> FlightRecord:
        """Unless `events` say otherwise, each drone is as its file has it, with the envelope's noise."""
        usual: dict[str, Any] = {"plant": Plant(self.airframes), "sensor_errors": self.noise(len(targets))}
        return self.told().fly(targets, start, **usual | events)


def shipped_fleet() -> list[Airframe]:
    """From the fewest rotors to the most."""
    return sorted(map(load_airframe, shipped_names(SHIPPED_AIRFRAMES, ".toml")), key=lambda each: len(each.rotors))


def on_its_foot(airframe: Airframe) -> Airframe:
    """With a foot as wide as its arms."""
    return replace(airframe, body_radius=airframe.arm_length)


def flies_any_airframe(rig: Rig) -> bool:
    return isinstance(rig.controller, Controller) and rig.controller.for_airframe(rig.airframe) is not None


def fly_trials(rig: Rig, trials: Sequence[Trial], fly: Callable[[Swarm], Measures]) -> Measures:
    """The measures of all the trials, in their order."""
    rng, rotors, measures = rig.rng(), np.array([len(trial.airframe.rotors) for trial in trials]), Measures()
    for count in np.unique(rotors):
        swarm = Swarm(rig, [trial for trial in trials if len(trial.airframe.rotors) == count], rng)
        for name, values in fly(swarm).items():
            measures.setdefault(name, np.full(len(trials), np.nan))[rotors == count] = values
    return measures


def end_distance(flights: FlightRecord) -> np.ndarray:
    """[drones]: the mean distance from the target over the last two seconds, in m."""
    return flights.distance[-round(SCORED_SECONDS * flights.rate) :].mean(axis=0)


def unless_failed(flights: FlightRecord, **measures: np.ndarray) -> Measures:
    """Every measure that applies to a crashed or lost drone becomes infinite."""
    failed = flights.crashed | flights.lost
    return {name: np.where(failed, np.inf, values) for name, values in measures.items()}


def only_for(drones: np.ndarray, measures: Measures, *names: str) -> Measures:
    """The named measures apply to these drones alone."""
    return measures | {name: np.where(drones, measures[name], np.nan) for name in names}


def summary(trials: Sequence[Trial], measures: Measures) -> Outcome:
    """For each case, the worst and the median airframe. An airframe scores as its worst flight, in a row of its own."""
    cases, names = np.array([each.case for each in trials]), np.array([each.airframe.name for each in trials])
    failed, outcome = np.isinf(list(measures.values())).any(axis=0), Outcome({})
    for case in dict.fromkeys(cases.tolist()):
        row = outcome.scores[case] = {"failures": float(failed[cases == case].sum())}
        for metric, values in measures.items():
            counted = (cases == case) & ~np.isnan(values)
            worst = {name: float(values[counted & (names == name)].max()) for name in set(names[counted].tolist())}
            for name in sorted(worst):
                outcome.scores.setdefault(f"{case}/{name}", {})[metric] = worst[name]
            if worst:
                ranked = np.sort(list(worst.values()))
                row |= {f"{kind}_{metric}": float(of(ranked)) for kind, of in SUMMARIES.items()}
                if metric == next(iter(measures)):
                    outcome.curves[case] = (np.arange(1, len(ranked) + 1) / len(ranked), ranked)
    return outcome


def over_the_fleet(
    name: str,
    title: str,
    description: str,
    trials: Callable[[Airframe], Sequence[Trial]],
    fly: Callable[[Swarm], Measures],
    cases: Collection[str],
    metrics: Sequence[str],
) -> Scenario:
    """A scenario of each shipped airframe's `trials`. Its figure and its headline show the first of the `metrics`."""
    return Scenario(
        name,
        title,
        f"{description} Over the fleet at {RATE} Hz, where each airframe counts as its worst flight.",
        partial(_run, trials, fly),
        ("failures", *(f"{kind}_{metric}" for metric in metrics for kind in SUMMARIES)),
        Axes(
            "share of airframes, sorted", f"{metrics[0]} ({unit})" if (unit := measure(metrics[0]).unit) else metrics[0]
        ),
        headline=(next(iter(cases)), f"worst_{metrics[0]}"),
        cases=tuple(cases),
        any_airframe=True,
    )


def _run(trials_of: Callable[[Airframe], Sequence[Trial]], fly: Callable[[Swarm], Measures], rig: Rig) -> Outcome:
    if not flies_any_airframe(rig):
        return Outcome({})
    trials = [trial for airframe in shipped_fleet() for trial in trials_of(airframe)]
    return summary(trials, fly_trials(replace(rig, rate=RATE), trials, fly))
