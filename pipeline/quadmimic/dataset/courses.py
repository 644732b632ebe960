"""The random courses that a teacher flies to make a dataset."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quadmimic.dataset.settings import DatasetSettings
from quadmimic.paths import signals
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.physics.allocation import Allocator
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import REFERENCE_COLUMNS, Reference
from quadmimic.simulation import disturbances
from quadmimic.simulation.flight import Course, resting_at

HEIGHT = 1.0  # m, the paper's operating point
LOWEST_TARGET = 0.6  # m
QUIET_GAP, DISTURBED_GAP = 60.0, 8.0  # s between disturbances on an axis with a signal, and on a null one
MAX_WIND = 0.12  # of the weight; it is what makes the error integral matter
FAR_STARTS, FARTHEST, FAR_SPEED = 0.4, 12.0, 0.8  # share of flights; m; and m for each second of the flight
FAST_PATH = ("fast_path",) * 4
PATH_SHARES, MAX_PATH_ACCELERATION = (0.2, 1.0), 20.0  # of the level acceleration that the airframe can hold; m/s²


class FlightPlan(NamedTuple):
    """One flight to be flown. Its seed decides everything else about it."""

    steps: int
    families: tuple[str, ...]  # of x, y, z and yaw
    seed: tuple[int, ...]


def plan_flights(settings: DatasetSettings, rng: np.random.Generator) -> list[FlightPlan]:
    count = settings.flights
    durations = np.array(settings.durations)[signals.apportion(count, np.array(settings.duration_shares))]
    weights = np.array([signals.FAMILIES[name][1] for name in settings.signals]) + 1e-9
    families = [rng.permutation(signals.apportion(count, weights[:, axis])) for axis in range(4)]
    plans = [
        FlightPlan(
            round(seconds * settings.rate), tuple(settings.signals[i] for i in chosen), (rng.integers(2**62).item(),)
        )
        for seconds, *chosen in zip(durations, *families, strict=True)
    ]
    # Spread evenly, so that every duration has its share.
    is_fast = np.diff(np.floor(np.arange(count + 1) * settings.fast_paths + 0.5)) > 0
    return [plan._replace(families=FAST_PATH) if fast else plan for plan, fast in zip(plans, is_fast, strict=True)]


def build_course(plans: Sequence[FlightPlan], settings: DatasetSettings, airframe: Airframe) -> Course:
    """All the plans side by side. A flight shorter than the longest hovers on at its last target."""
    steps, drones, rate = max(plan.steps for plan in plans), len(plans), settings.rate
    # Filled flight by flight, then turned to [steps, channels, drones].
    targets = np.zeros((drones, len(REFERENCE_COLUMNS), steps), np.float32)
    pushes, offsets, noise = (np.zeros((drones, n, steps), np.float32) for n in (6, 12, len(airframe.rotors)))
    starts = np.zeros((drones, 4))
    for drone, plan in enumerate(plans):
        rng, flown = np.random.default_rng(plan.seed), np.s_[drone, :, : plan.steps]
        targets[flown] = (
            fast_targets(rng, plan.steps, rate, airframe).T
            if plan.families == FAST_PATH
            else _targets(rng, plan, settings)
        )
        # A quick teacher finishes a step before it reaches full speed, so only far starts show it cruising.
        away = _far_start(rng, plan.steps / rate) if settings.fast_paths and rng.random() < FAR_STARTS else np.zeros(4)
        targets[drone, 2] += max(0.0, -away[2])
        starts[drone] = targets[drone, :4, 0] + away
        targets[drone, :4, plan.steps :] = targets[drone, :4, plan.steps - 1, None]
        pushes[flown], offsets[flown] = _disturbances(rng, plan, settings, airframe)
        # Every size of noise, so that both fine and coarse corrections are seen.
        spread = settings.command_noise * airframe.hover_rpm * 10 ** rng.uniform(-1.7, 0)
        noise[flown] = spread * rng.standard_normal((len(airframe.rotors), plan.steps), np.float32)
    return Course(Plant(airframe), rate, resting_at(*starts.T), targets.T, pushes.T, offsets.T, noise.T)


def fast_targets(rng: np.random.Generator, steps: int, rate: int, airframe: Airframe) -> np.ndarray:
    """[steps, 16] along a fast path within the airframe's reach. Some give no jerk, and some no acceleration either."""
    level = min(MAX_PATH_ACCELERATION, GRAVITY * math.sqrt(Allocator.of(airframe).lift ** 2 - 1))
    pose = signals.fast_path(rng, np.arange(steps) / rate, level * rng.uniform(*PATH_SHARES))
    pose[2] += 2 * HEIGHT - pose[2].min()
    targets = signals.with_derivatives(pose.T, rate)
    wanted = Reference.of(targets.T)  # views
    for derivative in (*wanted.jerk, *wanted.acceleration)[: rng.choice([0, 3, 6], p=[0.4, 0.2, 0.4])]:
        derivative *= 0
    return targets


def _far_start(rng: np.random.Generator, seconds: float) -> np.ndarray:
    """An offset in x, y, z and yaw that a flight of this length has time to close."""
    direction = rng.standard_normal(3) * rng.uniform(0, 1, 3) ** 2  # often near an axis, as users' targets are
    distance = rng.uniform(0.1, 1.0) * min(FAR_SPEED * seconds, FARTHEST)
    return np.append(distance * direction / np.linalg.norm(direction), rng.integers(2) * rng.uniform(-math.pi, math.pi))


def _targets(rng: np.random.Generator, plan: FlightPlan, settings: DatasetSettings) -> np.ndarray:
    times = np.arange(plan.steps) / settings.rate
    gives_derivatives = rng.random() < 0.5  # users pass them or leave them out
    pose = np.array(
        [
            size * signals.FAMILIES[family][0](rng, times)
            for size, family in zip(settings.amplitudes, plan.families, strict=True)
        ]
    )
    pose[2] += max(HEIGHT, LOWEST_TARGET - pose[2].min())
    targets = signals.with_derivatives(pose.T, settings.rate).T
    wanted = Reference.of(targets)  # views
    for family, velocity in zip(plan.families, (*wanted.velocity, wanted.yaw_rate), strict=True):
        velocity *= gives_derivatives and family not in signals.STEPPED
    for family, *higher in zip(plan.families, wanted.acceleration, wanted.jerk, strict=False):
        for derivative in higher:
            derivative *= gives_derivatives and family not in signals.KINKED
    return targets


def _disturbances(
    rng: np.random.Generator, plan: FlightPlan, settings: DatasetSettings, airframe: Airframe
) -> tuple[np.ndarray, np.ndarray]:
    pushes, offsets = np.zeros((6, plan.steps)), np.zeros((12, plan.steps))
    for axis, family in enumerate(plan.families):
        gap = DISTURBED_GAP if family == "null" else QUIET_GAP
        channel, size = disturbances.OFFSETS[axis]
        offsets[channel] = size * disturbances.pulses(rng, plan.steps, settings.rate, disturbances.OFFSET_SECONDS, gap)
        for pushed in ((0, 4), (1, 3), (2,), (5,))[axis]:
            pushes[pushed] = disturbances.pulses(rng, plan.steps, settings.rate, disturbances.PUSH_SECONDS, 2 * gap)
    if rng.random() < 0.3:
        pushes[:3] += rng.uniform(-1, 1, (3, 1)) * MAX_WIND / disturbances.MAX_FORCE
    return pushes * disturbances.largest_push(airframe)[:, None] * settings.disturbance, offsets * settings.disturbance
