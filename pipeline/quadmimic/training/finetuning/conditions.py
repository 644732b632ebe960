"""Poor sensing and outside forces in fine-tuning. NumPy turns them into tables, which cost compiled code little."""

import math
from typing import NamedTuple

import numpy as np

from quadmimic.maths import Number, Rotors, Vector
from quadmimic.physics.airframe import GRAVITY
from quadmimic.simulation.randomisation import NOISE
from quadmimic.training.finetuning.aircraft import Aircraft
from quadmimic.training.finetuning.ranges import ConditionRanges
from quadmimic.training.finetuning.sampling import Sampler
from quadmimic.training.finetuning.settings import Finetuning

DRIFTING_ERRORS = 9  # the first of the sensors' 12 errors: position, attitude and velocity
VELOCITY_ERRORS = slice(6, 9)
ROUNDING = 1e-4  # s, so that a sample that is due at a step is not put off to the next


class Sinusoids(NamedTuple):
    frequency: tuple  # rad/s
    amplitude: tuple
    phase: tuple  # rad

    def at(self, times: np.ndarray) -> np.ndarray:
        """[steps, sinusoids, drones], at `times` [steps, drones]."""
        frequency, amplitude, phase = map(np.array, self)
        values, used = np.zeros((len(times), *amplitude.shape), np.float32), amplitude.any(axis=0)
        values[..., used] = amplitude[:, used] * np.sin(frequency[:, used] * times[:, None, used] + phase[:, used])
        return values


class Conditions(NamedTuple):
    """Every number is `[drones]`."""

    noise: tuple[Number, ...]  # standard deviations of the sensors' 12 errors
    drift: Sinusoids  # on the first 9 of them
    velocity_bias: Vector  # m/s, world
    freezes: Number  # 1 where the state freezes now and then
    position_period: Number  # s between new positions; 0 for one at every step
    slow_velocity: Number  # 1 where the velocity is refreshed only with the position
    slung: Number  # 1 where a load swings beneath the drone
    pull: Vector  # N, world, until the event
    kept_strengths: Rotors  # on each rotor's thrust and torque, from the event on
    event_time: Number  # s into the flight

    @property
    def poorly_sensed(self) -> np.ndarray:
        return np.any(self.drift.amplitude, axis=0) | (self.position_period > 0)

    @property
    def hampered(self) -> np.ndarray:
        """Whether a drone has less than its usual means to follow a fast path."""
        loaded = np.any([self.slung, *self.pull], axis=0)
        return loaded | (np.min(self.kept_strengths, axis=0) < 1) | (self.freezes > 0)


def draw_conditions(draw: Sampler, settings: Finetuning, aircraft: Aircraft, disturbance: np.ndarray) -> Conditions:
    """`disturbance` runs from 0, for none of them, to 1."""
    shares, ranges = settings.tasks, settings.conditions

    def happens(share: float) -> np.ndarray:
        return draw.chance(share * disturbance)

    drifting = happens(shares.drifting)
    noisiness = np.where(drifting, draw.uniform(ranges.drifting_noise), ~draw.chance(ranges.clean))
    noise = np.maximum(noisiness * aircraft.draws.noise, ranges.least_noise * NOISE[:, None])
    noise[DRIFTING_ERRORS:] = np.maximum(
        noise[DRIFTING_ERRORS:], happens(shares.vibrating) * draw.uniform(ranges.gyro_noise)
    )
    drift = Sinusoids(
        tuple(math.tau * draw.log_uniform(ranges.drift_frequency, DRIFTING_ERRORS)),
        tuple(math.sqrt(2) * np.repeat(ranges.drift, 3)[:, None] * drifting),
        tuple(draw.angle(DRIFTING_ERRORS)),
    )

    weight = aircraft.airframe.mass * aircraft.draws.mass_factor * GRAVITY
    released = happens(shares.released)
    weakens = happens(shares.weak_rotors) & ~released
    return Conditions(
        tuple(noise),
        drift,
        velocity_bias=tuple(drifting * draw.chance(ranges.biased) * draw.either_way(ranges.velocity_bias, 3)),
        freezes=happens(shares.freezing),
        position_period=happens(shares.slow_positions) / draw.log_uniform(ranges.position_rate),
        slow_velocity=draw.chance(ranges.slow_velocity),
        slung=aircraft.load.share > 0,
        pull=tuple(released * weight * _draw_pull(draw, ranges, aircraft.lift)),
        kept_strengths=tuple(np.where(weakens, _draw_weak_rotor(draw, ranges, aircraft), 1.0)),
        event_time=draw.uniform(ranges.event_time),
    )


def _draw_pull(draw: Sampler, ranges: ConditionRanges, lift: np.ndarray) -> np.ndarray:
    """[3, drones], over the weight."""
    size = np.minimum(draw.uniform(ranges.pull), ranges.pull_thrust * (lift - 1))
    angle, bearing = draw.uniform(ranges.pull_angle), draw.angle()
    return size * np.array([np.sin(angle) * np.cos(bearing), np.sin(angle) * np.sin(bearing), -np.cos(angle)])


def _draw_weak_rotor(draw: Sampler, ranges: ConditionRanges, aircraft: Aircraft) -> np.ndarray:
    """[rotors, drones]: the strength that each rotor keeps."""
    rotors = len(aircraft.airframe.rotors)
    kept = np.minimum(np.maximum(draw.uniform(ranges.weak_strength), ranges.weak_margin / aircraft.lift), 1.0)
    return np.where(np.arange(rotors)[:, None] == draw.rng.integers(rotors, size=draw.count), kept, 1.0)


def sensor_errors(rng: np.random.Generator, conditions: Conditions, times: np.ndarray) -> np.ndarray:
    """[steps, 12, drones]. Here and below, `times` is [steps, drones], in s since each flight began."""
    errors = rng.standard_normal((len(times), len(NOISE), times.shape[1]), np.float32) * conditions.noise
    errors[:, :DRIFTING_ERRORS] += conditions.drift.at(times)
    errors[:, VELOCITY_ERRORS] += conditions.velocity_bias
    return errors


def refreshes(
    draw: Sampler, ranges: ConditionRanges, conditions: Conditions, times: np.ndarray, period: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[steps, 3, drones]: whether position, velocity, and attitude with rates are new; and which drones freeze."""
    interval = np.maximum(conditions.position_period, period)
    samples = np.floor((np.vstack([times[0] - period, times]) + ROUNDING) / interval)
    position = (interval <= period) | (np.diff(samples, axis=0) > 0)
    velocity = position | (conditions.slow_velocity == 0)

    freezing = (conditions.freezes > 0) & draw.chance(ranges.freeze_chance)
    # A freeze starts in the segment's first half, so that the gradient sees the recovery too.
    since = times - times[1] - (times[-1] - times[0]) / 2 * draw.uniform((0.0, 1.0))
    live = ~(freezing & (since >= 0) & (since < draw.uniform(ranges.freeze)))
    attitude = live | draw.chance(ranges.partly_frozen)
    return np.stack([position & live, velocity & live, attitude], axis=1), freezing


def forces(aircraft: Aircraft, conditions: Conditions, times: np.ndarray) -> np.ndarray:
    """[steps, 3, drones], N in the world: the wind and a pull."""
    total = (times < conditions.event_time)[:, None] * np.array(conditions.pull)
    total[:, :2] += np.array(aircraft.draws.wind)
    return total


def strengths(aircraft: Aircraft, conditions: Conditions, times: np.ndarray) -> np.ndarray:
    """[steps, rotors, drones], on each rotor's thrust and torque."""
    kept = np.where((times < conditions.event_time)[:, None], np.float32(1), conditions.kept_strengths)
    return kept * aircraft.draws.strengths
