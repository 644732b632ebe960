"""What a scenario declares: the cases to fly, how to score them, and what to show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from quadmimic.control.foreign import AnyController
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import Course, FlightRecord, fly, resting_at

Scores = dict[str, dict[str, float]]  # case -> metric -> value
Curve = tuple[np.ndarray, np.ndarray]  # x and y; y ends in NaN if the flight failed, and is infinite for a crashed draw
Curves = dict[str, Curve]  # by the panel's title

PUBLISHED_SEED = 20_240  # training and model selection draw from other streams


@dataclass(frozen=True)
class Rig:
    """A controller, with the drone, rate and seed that it is tested on."""

    controller: AnyController
    airframe: Airframe
    rate: int  # Hz
    simulator: str = "pybullet"
    seed: int | tuple[int, ...] = PUBLISHED_SEED

    def rng(self) -> np.random.Generator:
        """The same draws for every controller."""
        return np.random.default_rng(self.seed)

    def times(self, seconds: float) -> np.ndarray:
        return np.arange(round(seconds * self.rate)) / self.rate

    def hold(self, seconds: float, x: Any, y: Any, z: Any, yaw: Any) -> np.ndarray:
        """[steps, 7, drones]: targets that stand still, for a scenario to add to."""
        pose = np.array(np.broadcast_arrays(*map(np.atleast_1d, (x, y, z, yaw))), float)
        return np.tile(np.vstack([pose, np.zeros_like(pose[:3])]), (len(self.times(seconds)), 1, 1))

    def fly(
        self, targets: np.ndarray, start: np.ndarray | None = None, plant: Plant | None = None, **events: Any
    ) -> FlightRecord:
        """From rest at the first target, unless `start` is given. `events` are the rest of a `Course`."""
        start = resting_at(*targets[0, :4]) if start is None else start
        course = Course(plant or Plant(self.airframe), self.rate, start, targets, **events)
        return fly(self.controller, course, self.simulator)


class Axes(NamedTuple):
    """How a panel is drawn."""

    x_label: str = "time (s)"
    y_label: str = "error (m)"
    log: bool = False  # of y, so that millimetres can be seen beside metres
    equal: bool = False  # one scale for x and y, as a path needs


DISTANCE_AXES = Axes(y_label="distance from the target (m)", log=True)


@dataclass(frozen=True)
class Outcome:
    scores: Scores
    curves: Curves = field(default_factory=dict)
    targets: Curves = field(default_factory=dict)  # drawn once, behind every controller's curve


@dataclass(frozen=True)
class Baselines:
    """DSLPID's scores in the same scenario."""

    same_rate: Scores
    fast: Scores  # at 240 Hz


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    description: str
    run: Callable[[Rig], Outcome]
    metrics: Sequence[str]  # the table's columns under each case
    axis_labels: tuple[str, str] | Axes = Axes()
    headline: tuple[str, str] | None = None  # the case and metric by which controllers are compared head to head
    cases: Sequence[str] = ()  # those in the table; empty shows all
    compare: Callable[[Scores, Baselines], Scores] | None = None  # adds the scores that are ratios
    any_airframe: bool = False  # whether it flies the fleet, which only controllers for any airframe can
    panel_axes: Mapping[str, Axes] = field(default_factory=dict)  # by title, for the panels that differ from the rest


def until_failure(flights: FlightRecord, drone: int, x: np.ndarray, y: np.ndarray, begin: int = 0) -> Curve:
    """One drone's curve from step `begin`, cut at a crash. A later crash or a lost target cuts the last point."""
    flight, y = flights.only(drone), np.array(y, float)
    if (crash := int(flight.crash_step[0])) >= 0:
        y[np.clip(crash - begin + 1, 0, len(y) - 1) :] = np.nan
    elif flight.lost[0]:
        y[-1] = np.nan
    return x, y


def score_cases(flights: FlightRecord, cases: Sequence[str], measure: Callable[[int], Mapping[str, float]]) -> Scores:
    """`measure(drone)` for each flight that ended well. A crashed or lost one is reported as that alone."""
    return {
        case: {"crashed": float(crashed), "lost": float(lost), **({} if crashed or lost else measure(drone))}
        for drone, (case, crashed, lost) in enumerate(zip(cases, flights.crashed, flights.lost, strict=True))
    }


def mean_of(cases: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The mean of the metrics that every case has, so one failure leaves the whole without a score."""
    shared = [metric for metric in cases[0] if all(metric in case for case in cases)]
    return {metric: float(np.mean([case[metric] for case in cases])) for metric in shared}
