"""Flying a controller along a course, and the record of it. Arrays are `[steps, channels, drones]`."""

import math
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from quadmimic.control.foreign import AnyController, Foreign
from quadmimic.control.interface import Controller
from quadmimic.control.law import Law
from quadmimic.maths import ARRAYS, Number, wrap_angle
from quadmimic.physics.airframe import Airframes, AnyAirframe
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.rotations import frame, from_euler, heading, up_axis
from quadmimic.physics.state import STATE_SIZE, Command, Reference, RotorSpeeds, State
from quadmimic.simulation.loop import Moment, close_loop
from quadmimic.simulation.simulators import open_world
from quadmimic.simulation.worlds import World

AXES = ("x", "y", "z", "yaw")
LOST_DISTANCE = 1.0  # m from the target at the end
TOUCH_DISTANCE = 0.005  # m; a drone that met the ground between two control steps is still this near it
LANDING_UPRIGHT, LANDING_SPEED = 0.7, 3.0  # cosine of the lean, and m/s: past these a touch is never a landing
CHECK_PERIOD = 0.4  # s between looks for drones of a batch that have crashed, and need not be simulated further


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

    def at(self, step: int) -> Moment:
        errors = None if self.sensor_errors is None else self.sensor_errors[step].astype(float)
        push = None
        if self.pushes is not None:
            fx, fy, fz, tx, ty, tz = self.pushes[step].astype(float)
            push = Push((fx, fy, fz), (tx, ty, tz))
        noise = None if self.command_noise is None else self.command_noise[step]
        return Moment(
            Reference.of(self.targets[step].astype(float)), 1 / self.rate, errors, self.position_age, noise, push
        )


@dataclass(frozen=True)
class FlightRecord:
    airframe: AnyAirframe
    rate: int  # Hz
    states: np.ndarray  # [steps, 13, drones], true
    targets: np.ndarray  # as in the course
    commands: np.ndarray  # [steps, rotors, drones], rpm, computed from the same step's state, or the autopilot's last

    def only(self, drone: int, steps: int | None = None) -> FlightRecord:
        """One drone's first `steps`."""
        parts = (each[:steps, :, drone, None].copy() for each in (self.states, self.targets, self.commands))
        airframe = self.airframe.only(drone) if isinstance(self.airframe, Airframes) else self.airframe
        return FlightRecord(airframe, self.rate, *parts)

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
        state, airframe = self.state, self.airframe
        x, y, z = up_axis(state.quaternion)
        lowest = state.position[2] - np.abs(z) * airframe.body_height / 2 - np.hypot(x, y) * airframe.body_radius
        return ~(lowest > TOUCH_DISTANCE) | ~np.isfinite(self.commands).all(axis=1)

    @property
    def crash_step(self) -> np.ndarray:
        """[drones]; −1 for none. An upright, slow touch is asked for before lift-off, and while the target is down."""
        grounded, state = self.grounded, self.state
        waiting = np.logical_and.accumulate(grounded, axis=0)
        asked = waiting | (self.targets[:, 2] <= self.airframe.body_height + 0.05)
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
    world = open_world(simulator, plant, course.rate, course.start, course.downwash, gui)
    with closing(world), np.errstate(all="ignore"):  # a diverging drone is reported as crashed
        for step in range(steps):
            states[step] = world.state.flat()
            _, memory, command = close_loop(ARRAYS, law, _advance, world, memory, course.at(step))
            # A NaN in thrust or rates stays in the record.
            commands[step] = (
                command.rpm if isinstance(command, RotorSpeeds) else world.autopilot_rpm + 0 * sum(command.flat())
            )
            if drones > 1 and step and step % check_steps == 0:
                lately = slice(step - check_steps, step + 1)
                parts = (states[lately], course.targets[lately], commands[lately])
                world.retire(FlightRecord(plant.airframe, course.rate, *parts).crashed)
    return FlightRecord(plant.airframe, course.rate, states, course.targets, commands)


def shadow(controller: AnyController, course: Course, flown: FlightRecord) -> np.ndarray:
    """The commands that `controller` would have given along flights that another one flew."""
    law, _ = _law_of(controller, flown.airframe, flown.rate)
    memory, commands = law.rest(), []
    with np.errstate(all="ignore"):
        for step, row in enumerate(flown.states):
            moment = course.at(step)
            command, memory = law.step(
                ARRAYS, memory, moment.measure(ARRAYS, State.of(row)), moment.reference, moment.dt
            )
            commands.append(command.flat())
    return np.array(commands)


def _advance(world: World, command: Command, moment: Moment) -> World:
    values = np.array(command.flat())
    if moment.command_noise is not None:
        values += moment.command_noise
    world.step(command.of(np.where(np.isnan(values), 0.0, values)), moment.push)  # a NaN command stops its motor
    return world


def _law_of(controller: AnyController, airframe: AnyAirframe, rate: int) -> tuple[Law, str]:
    if isinstance(controller, Controller) and controller.is_its_law():
        controller.check_rate(1 / rate)
        return controller.runner, controller.output
    foreign = Foreign(controller, len(airframe.rotors))
    return foreign, foreign.output
