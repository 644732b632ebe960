"""Drones that the controller must learn in flight: one known by its layout alone, and one that loses a rotor."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from quadmimic.evaluation.scenarios import fleet, paths, robustness
from quadmimic.evaluation.scenarios.swarms import (
    Measures,
    Swarm,
    Trial,
    end_distance,
    on_its_foot,
    only_for,
    over_the_fleet,
    unless_failed,
)
from quadmimic.paths import signals
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.simulation.flight import FlightRecord, resting_at

FIRST_SECONDS = 2.0  # of hovering, before the move or the path
CLIMB = 1.0  # m
LAYOUT_CASES = ("hold", "tracking", "take_off")

LOSS_TIME, LOSS_SECONDS, LOSS_HEIGHT = 3.0, 7.0, 10.0  # s, s and m
LOSS_CASES = ("six_or_more", "on_a_path", "two_of_eight", "four")
LEAST_LIFT, QUADROTOR_LIFT, QUADROTOR_LAG = 2.0, 2.5, 0.06  # thrust over weight, twice; and s at most
HOVER_MARGIN = 1.2  # of the weight that the rotors that are left must lift while level
DEAD = 0.5  # the health below which a rotor is taken for dead
PATH_SPEED, PATH_RADIUS, PATH_EASING = 1.0, 2.0, 0.7  # m/s, m and s


def _layout_trials(airframe: Airframe) -> list[Trial]:
    return [Trial(on_its_foot(airframe), case) for case in LAYOUT_CASES]


def _fly_by_layout(swarm: Swarm) -> Measures:
    rig, airframes, lap = swarm.rig, swarm.airframes, 1 / fleet.FREQUENCY
    holding, tracking, grounded = (swarm.cases == case for case in LAYOUT_CASES)
    targets = swarm.hover(FIRST_SECONDS + paths.LAPS * lap, robustness.MOVE[2])
    since = rig.times(FIRST_SECONDS + paths.LAPS * lap) - FIRST_SECONDS
    targets[:, :2, tracking] = signals.lemniscate(np.maximum(since, 0), 1.0, fleet.FREQUENCY).T[..., None]
    targets[:, 2, grounded] = CLIMB
    targets = paths.with_velocity(rig, targets)
    start = resting_at(0.0, 0.0, np.where(grounded, airframes.body_height / 2, robustness.MOVE[2]), 0.0)
    targets[np.ix_(since >= 0, np.arange(4), holding)] = np.array(robustness.MOVE)[:, None]

    draws = fleet.draw_departures(swarm.rng, airframes)
    flights = swarm.told(layout_alone=True).fly(
        targets,
        start,
        draws.plant(airframes),
        start_speeds=(airframes.hover_rpm * ~grounded,) * len(airframes.rotors),
        **robustness.weather(swarm.rng, draws, len(targets)),
    )
    distance, held = flights.distance, (since >= robustness.SECONDS - robustness.SCORED_SECONDS)
    held &= since < robustness.SECONDS
    measures = unless_failed(
        flights,
        error=np.where(tracking, np.sqrt(np.square(distance[since >= lap]).mean(axis=0)), distance[held].mean(axis=0)),
        stray=distance[since < 0].max(axis=0),
        tilt=(flights.tilt * (grounded | (since[:, None] < 0))).max(axis=0),
    )
    return only_for(~grounded, measures, "stray")


def _can_hover(airframe: Airframe, dead: tuple[int, ...]) -> bool:
    """Whether the other rotors can bear the weight with no torque in roll or pitch. Yaw may be given up."""
    from scipy.optimize import linprog  # slow to import, and every command lists the scenarios

    greatest = airframe.thrust_coefficient * airframe.max_rpm**2
    bounds = [(0.0, 0.0 if rotor in dead else greatest) for rotor in range(len(airframe.rotors))]
    wanted = (HOVER_MARGIN * airframe.mass * GRAVITY, 0.0, 0.0)
    return bool(linprog(np.zeros(len(bounds)), A_eq=airframe.allocation[:3], b_eq=wanted, bounds=bounds).success)


def _loss_trials(airframe: Airframe) -> list[Trial]:
    """Each variant is the two rotors that die, which are the same one where only one does."""
    rotors, lift = range(len(airframe.rotors)), airframe.thrust_to_weight
    if len(rotors) == 4:
        is_able = lift >= QUADROTOR_LIFT and max(airframe.motor_lag, airframe.falling_lag) <= QUADROTOR_LAG
        return [Trial(airframe, "four", (rotor, rotor)) for rotor in rotors if is_able]
    if len(rotors) < 6 or lift < LEAST_LIFT:
        return []
    pairs = [pair for pair in combinations(rotors, 2) if len(rotors) == 8 and _can_hover(airframe, pair)]
    singles = [Trial(airframe, case, (rotor, rotor)) for case in ("six_or_more", "on_a_path") for rotor in rotors]
    return singles + [Trial(airframe, "two_of_eight", pair) for pair in pairs]


def _fly_with_loss(swarm: Swarm) -> Measures:
    rig, airframes = swarm.rig, swarm.airframes
    times, targets = rig.times(LOSS_SECONDS), swarm.hover(LOSS_SECONDS, LOSS_HEIGHT)
    angle = PATH_SPEED / PATH_RADIUS * (times - PATH_EASING * np.tanh(times / PATH_EASING))
    circle = PATH_RADIUS * np.array([np.sin(angle), 1 - np.cos(angle)]).T
    targets[:, :2, swarm.cases == "on_a_path"] = circle[..., None]

    draws = fleet.draw_departures(swarm.rng, airframes)._replace(mass_factor=np.ones(len(swarm)))
    dies = [(swarm.variants == rotor).any(axis=0) for rotor in range(len(airframes.rotors))]
    plant = replace(draws.plant(airframes), failure_times=tuple(np.where(dies, LOSS_TIME, math.inf)))
    weather = robustness.weather(swarm.rng, draws, len(targets))
    flights = swarm.fly(paths.with_velocity(rig, targets), plant=plant, status_steps=1, **weather)
    after = times >= LOSS_TIME
    stray, drop = flights.distance[after].max(axis=0), flights.errors[after, 2].max(axis=0)
    naming = _time_to_name(flights, np.array(dies))
    return unless_failed(flights, stray=stray, drop=drop, end=end_distance(flights), naming=naming)


def _time_to_name(flights: FlightRecord, dies: np.ndarray) -> np.ndarray:
    """[drones]: s from the loss until the least healthy rotor is a dead one, and is taken for dead.

    `dies` is [rotors, drones]. A controller that never names one gets the rest of the flight.
    """
    if flights.findings is None:
        return np.full(dies.shape[1], np.nan)
    times, health, _ = flights.findings
    is_right = dies[health.argmin(axis=1), np.arange(dies.shape[1])]
    named = is_right & (health.min(axis=1) < DEAD) & (times[:, None] >= LOSS_TIME)
    return np.where(named.any(axis=0), times[named.argmax(axis=0)], LOSS_SECONDS) - LOSS_TIME


layout = over_the_fleet(
    "layout",
    "Layout alone",
    "The fleet's hidden departures, with a controller that is told only the spins, and the rotors to a tenth of the "
    f"arm and to no scale. Commands are throttles. It hovers for {FIRST_SECONDS:g} s, over which stray and tilt are "
    "measured, and then flies the fleet's hold or tracking. Or it takes off with its rotors stopped.",
    _layout_trials,
    _fly_by_layout,
    LAYOUT_CASES,
    ("error", "stray", "tilt"),
)
motor_loss = over_the_fleet(
    "motor_loss",
    "Motor loss",
    f"Each rotor in turn dies unannounced, {LOSS_TIME:g} s into a flight of {LOSS_SECONDS:g} s at {LOSS_HEIGHT:g} m, "
    f"with the fleet's departures at the stated mass. Drones of six or more rotors that lift {LEAST_LIFT:g} times "
    f"their weight hover, fly a circle at {PATH_SPEED:g} m/s, and lose every two of eight that they can hover without. "
    f"Quadrotors must lift {QUADROTOR_LIFT:g} times theirs, with a lag of at most {1000 * QUADROTOR_LAG:g} ms.",
    _loss_trials,
    _fly_with_loss,
    LOSS_CASES,
    ("stray", "drop", "end", "naming"),
)
