"""Drawing the flights that fine-tuning learns from: a task, a drone and its conditions for each."""

from typing import NamedTuple

import numpy as np

from quadmimic.control.geometric.schedule import LONGEST_PERIOD, SHORTEST_PERIOD
from quadmimic.maths import Number, subtract
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.physics.state import State
from quadmimic.simulation.flight import resting_at
from quadmimic.simulation.randomisation import upset_starts
from quadmimic.training.finetuning.aircraft import Aircraft, draw_aircraft
from quadmimic.training.finetuning.conditions import Conditions, draw_conditions
from quadmimic.training.finetuning.ranges import StartRanges
from quadmimic.training.finetuning.sampling import Sampler
from quadmimic.training.finetuning.settings import Finetuning
from quadmimic.training.finetuning.tasks import Kind, Task, draw_path


class Flight(NamedTuple):
    """Every number is `[drones]`."""

    aircraft: Aircraft
    task: Task
    conditions: Conditions
    call_rate: Number  # calls in each period, where a law of one rate is called at another
    elapsed: Number  # s since the flight began


def draw_flights(
    rng: np.random.Generator, count: int, settings: Finetuning, airframe: Airframe, rate: float, difficulty: float
) -> Flight:
    """`difficulty` runs from 0 to 1."""
    draw, shares, ranges = Sampler(rng, count), settings.tasks, settings.conditions
    kind = draw.index((shares.steps, shares.paths, shares.upsets, shares.hovers, shares.velocities))
    rough = draw.chance(shares.rough_targets) & (kind == Kind.HOVER)
    width = draw.chance(shares.randomised) * difficulty
    undisturbed = (draw.chance(shares.undisturbed) | (width == 0)) & np.isin(kind, (Kind.STEPS, Kind.HOVER)) & ~rough

    is_random = draw.chance(shares.other_airframes)
    common = 1 / rng.choice(ranges.common_rates, count)
    other = np.where(draw.chance(ranges.at_common_rates), common, draw.log_uniform((SHORTEST_PERIOD, LONGEST_PERIOD)))
    period = np.where(is_random | draw.chance(shares.other_rates), other, 1 / rate)

    aircraft = draw_aircraft(draw, settings, airframe, is_random, period, width, undisturbed)
    conditions = draw_conditions(draw, settings, aircraft, width * ~undisturbed)
    task = _draw_task(draw, settings, aircraft, kind, rough, conditions.hampered, difficulty)

    pinned = draw.chance(shares.pinned) & (kind == Kind.STEPS)
    from_ground = pinned & draw.chance(settings.starts.from_ground)
    held_for = np.where(from_ground, settings.starts.spin_up * aircraft.lag, draw.uniform(settings.starts.in_hand))
    task = task._replace(at_rest=undisturbed & ~pinned & (task.spin == 0), clock=-held_for * pinned)
    start = _draw_start(draw, settings.starts, task, difficulty)
    aircraft = aircraft._replace(
        start=start._replace(position=subtract(start.position, aircraft.sensor_offset)),
        start_speed=np.where(from_ground, 0.0, 1.0),
    )
    call_rate = np.where(draw.chance(shares.uneven_calls), draw.log_uniform(ranges.uneven_calls), 1.0)
    return Flight(aircraft, task, conditions, call_rate, elapsed=0.0)


def _draw_task(
    draw: Sampler,
    settings: Finetuning,
    aircraft: Aircraft,
    kind: np.ndarray,
    rough: np.ndarray,
    hampered: np.ndarray,
    difficulty: float,
) -> Task:
    ranges = settings.paths
    noisy = rough & draw.chance(ranges.noisy)
    held = rough & ~noisy

    # A path that no controller could follow teaches nothing, so thrust, torque and lag each bound it.
    by_thrust = ranges.thrust * GRAVITY * np.sqrt(np.maximum(aircraft.lift**2 - 1, 0.0))
    by_authority = ranges.least_acceleration + ranges.per_authority * aircraft.tilt_authority
    by_lag = ranges.lag_speed / (ranges.extra_lag + aircraft.lag)
    reach = np.minimum(settings.tasks.path_acceleration, np.min([by_thrust, by_authority, by_lag], axis=0))
    pace = difficulty * draw.uniform(ranges.pace) ** ranges.pace_exponent * np.where(hampered, ranges.hampered_pace, 1)
    acceleration = np.where(kind == Kind.PATH, reach * pace, held * ranges.gentle)

    spinning = draw.chance((kind == Kind.HOVER) * ranges.spinning_hovers + (kind == Kind.PATH) * ranges.spinning_paths)
    fastest_spin = np.minimum(ranges.spin / (1 + acceleration / ranges.spin_halved), np.sqrt(aircraft.yaw_authority))
    derivatives = np.where(noisy, 1, 1 + draw.index(ranges.derivatives))
    return Task(
        kind,
        draw_path(draw, ranges, acceleration, aircraft),
        spin=spinning * draw.either_way(fastest_spin),
        derivatives=np.where(held, draw.chance(ranges.held_with_velocity), derivatives),
        target_noise=noisy * draw.uniform(ranges.target_noise),
        setpoint_period=held * ranges.setpoint_period,
    )


def _draw_start(draw: Sampler, ranges: StartRanges, task: Task, difficulty: float) -> State:
    level = resting_at(0.0, 0.0, 0.0, np.zeros(draw.count))
    upset = State.of(upset_starts(draw.rng, draw.count, ranges.upset_speed, ranges.upset_spin))
    *axis, scalar = upset.quaternion
    # The attitude is blended with level along the shorter way round.
    upset = State.of(level + difficulty * (upset._replace(quaternion=(*axis, abs(scalar))).flat() - level))
    upset = upset._replace(quaternion=tuple(upset.quaternion / np.linalg.norm(upset.quaternion, axis=0)))

    # Most paths are joined at their speed, or catching up would be all that there was to learn.
    frequency, amplitude, phase = map(np.array, task.path)
    vx, vy, vz, yaw_rate = (amplitude * frequency * np.cos(phase)).sum(axis=0) * draw.chance(ranges.joined)
    displaced = (task.kind == Kind.HOVER) & ~task.at_rest & draw.chance(ranges.displaced)
    joined = State.of(level)._replace(
        position=tuple(displaced * draw.either_way(ranges.displacement, 3)),
        velocity=(vx, vy, vz),
        body_rates=(0 * vx, 0 * vx, yaw_rate + task.spin),
    )
    return State.of(np.where(task.kind == Kind.UPSET, upset.flat(), joined.flat()))
