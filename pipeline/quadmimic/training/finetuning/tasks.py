"""What the drones of fine-tuning are asked to do, and the references that ask it."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from quadmimic.maths import ARRAYS, Number, wrap_angle
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import frame, heading
from quadmimic.physics.state import Reference, State
from quadmimic.training.finetuning.aircraft import Aircraft
from quadmimic.training.finetuning.conditions import Sinusoids
from quadmimic.training.finetuning.ranges import PathRanges, StepRanges
from quadmimic.training.finetuning.sampling import Sampler

HARMONICS = 4  # sinusoids on each axis of a path
AXES = 4  # x, y, z and yaw
STEPPED_AXES = np.array([[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [1, 1, 1, 1]])  # in the order of `StepRanges.axes`


class Kind(IntEnum):
    """In the order of the shares in `Tasks`."""

    STEPS = 0
    PATH = 1
    UPSET = 2
    HOVER = 3
    VELOCITY = 4


class Task(NamedTuple):
    """Every number is `[drones]`. Those with a default change as the flight goes on."""

    kind: Number
    path: Sinusoids  # in m or rad; each part is `[HARMONICS][AXES]`
    spin: Number  # rad/s of yaw
    derivatives: Number  # given with the position: 0 for none, then velocity, acceleration and jerk
    target_noise: Number  # m, on a position from which the target's velocity is differenced
    setpoint_period: Number  # s; 0 for a target that is new at every step
    at_rest: Number = 0.0  # 1 until the first step, where nothing else gives the drone cause to move
    setpoint: tuple[Number, ...] = (0.0,) * AXES  # m and rad; for `Kind.VELOCITY`, m/s
    direction: tuple[Number, ...] = (0.0,) * AXES  # of the last step, as a unit vector; zero before any
    clock: Number = 0.0  # s since the last step; negative while a hand or the ground still holds the drone

    def errors(self, target: np.ndarray, state: State) -> np.ndarray:
        """[AXES, drones], from a `target` of the same shape."""
        by_velocity = np.subtract(self.setpoint[:3], state.velocity)
        linear = np.where(self.kind == Kind.VELOCITY, by_velocity, target[:3] - state.position)
        return np.array([*linear, wrap_angle(ARRAYS, target[3] - heading(ARRAYS, frame(state.quaternion)))])


def draw_path(draw: Sampler, ranges: PathRanges, acceleration: np.ndarray, aircraft: Aircraft) -> Sinusoids:
    """With up to `acceleration` m/s² on each level axis, and no more torque than the rotors give through their lag."""
    frequency, fast = math.tau * draw.log_uniform(ranges.frequency, HARMONICS, AXES), acceleration > ranges.gentle
    shares = draw.rng.dirichlet(np.ones(HARMONICS), (AXES, draw.count)).transpose(2, 0, 1)
    yaw = np.minimum(ranges.yaw_torque * aircraft.yaw_authority, ranges.yaw_acceleration)
    yaw *= fast & draw.chance(ranges.yawing)
    peaks = shares * np.array([acceleration, acceleration, ranges.vertical * acceleration, yaw])
    attenuation = np.hypot(1, frequency * aircraft.lag)
    by_torque = ranges.torque * GRAVITY * aircraft.tilt_authority / frequency**2 / attenuation
    peaks[:, :2] = np.minimum(peaks, by_torque)[:, :2]
    amplitude = np.minimum(peaks / frequency**2, np.where(fast, ranges.speed[1], ranges.speed[0]) / frequency)
    return Sinusoids(*(tuple(map(tuple, each)) for each in (frequency, amplitude, draw.angle(HARMONICS, AXES))))


def take_steps(
    draw: Sampler, ranges: StepRanges, task: Task, state: State, due: np.ndarray, far: np.ndarray, difficulty: float
) -> None:
    """Step the setpoint of each drone that is `due` and has arrived, in the task's own arrays."""
    setpoint = np.array(task.setpoint)
    direction = draw.rng.standard_normal((AXES, draw.count)) * STEPPED_AXES[draw.index(ranges.axes)].T
    direction /= np.linalg.norm(direction, axis=0)
    near = ranges.size[1]
    far_size = draw.log_uniform((near, near + max(ranges.far_size - near, 0) * difficulty**3))
    step = direction * np.where(far, far_size, draw.log_uniform(ranges.size))
    velocity = draw.either_way(np.array([*ranges.velocity, 0])[:, None], AXES) * draw.uniform((0.0, 1.0))
    velocity = np.where(draw.chance(ranges.reversals) & setpoint.any(axis=0), -setpoint, velocity)
    step = np.where(task.kind == Kind.VELOCITY, velocity - setpoint, step)

    arrived = np.linalg.norm(task.errors(setpoint, state), axis=0) < ranges.arrival
    stepping = due & arrived & np.isin(task.kind, (Kind.STEPS, Kind.UPSET, Kind.VELOCITY))
    error = task.errors(setpoint + step, state)
    error /= np.linalg.norm(error, axis=0) + 1e-9
    for axis in range(AXES):
        task.setpoint[axis][stepping] += step[axis, stepping]
        task.direction[axis][stepping] = error[axis, stepping]
    task.at_rest[stepping] = 0.0
    task.clock[stepping] = np.minimum(task.clock[stepping], 0.0)


def true_references(task: Task, times: np.ndarray) -> np.ndarray:
    """[steps, 16, drones], as they are meant, at `times` [steps, drones] on the task's clock."""
    frequency, amplitude, phase = map(np.array, task.path)
    moving = amplitude.any(axis=(0, 1))
    frequency, amplitude, phase = frequency[..., moving], amplitude[..., moving], phase[..., moving]
    angle = frequency * times[:, None, None, moving] + phase
    sine, cosine = amplitude * np.sin(angle), amplitude * frequency * np.cos(angle)
    motion = np.zeros((4, AXES, *times.shape), np.float32)  # by derivative, then axis
    terms = (sine - amplitude * np.sin(phase), cosine, -(frequency**2) * sine, -(frequency**2) * cosine)
    motion[..., moving] = np.array([each.sum(axis=1).swapaxes(0, 1) for each in terms])
    pose, velocity, *_ = motion
    pose += (np.array(task.setpoint) * (task.kind != Kind.VELOCITY))[:, None]
    velocity += (np.array(task.setpoint) * (task.kind == Kind.VELOCITY))[:, None]
    pose[-1] = wrap_angle(ARRAYS, pose[-1] + task.spin * times)
    velocity[-1] += task.spin
    return np.stack(Reference.of_motion(motion).flat(), axis=1)


def given_references(
    rng: np.random.Generator, task: Task, meant: np.ndarray, times: np.ndarray, period: np.ndarray
) -> np.ndarray:
    """The references as the controller gets them: without some derivatives, held, or noisy."""
    given = meant.copy()
    reference = Reference.of(given.swapaxes(0, 1))  # views into `given`
    for order, vector in enumerate((reference.velocity, reference.acceleration, reference.jerk), start=1):
        for component in vector:
            component *= task.derivatives >= order
    for drone in np.flatnonzero(task.setpoint_period):
        ticks = np.floor(times[:, drone] / task.setpoint_period[drone])
        given[..., drone] = given[np.searchsorted(ticks, ticks), :, drone]
    noise = rng.standard_normal((3, len(times) + 1, 1), np.float32) * task.target_noise
    for position, velocity, errors in zip(reference.position, reference.velocity, noise, strict=True):
        position += errors[1:]
        velocity += np.diff(errors, axis=0) / period
    return given
