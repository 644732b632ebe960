"""Every shipped airframe, each flown from its file alone while the true drone departs from it."""

import numpy as np

from quadmimic.evaluation.scenario import Axes, Outcome, Rig, Scenario
from quadmimic.evaluation.scenarios import paths, robustness
from quadmimic.evaluation.scenarios.swarms import (
    Measures,
    Swarm,
    Trial,
    flies_any_airframe,
    fly_trials,
    shipped_fleet,
    unless_failed,
)
from quadmimic.paths import signals
from quadmimic.physics.airframe import Airframes
from quadmimic.physics.allocation import Allocator
from quadmimic.simulation.flight import resting_at
from quadmimic.simulation.randomisation import Draws, Envelope, upset_starts

DRAWS = 8  # of each airframe on each task
TASKS = ("hold", "tracking", "recovery")
FREQUENCY = 0.2  # Hz
ROOM_TO_FALL = 50.0  # m
LAG_FACTORS, INERTIA_FACTORS = (0.7, 1.4), (0.8, 1.25)
HEAVIEST = 0.75  # of what the airframe can lift


def draw_departures(rng: np.random.Generator, airframes: Airframes) -> Draws:
    count = len(airframes.mass)
    draws = Envelope().draw(rng, airframes, np.ones(count))
    heaviest = np.minimum(Envelope().mass[1], HEAVIEST * Allocator.of(airframes).lift)
    return draws._replace(
        mass_factor=rng.uniform(Envelope().mass[0], heaviest),
        inertia_factor=tuple(rng.uniform(*INERTIA_FACTORS, (3, count))),
        motor_lag=airframes.motor_lag * rng.uniform(*LAG_FACTORS, count),
    )


def fly_tasks(swarm: Swarm, layout_alone: bool = False) -> Measures:
    """Each drone's error, in m, on the task that is its case."""
    rig, batch, tasks, rng = swarm.told(layout_alone), swarm.airframes, swarm.cases, swarm.rng
    holding, tracking, recovering = (tasks == task for task in TASKS)
    seconds = paths.LAPS / FREQUENCY if (~holding).any() else robustness.SECONDS
    targets = rig.hold(seconds, *np.outer(robustness.MOVE, holding))
    targets[:, 2] = height = np.where(recovering, ROOM_TO_FALL, robustness.MOVE[2])
    targets[:, :2, tracking] = signals.lemniscate(rig.times(seconds), 1.0, FREQUENCY).T[..., None]
    start = np.where(recovering, upset_starts(rng, len(tasks), max_speed=3.0), resting_at(0.0, 0.0, 0.0, 0.0))
    start[2] = height
    draws = draw_departures(rng, batch)
    flights = rig.fly(
        paths.with_velocity(rig, targets), start, draws.plant(batch), **robustness.weather(rng, draws, len(targets))
    )
    distance, end, scored = (
        flights.distance,
        round(robustness.SECONDS * rig.rate),
        round(robustness.SCORED_SECONDS * rig.rate),
    )
    errors = np.select(
        [holding, tracking],
        [
            distance[end - scored : end].mean(axis=0),
            np.sqrt(np.square(distance[round(rig.rate / FREQUENCY) :]).mean(axis=0)),
        ],
        distance[-scored:].mean(axis=0),
    )
    return unless_failed(flights, error=errors)


def _fleet(rig: Rig) -> Outcome:
    if not flies_any_airframe(rig):
        return Outcome({})
    airframes = shipped_fleet()
    trials = [Trial(airframe, task) for airframe in airframes for task in TASKS for _ in range(DRAWS)]
    errors = fly_trials(rig, trials, fly_tasks)["error"].reshape(len(airframes), len(TASKS), DRAWS)
    scores = {
        airframe.name: {
            "hold": _geometric_mean(hold),
            "tracking": _geometric_mean(tracking),
            "recovered": float(np.mean(recovery < robustness.HELD)),
        }
        for airframe, (hold, tracking, recovery) in zip(airframes, errors, strict=True)
    }
    hold, tracking, recovered = np.array([list(each.values()) for each in scores.values()]).T
    overall = {
        "all": {"hold": _geometric_mean(hold), "tracking": _geometric_mean(tracking), "recovered": recovered.mean()},
        "worst": {"hold": hold.max(), "tracking": tracking.max(), "recovered": recovered.min()},
    }
    share = np.arange(1, len(scores) + 1) / len(scores)
    curves = {"hold": (share, np.sort(hold)), "tracking": (share, np.sort(tracking))}
    return Outcome(overall | scores, curves)


def _geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


fleet = Scenario(
    "fleet",
    "Fleet",
    f"Every shipped airframe, {DRAWS} hidden draws a task: lag × 0.7-1.4, delay 0-1 step, mass × 0.8-1.3 but at most "
    "three quarters of the lift, inertia × 0.8-1.25, and the envelope's motors, wind and noise. Hold is the envelope's "
    f"move, tracking the {FREQUENCY} Hz lemniscate, and recovery starts at any attitude {ROOM_TO_FALL:g} m up. Errors "
    "are geometric means. Only a controller that takes any airframe flies it.",
    _fleet,
    ("hold", "tracking", "recovered"),
    Axes("share of airframes, sorted", "error (m)", log=True),
    headline=("all", "tracking"),
    any_airframe=True,
)
