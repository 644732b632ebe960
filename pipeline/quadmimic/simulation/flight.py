"""Flying a controller along a course, and the record of it. Arrays are `[steps, channels, drones]`."""

import math
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from quadmimic.control.foreign import AnyController, Foreign
from quadmimic.control.interface import Controller
from quadmimic.control.law import Law
from quadmimic.maths import ARRAYS, Number, Rotors, Vector, scale, subtract, wrap_angle
from quadmimic.physics.airframe import Airframes, AnyAirframe
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.ground import clearance
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.rotations import frame, from_euler, heading, up_axis
from quadmimic.physics.state import STATE_SIZE, Reference, RotorSpeeds, State
from quadmimic.simulation.sensors import state_at, with_errors
from quadmimic.simulation.simulators import open_world
from quadmimic.simulation.throttles import ByThrottle

AXES = ("x", "y", "z", "yaw")
LOST_DISTANCE = 1.0  # m from the target at the end
TOUCH_DISTANCE = 0.005  # m; a drone that met the ground between two control steps is still this near it
LOW_TARGET = 0.05  # m above the drone's own height, up to which a target asks for a landing
LANDING_UPRIGHT, LANDING_SPEED = 0.7, 3.0  # cosine of the lean, and m/s: past these a touch is never a landing
CHECK_PERIOD = 0.4  # s between looks for drones of a batch that have crashed, and need not be simulated further
# For each number of a state, its row of `Course.sample_steps`.
SAMPLED_WITH = np.array(State((0,) * 3, (2,) * 4, (1,) * 3, (2,) * 3).flat())


@dataclass(frozen=True)
class Course:
    """What a batch of drones is asked to do, and what happens to them on the way."""

    plant: Plant
    rate: int  # Hz
    start: np.ndarray  # [13, drones]
    targets: np.ndarray  # [steps, 7 to 16, drones]: the first of `REFERENCE_COLUMNS`
    pushes: np.ndarray | None = None  # [steps, 6, drones]: force and torque
    sensor_errors: np.ndarray | None = None  # [steps, 12, drones]: position, attitude, velocity and rates
    command_noise: np.ndarray | None = None  # [steps, rotors, drones], rpm
    downwash: bool = False
    position_age: np.ndarray | None = None  # [drones], s
    sensor_offset: Vector | None = None  # m, body: from the centre of mass to where position and velocity are measured
    # [steps, 3, drones]: the steps whose position, velocity, and attitude with rates the controller is shown.
    sample_steps: np.ndarray | None = None
    start_speeds: Rotors | None = None  # rpm; None is hover speed
    status_steps: int = 0  # between readings of the controller's status; 0 takes none

    def reference(self, step: int) -> Reference:
        return Reference.of(self.targets[step].astype(float))

    def push(self, step: int) -> Push | None:
        if self.pushes is None:
            return None
        fx, fy, fz, tx, ty, tz = self.pushes[step].astype(float)
        return Push((fx, fy, fz), (tx, ty, tz))


class _Sensors:
    """What the controller is shown along one course."""

    def __init__(self, course: Course) -> None:
        steps, _, drones = course.targets.shape
        self._course = course
        self._samples = np.empty((0 if course.sample_steps is None else steps, STATE_SIZE, drones))

    def measure(self, step: int, state: State) -> State:
        course = self._course
        if course.sensor_offset is not None:
            state = state_at(state, course.sensor_offset)
        if course.position_age is not None:
            state = state._replace(position=subtract(state.position, scale(state.velocity, course.position_age)))
        if course.sensor_errors is not None:
            state = with_errors(ARRAYS, state, course.sensor_errors[step].astype(float))
        if course.sample_steps is None:
            return state
        self._samples[step] = state.flat()
        shown = course.sample_steps[step, SAMPLED_WITH]
        return State.of(np.take_along_axis(self._samples, shown[None], axis=0)[0])


class Findings(NamedTuple):
    """A controller's status, read now and then along a flight."""

    times: np.ndarray  # [readings], s
    rotor_health: np.ndarray  # [readings, rotors, drones]
    miswired: np.ndarray  # [readings, drones]


@dataclass(frozen=True)
class FlightRecord:
    airframe: AnyAirframe
    rate: int  # Hz
    states: np.ndarray  # [steps, 13, drones], true
    targets: np.ndarray  # as in the course
    commands: np.ndarray  # [steps, rotors, drones], rpm, computed from the same step's state, or the autopilot's last
    cable_ends: np.ndarray | None = None  # [steps, 3, drones], m from the drone, where it has a cable
    findings: Findings | None = None  # where the course asks for them, and the controller has a status

    def only(self, drone: int, steps: int | None = None) -> FlightRecord:
        """One drone's first `steps`."""
        states, targets, commands = (
            each[:steps, :, drone, None].copy() for each in (self.states, self.targets, self.commands)
        )
        airframe = self.airframe.only(drone) if isinstance(self.airframe, Airframes) else self.airframe
        return FlightRecord(airframe, self.rate, states, targets, commands)

    @property
    def times(self) -> np.ndarray:
        return np.arange(len(self.states)) / self.rate

    @property
    def state(self) -> State:
        """With `[steps, drones]` components."""
        return State.of(self.states.swapaxes(0, 1))

    @property
    def pose(self) -> np.ndarray:
        """[steps, 4, drones]: x, y, z and yaw."""
        state = self.state
        return np.stack([*state.position, heading(ARRAYS, frame(state.quaternion))], axis=1)

    @property
    def errors(self) -> np.ndarray:
        """[steps, 4, drones]: the target less the pose, with yaw wrapped."""
        errors = self.targets[:, :4] - self.pose
        errors[:, 3] = wrap_angle(ARRAYS, errors[:, 3])
        return errors

    @property
    def distance(self) -> np.ndarray:
        """[steps, drones], m from the target."""
        return np.linalg.norm(self.targets[:, :3] - self.states[:, :3], axis=1)

    @property
    def tilt(self) -> np.ndarray:
        """[steps, drones], degrees from level."""
        return np.degrees(np.arccos(np.clip(up_axis(self.state.quaternion)[2], -1, 1)))

    @property
    def grounded(self) -> np.ndarray:
        """[steps, drones]: whether the collision cylinder touches the ground, or the state is not finite."""
        lowest = clearance(ARRAYS, self.airframe, self.state)
        return ~(lowest > TOUCH_DISTANCE) | ~np.isfinite(self.commands).all(axis=1)

    @property
    def crash_step(self) -> np.ndarray:
        """[drones]; −1 for none. An upright, slow touch is asked for while the target is down, and until lift-off."""
        grounded, state, steps = self.grounded, self.state, np.arange(len(self.states))[:, None]
        target_down = self.targets[:, 2] <= self.airframe.body_height + LOW_TARGET
        last_down, last_aloft = (np.maximum.accumulate(np.where(each, steps, -1)) for each in (target_down, ~grounded))
        asked = last_down >= last_aloft
        sinking = -np.minimum(state.velocity[2], np.vstack([state.velocity[2][:1], state.velocity[2][:-1]]))
        gentle = (up_axis(state.quaternion)[2] > LANDING_UPRIGHT) & (sinking < LANDING_SPEED)
        broken = ~np.isfinite(self.states).all(axis=1) | np.isnan(self.commands).any(axis=1)
        wrecked = broken | (grounded & ~(asked & gentle))
        return np.where(wrecked.any(axis=0), wrecked.argmax(axis=0), -1)

    @property
    def crashed(self) -> np.ndarray:
        return self.crash_step >= 0

    @property
    def lost(self) -> np.ndarray:
        return ~self.crashed & (self.distance[-1] > LOST_DISTANCE)


def resting_at(x: Number, y: Number, z: Number, yaw: Number) -> np.ndarray:
    """[13, drones]: level and still."""
    state = State((x, y, z), from_euler(ARRAYS, 0.0, 0.0, yaw))
    return np.array(np.broadcast_arrays(*map(np.atleast_1d, state.flat())), float)


def fly(controller: AnyController, course: Course, simulator: str = "pybullet", gui: bool = False) -> FlightRecord:
    """Fly every drone of the course with its own fresh memory of `controller`."""
    plant, (steps, _, drones) = course.plant, course.targets.shape
    law, output = _law_of(controller, plant.airframe, course.rate)
    rate_loop = (plant.rate_loop or RateLoop.for_airframe(plant.airframe)) if output == "rates" else None
    plant, memory = replace(plant, rate_loop=rate_loop), law.rest()
    states, commands = np.empty((steps, STATE_SIZE, drones)), np.empty((steps, len(plant.hover), drones))
    check_steps = math.ceil(CHECK_PERIOD * course.rate)
    cable_ends, sensors = np.empty((steps, 3, drones)) if plant.cable else None, _Sensors(course)
    watched = controller if isinstance(controller, Controller) and controller.is_its_law() else None
    readings = []
    world = open_world(simulator, plant, course.rate, course.start, course.downwash, gui, course.start_speeds)
    with closing(world), np.errstate(all="ignore"):  # a diverging drone is reported as crashed
        for step in range(steps):
            states[step] = world.state.flat()
            measured = sensors.measure(step, world.state)
            command, memory = law.step(ARRAYS, memory, measured, course.reference(step), 1 / course.rate)
            is_due = course.status_steps and not step % course.status_steps
            if is_due and watched and (status := watched.status_of(memory, drones)):
                readings.append((step / course.rate, status.rotor_health.T, status.miswired))
            values = np.array(command.flat()) + (0.0 if course.command_noise is None else course.command_noise[step])
            world.step(command.of(np.where(np.isnan(values), 0.0, values)), course.push(step))  # NaN stops a motor
            if cable_ends is not None and world.cable_end:
                cable_ends[step] = world.cable_end.position
            # A NaN in thrust or rates stays in the record.
            commands[step] = (
                command.rpm if isinstance(command, RotorSpeeds) else world.autopilot_rpm + 0 * sum(command.flat())
            )
            if drones > 1 and step and step % check_steps == 0:
                lately = slice(step - check_steps, step + 1)
                parts = (states[lately], course.targets[lately], commands[lately])
                world.retire(FlightRecord(plant.airframe, course.rate, *parts).crashed)
    findings = Findings(*map(np.array, zip(*readings, strict=True))) if readings else None
    return FlightRecord(plant.airframe, course.rate, states, course.targets, commands, cable_ends, findings)


def shadow(controller: AnyController, course: Course, flown: FlightRecord) -> np.ndarray:
    """The commands that `controller` would have given along flights that another one flew."""
    law, _ = _law_of(controller, flown.airframe, flown.rate)
    memory, commands, sensors = law.rest(), [], _Sensors(course)
    with np.errstate(all="ignore"):
        for step, row in enumerate(flown.states):
            measured = sensors.measure(step, State.of(row))
            command, memory = law.step(ARRAYS, memory, measured, course.reference(step), 1 / course.rate)
            commands.append(command.flat())
    return np.array(commands)


def _law_of(controller: AnyController, airframe: AnyAirframe, rate: int) -> tuple[Law, str]:
    if isinstance(controller, Controller) and controller.is_its_law():
        controller.check_rate(1 / rate)
        told = controller.airframe
        by_throttle = told is not airframe and not np.any(told.has_rotor_speeds)
        return ByThrottle(controller.runner, told, airframe) if by_throttle else controller.runner, controller.output
    foreign = Foreign(controller, len(airframe.rotors))
    return foreign, foreign.output
