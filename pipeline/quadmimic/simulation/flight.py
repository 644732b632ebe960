"""Flying a controller along a course, and the record of it. Arrays are `[steps, channels, drones]`."""

import copy
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.interface import AnyController, Controller
from quadmimic.maths import ARRAYS, Maths, Number, Rotors, add, wrap_angle
from quadmimic.physics.airframe import Airframe
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.rotations import euler_angles, frame, from_euler, normalise, spin, to_world, up_axis
from quadmimic.physics.state import Reference, State
from quadmimic.simulation.worlds import open_world

AXES = ("x", "y", "z", "yaw")
LOST_DISTANCE = 1.0  # m from the target at the end
TOUCH_DISTANCE = 0.005  # m; a drone that met the ground between two control steps is still this near it

Pilot = Callable[[State, Reference], Rotors]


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

    def as_seen(self, step: int, state: State) -> tuple[State, Reference]:
        """What the controller is given at `step`."""
        if self.sensor_errors is not None:
            state = measure(ARRAYS, state, self.sensor_errors[step].astype(float))
        return state, Reference.of(self.targets[step].copy())


@dataclass(frozen=True)
class FlightRecord:
    airframe: Airframe
    rate: int  # Hz
    states: np.ndarray  # [steps, 13, drones], true
    targets: np.ndarray  # as in the course
    commands: np.ndarray  # [steps, rotors, drones], rpm, computed from the same step's state

    def only(self, drone: int, steps: int | None = None) -> "FlightRecord":
        """One drone's first `steps`."""
        parts = (each[:steps, :, drone, None].copy() for each in (self.states, self.targets, self.commands))
        return FlightRecord(self.airframe, self.rate, *parts)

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
        return np.stack([*state.position, euler_angles(ARRAYS, frame(state.quaternion))[2]], axis=1)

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
    def grounded(self) -> np.ndarray:
        """[steps, drones]: whether the collision cylinder touches the ground, or the state is not finite."""
        state, airframe = self.state, self.airframe
        x, y, z = up_axis(state.quaternion)
        lowest = state.position[2] - np.abs(z) * airframe.body_height / 2 - np.hypot(x, y) * airframe.body_radius
        return ~(lowest > TOUCH_DISTANCE) | ~np.isfinite(self.commands).all(axis=1)

    @property
    def crashed(self) -> np.ndarray:
        """[drones]. The ground counts as asked for before lift-off, and while the target is on it."""
        grounded = self.grounded
        waiting = np.logical_and.accumulate(grounded, axis=0)
        unasked = grounded & ~waiting & (self.targets[:, 2] > self.airframe.body_height + 0.05)
        return unasked.any(axis=0) | ~np.isfinite(self.states[-1]).all(axis=0) | np.isnan(self.commands).any((0, 1))

    @property
    def lost(self) -> np.ndarray:
        return ~self.crashed & (self.distance[-1] > LOST_DISTANCE)


def resting_at(x: Number, y: Number, z: Number, yaw: Number) -> np.ndarray:
    """[13, drones]: level and still."""
    state = State((x, y, z), from_euler(ARRAYS, 0.0, 0.0, yaw))
    return np.array(np.broadcast_arrays(*map(np.atleast_1d, state.flat())), float)


def measure(xp: Maths, state: State, errors: Number) -> State:
    """The state as the sensors report it. Attitude errors are turns about the body's axes."""
    x, y, z, roll, pitch, yaw, vx, vy, vz, p, q, r = errors
    return State(
        add(state.position, (x, y, z)),
        normalise(xp, spin(state.quaternion, (roll, pitch, yaw), 1.0)),
        add(state.velocity, (vx, vy, vz)),
        add(state.body_rates, (p, q, r)),
    )


def fly(controller: AnyController, course: Course, simulator: str = "pybullet", gui: bool = False) -> FlightRecord:
    """Fly every drone of the course with its own fresh copy of `controller`."""
    airframe, (steps, _, drones) = course.plant.airframe, course.targets.shape
    pilot = _pilot(controller, airframe, course.rate, drones)
    states, commands = np.empty((steps, 13, drones)), np.empty((steps, len(airframe.rotors), drones))
    world = open_world(simulator, course.plant, course.rate, course.start, course.downwash, gui)
    with closing(world), np.errstate(all="ignore"):  # a diverging drone is reported as crashed
        for step in range(steps):
            states[step] = world.state.flat()
            commands[step] = pilot(*course.as_seen(step, world.state))
            applied = commands[step] + (0.0 if course.command_noise is None else course.command_noise[step])
            push = None
            if course.pushes is not None:
                fx, fy, fz, tx, ty, tz = course.pushes[step].astype(float)
                push = Push((fx, fy, fz), (tx, ty, tz))
            world.step(tuple(np.fmax(applied, 0.0)), push)  # a NaN command stops its motor
    return FlightRecord(airframe, course.rate, states, course.targets, commands)


def shadow(controller: AnyController, course: Course, flown: FlightRecord) -> np.ndarray:
    """The commands that `controller` would have given along flights that another one flew."""
    pilot = _pilot(controller, flown.airframe, flown.rate, flown.states.shape[2])
    with np.errstate(all="ignore"):
        return np.array([pilot(*course.as_seen(step, State.of(row))) for step, row in enumerate(flown.states)])


def aviary_rows(state: State, last_rpm: np.ndarray) -> np.ndarray:
    """[drones, 20]: the state as gym-pybullet-drones writes it."""
    axes = frame(state.quaternion)
    return np.column_stack([
        *state.position, *state.quaternion, *euler_angles(ARRAYS, axes), *state.velocity,
        *to_world(axes, state.body_rates), *last_rpm,
    ])  # fmt: skip


def _pilot(controller: AnyController, airframe: Airframe, rate: int, drones: int) -> Pilot:
    if isinstance(controller, Controller) and controller.flies_swarms():
        swarm = copy.copy(controller)
        swarm.reset()
        return lambda state, target: swarm.act(ARRAYS, 1 / rate, state, target)

    copies = [copy.deepcopy(controller) for _ in range(drones)]
    for each in copies:
        each.reset()
    last_rpm = np.zeros((drones, len(airframe.rotors)))

    def one_at_a_time(state: State, target: Reference) -> Rotors:
        rows, still = aviary_rows(state, last_rpm.T), np.zeros(drones)
        wanted = np.column_stack([*target.position, still, still, target.yaw, *target.velocity])
        for drone, (each, row, goal) in enumerate(zip(copies, rows, wanted, strict=True)):
            rpm = each.computeControlFromState(1 / rate, row, goal[:3], goal[3:6], goal[6:])[0]
            if np.shape(rpm) != last_rpm[drone].shape:
                raise QuadmimicError(
                    f"{type(each).__name__} must return (rpm, position error, yaw error), "
                    f"with {len(airframe.rotors)} values of rpm."
                )
            last_rpm[drone] = rpm
        return tuple(last_rpm.T)

    return one_at_a_time
