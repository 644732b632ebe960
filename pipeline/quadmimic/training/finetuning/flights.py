"""Drawing the flights that fine-tuning learns from: a drone, a control period and a task for each."""

import math
from typing import NamedTuple

import numpy as np

from quadmimic.control.geometric.schedule import LONGEST_PERIOD, SHORTEST_PERIOD, Knowledge
from quadmimic.maths import Number, Vector, scale
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics.airframe import GRAVITY, Airframe, Airframes
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.state import State
from quadmimic.simulation.flight import resting_at
from quadmimic.simulation.random_airframes import log_uniform, random_quadrotors
from quadmimic.simulation.randomisation import NOISE, Draws, upset_starts
from quadmimic.training.finetuning.settings import Finetuning

STEPS, PATHS, UPSETS, HOVERS, VELOCITIES = TASKS = range(5)
HARMONICS, PATH_FREQUENCIES = 4, (0.1, 1.3)  # Hz
SPARE = 0.85  # of the airframe's thrust that a task may count on
COMMON_PERIODS = (1 / 120, 1 / 100, 1 / 100, 1 / 50, 1 / 48, 1 / 48)  # s; half the flights take one of these
MAX_DELAY, LONG_DELAY = 4, 0.045  # control steps, and s
CLEAN, MAX_NOISINESS = 0.15, 2.5  # share, so that clean sensors promise nothing; and factor on the noise
FAINT = 0.03  # × the noise, on every drone: with none, an unstable hover would stay perfect
MAX_OFFSET = 0.09  # of the arm
SUBSTEPS = 3  # of physics in every control period, however long
STIFF_SHARE, STIFF_GAINS = 0.45, (30.0, 250.0)  # of autopilots' rate loops; and 1/s
BARE_SHARE, BARE_GAINS = 0.2, (80.0, 250.0)  # likewise, of simulators' plain P loops, which saturate the rotors
NO_LIMIT = 5.0  # as a `RateLoop.torque_limit`
NUDGE = 0.06  # m on each axis, at most, by which a hover starts off its target
MAX_SPIN = 7.0  # rad/s of steady yaw
SETPOINT_PERIOD = 0.1  # s, for which a slow link holds each target


class Path(NamedTuple):
    """Sinusoids on x, y, z and yaw. Each is `[HARMONICS][4]`."""

    frequency: tuple  # rad/s
    amplitude: tuple  # m or rad
    phase: tuple


class Mission(NamedTuple):
    task: Number
    path: Path
    spin: Number  # rad/s of yaw
    derivatives: Number  # given with the position: 0 for none, then velocity, acceleration and jerk
    target_noise: Number  # m, on a position from which the target's velocity is differenced
    setpoint_period: Number  # s; 0 for a target that is new at every step
    drift: Number  # 1 for an estimator whose errors drift
    still: Number  # 1 until a step, where nothing else gives the drone cause to move
    period: Number  # s
    call_rate: Number  # calls a period, where a law of one rate is called at another
    goal: tuple[Number, ...]  # x, y, z and yaw; for `VELOCITIES`, the first three are m/s
    direction: tuple[Number, ...]  # of the last step, as a unit vector; zero before any
    clock: Number  # s since the last step; negative while a hand or the ground still holds the drone


class Aircraft(NamedTuple):
    airframe: Airframes
    knowledge: Knowledge
    draws: Draws
    extra_drag: Number  # 1/s
    centre: tuple[Number, Number]  # m, of mass
    rate_loop: tuple  # the gains of a `RateLoop`
    start: State
    start_speed: Number  # of the rotors, over hover speed


class Flight(NamedTuple):
    """Every number is `[drones]`."""

    aircraft: Aircraft
    mission: Mission


def draw_flights(
    rng: np.random.Generator, count: int, settings: Finetuning, airframe: Airframe, rate: float, difficulty: float
) -> Flight:
    """`difficulty` runs from 0 to 1."""
    tasks = settings.tasks

    def chance(share: Number) -> np.ndarray:
        return rng.random(count) < share

    airframes = map_leaves(lambda value: np.repeat(value, count), Airframes.of([airframe]))
    is_other = chance(tasks.other_airframes)
    if tasks.other_airframes:
        airframes = map_leaves(lambda *pair: np.where(is_other, *pair), random_quadrotors(rng, count), airframes)
    knowledge = Knowledge.of(airframes)
    periods = np.where(
        chance(0.5), rng.choice(COMMON_PERIODS, count), log_uniform(rng, (SHORTEST_PERIOD, LONGEST_PERIOD), count)
    )
    period = np.where(is_other | chance(tasks.other_rates), periods, 1 / rate)

    shares = np.array([tasks.steps, tasks.paths, tasks.upsets, tasks.hovers, tasks.velocities])
    task = rng.choice(TASKS, count, p=shares / shares.sum())
    rough = chance(tasks.rough_targets) & (task == HOVERS)
    noisy = rough & chance(0.6)
    held = rough & ~noisy

    width = chance(tasks.randomised) * difficulty
    still = (chance(tasks.undisturbed) | (width == 0)) & np.isin(task, (STEPS, HOVERS)) & ~rough
    disturbed = width * ~still
    draws = settings.envelope.draw(rng, airframes, width, airframe.uncertainty).undisturbed(still)
    lift, authority = knowledge.allocator.lift * draws.speed_factor**2, knowledge.allocator.authority
    long_delay = np.minimum(np.floor(LONG_DELAY / period), MAX_DELAY)
    drift, arm = chance(tasks.drifting) * disturbed, np.hypot(*airframes.rotors[0])
    noisiness = np.where(drift > 0, rng.uniform(1.0, MAX_NOISINESS, count), chance(1 - CLEAN))
    draws = draws._replace(
        noise=tuple(
            np.maximum(noisiness * each, FAINT * usual) for each, usual in zip(draws.noise, NOISE, strict=True)
        ),
        mass_factor=np.minimum(draws.mass_factor, np.maximum(0.8, 0.77 * lift)),
        delay=np.where(rng.random(count) < tasks.long_delays * width, long_delay, draws.delay),
    )

    lag, tilt_authority = np.maximum(knowledge.falling_lag, draws.motor_lag) + period, np.minimum(*authority[:2])
    # A path that no controller could follow teaches nothing: thrust, torque and lag each bound it.
    by_thrust = SPARE * GRAVITY * np.sqrt((lift / draws.mass_factor) ** 2 - 1)
    by_turning = np.minimum(2.5 + 0.1 * tilt_authority, 1.5 / (0.06 + lag))
    reach = np.minimum(tasks.path_acceleration, np.minimum(by_thrust, by_turning))
    budget = np.where(task == PATHS, reach * difficulty * rng.uniform(0.1, 1, count) ** 0.7, held * 1.0)
    yaw_authority = authority[2] * draws.twist_factor
    path = _draw_path(rng, budget, tilt_authority, yaw_authority, lag)
    spinning = chance(np.select([task == HOVERS, task == PATHS], [0.2, 0.06]))
    spin = spinning * rng.uniform(-1, 1, count) * np.minimum(MAX_SPIN / (1 + budget / 3), np.sqrt(yaw_authority))

    pinned = chance(tasks.pinned) & (task == STEPS)
    from_ground = pinned & chance(0.5)
    mission = Mission(
        task, path, spin,
        derivatives=np.where(held, chance(0.5), np.where(noisy, 1, rng.choice([1, 1, 2, 3], count))),
        target_noise=noisy * rng.uniform(0.0003, 0.0025, count),
        setpoint_period=held * SETPOINT_PERIOD,
        drift=drift,
        still=still & ~pinned & ~spinning,
        period=period,
        call_rate=np.where(chance(tasks.uneven_calls), rng.uniform(1.0, 2.0, count) ** 1.5, 1.0),
        goal=(0.0,) * 4,
        direction=(0.0,) * 4,
        clock=-1.0 * pinned * np.where(from_ground, 1.2 * lag, rng.uniform(0.2, 2.0, count)),
    )  # fmt: skip
    aircraft = Aircraft(
        airframes, knowledge, draws,
        extra_drag=width * chance(tasks.draggy) * rng.uniform(-0.1, 0.45, count),
        centre=tuple(disturbed * chance(tasks.unbalanced) * MAX_OFFSET * arm * rng.uniform(-1, 1, (2, count))),
        rate_loop=_draw_rate_loop(rng, airframes, draws.motor_lag, period),
        start=_draw_start(rng, mission, difficulty),
        start_speed=np.where(from_ground, 0.0, 1.0),
    )  # fmt: skip
    return Flight(aircraft, mission)


def _draw_path(
    rng: np.random.Generator, budget: np.ndarray, tilt_authority: np.ndarray, yaw_authority: np.ndarray, lag: np.ndarray
) -> Path:
    """`budget` is in m/s². No path asks for more turning than the rotors can give through their lag."""
    count = len(budget)
    frequency = math.tau * log_uniform(rng, PATH_FREQUENCIES, (HARMONICS, 4, count))
    shares = rng.dirichlet(np.ones(HARMONICS), (4, count)).transpose(2, 0, 1)
    turning = (budget > 1) * (rng.random(count) < 0.4) * np.minimum(0.2 * yaw_authority, 8.0)
    acceleration = shares * np.array([budget, budget, 0.22 * budget, turning])
    attenuation = np.hypot(1, frequency * lag)
    acceleration[:, :2] = np.minimum(acceleration, 0.12 * GRAVITY * tilt_authority / frequency**2 / attenuation)[:, :2]
    amplitude = np.minimum(acceleration / frequency**2, np.where(budget > 1, 2.0, 0.4) / frequency)  # m/s each, at most
    parts = (frequency, amplitude, rng.uniform(0, math.tau, frequency.shape))
    return Path(*(tuple(map(tuple, each)) for each in parts))


def _draw_start(rng: np.random.Generator, mission: Mission, difficulty: float) -> State:
    count = len(mission.task)
    level = resting_at(0.0, 0.0, 0.0, np.zeros(count))
    upset = upset_starts(rng, count, max_speed=3.5, max_spin=6.0)
    upset[6] = np.abs(upset[6])
    upset = level + difficulty * (upset - level)
    upset[3:7] /= np.linalg.norm(upset[3:7], axis=0)
    # Most paths are joined at their speed, or catching up would be all that there was to learn.
    frequency, amplitude, phase = map(np.array, mission.path)
    vx, vy, vz, yaw_rate = (amplitude * frequency * np.cos(phase)).sum(axis=0) * (rng.random(count) < 0.8)
    joined = State.of(level)._replace(velocity=(vx, vy, vz), body_rates=(0 * vx, 0 * vx, yaw_rate + mission.spin))
    nudged = (mission.task == HOVERS) & ~mission.still & (rng.random(count) < 0.5)
    joined = joined._replace(position=tuple(nudged * rng.uniform(-NUDGE, NUDGE, (3, count))))
    return State.of(np.where(mission.task == UPSETS, upset, joined.flat()))


def _draw_rate_loop(
    rng: np.random.Generator, airframes: Airframes, lag: np.ndarray, period: np.ndarray
) -> tuple[Vector, Number, Number, Number]:
    """P, PI and PID loops: around one that suits the airframe, or as stiff as some simulators' and firmware's are."""
    count, dt = len(lag), period / SUBSTEPS
    suited = np.clip(RateLoop.for_airframe(airframes).gain[0] * log_uniform(rng, (0.55, 1.7), count), 6.0, 40.0)
    gain = np.where(rng.random(count) < STIFF_SHARE, log_uniform(rng, STIFF_GAINS, count), suited)
    bare = (rng.random(count) < BARE_SHARE) & (lag > period)
    gain = np.where(bare, rng.uniform(*BARE_GAINS, count), gain)
    # The loop runs at the physics rate, which is coarse here, and must be stable by itself.
    gain = np.minimum(gain, 0.8 / dt * np.maximum(1, 0.15 * lag / dt))
    derivative_time = np.minimum(rng.uniform(0.0, 0.022, count), 0.6 * np.maximum(1, 0.5 * lag / dt) / gain)
    derivative_time *= (rng.random(count) < 0.55) * (gain * dt < 0.5 + lag / dt)
    delay = rng.uniform(0.0, 0.3, count) / gain  # s; it acts as a negative derivative
    return (
        scale((1.0, 1.0, np.where(bare, 1.0, rng.uniform(0.35, 1.0, count))), gain),
        ((rng.random(count) < 0.65) & ~bare) * rng.uniform(0.3, 3.0, count),
        np.where(bare, -delay, derivative_time),
        np.where(bare, NO_LIMIT, 1.0),
    )
