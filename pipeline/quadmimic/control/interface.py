"""What users call: `step` on the named records, and gym-pybullet-drones' controller interface."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.control.arguments import SIZES, as_array, checked_timestep, from_records, many_drones, one_drone
from quadmimic.control.conventions import Conventions
from quadmimic.control.foreign import takes
from quadmimic.control.geometric.law import Geometric
from quadmimic.control.geometric.status import Status
from quadmimic.control.law import Law, unpacked
from quadmimic.control.trial import flies_at
from quadmimic.maths import ARRAYS, FLOATS, ZERO, Maths, subtract, wrap_angle
from quadmimic.maths.compiled import Compiled
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import GRAVITY, Airframe, Airframes, AnyAirframe, load_airframe
from quadmimic.physics.rotations import frame, heading
from quadmimic.physics.state import LEVELS, Command, MotorCommands, Reference, RotorSpeeds, State

Output = tuple[np.ndarray, np.ndarray, Any]  # commands, position error and yaw error

GRAVITY_RANGE = (1.0, 30.0)  # m/s²
JITTER = 1.1  # a first call up to this much slower than a law was made for needs no trial flight
RECORDS = Conventions(angular_velocity="body")  # how `State` and `Reference` are written


class DroneModel(str, Enum):  # noqa: UP042  (upstream's members print as DroneModel.CF2X)
    """Stands in for upstream's enum, and compares equal to it."""

    CF2X, CF2P, RACE = "cf2x", "cf2p", "racer"

    def __eq__(self, other: object) -> bool:
        return self.value == getattr(other, "value", other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = Enum.__hash__


class Controller:
    """A law with its memory and conventions. `law` is the pure step, and `runner` is that step compiled and paced."""

    rate: int | None = None  # Hz, where the controller has a rate of its own
    longest_period = np.inf  # s; a slower first call needs a trial flight

    def __init__(
        self, law: Law, runner: Law, airframe: Any, conventions: Any = None, output: str = "rpm", g: float = GRAVITY
    ) -> None:
        self.law, self._runner, self.airframe, self.output = law, runner, airframe, output
        is_whole = isinstance(conventions, Conventions)
        asked: Conventions = conventions if is_whole else Conventions().overridden(conventions or {})
        self._conventions = asked.for_airframe(airframe, output)
        self._motor_conventions = replace(self._conventions, z_axis="up")
        self._read_swarm = Compiled(partial(_read, self._conventions))
        if len(self.conventions.motor_order) not in (0, len(airframe.rotors)):
            raise QuadmimicError(f"motor_order must name all {len(airframe.rotors)} rotors.")
        self._thrust_factor = checked_gravity(g) / GRAVITY
        self.reset()

    # Upstream's names. Its GRAVITY is the weight, in N.
    GRAVITY: Any = property(lambda self: self._thrust_factor * GRAVITY * self.airframe.mass)
    KF: Any = property(lambda self: self.airframe.thrust_coefficient)
    KM: Any = property(lambda self: self.airframe.torque_coefficient)

    @property
    def conventions(self) -> Conventions:
        return self._conventions

    @property
    def runner(self) -> Law:
        return self._runner

    @cached_property
    def DRONE_MODEL(self) -> DroneModel | str:
        """Upstream's member for one of its drones, however that was given; otherwise the airframe's name."""
        alike = (each for each in DroneModel if self.airframe.is_like(load_airframe(each)))
        return next(alike, self.airframe.name)

    def reset(self) -> None:
        """Forget the flight so far. Call it before another flight, or another number of drones."""
        self._swarm: tuple[int, ...] | None = None
        self._memory = self._runner.rest()
        self.control_counter = 0

    @property
    def limits(self) -> Limits:
        return self.law.limits if isinstance(self.law, Geometric) else Limits()

    @property
    def status(self) -> Status | None:
        """What the controller has found out so far. None for DSLPID and imitations, which find out nothing."""
        return self.status_of(self._memory, self._swarm[0] if self._swarm else None)

    def status_of(self, memory: Any, drones: int | None) -> Status | None:
        """From a memory of `runner`."""
        if not isinstance(self.law, Geometric):
            return None
        return Status(self.law, unpacked(self.law, memory.inner, drones), self.airframe)

    def for_airframe(self, airframe: AnyAirframe, limits: Limits | None = None) -> Controller | None:
        """The same controller told of another airframe, and perhaps of other limits; None if it flies only its own."""
        return None

    def is_its_law(self) -> bool:
        """Whether `runner` is the whole controller, as it is unless a subclass changed the public methods."""
        return all(
            getattr(type(self), name) is getattr(Controller, name)
            for name in ("computeControl", "computeControlFromState")
        )

    def check_rate(self, dt: float) -> None:
        if dt > JITTER * self.longest_period and not flies_at(self.law, self.airframe, self.output, dt):
            made_for = round(1 / self.longest_period)
            raise QuadmimicError(
                f"This controller was made for {made_for} Hz or more, and does not fly at {1 / dt:.4g} Hz. "
                "Call it faster, and give the timestep in seconds."
            )

    def step(self, state: State, reference: Reference, dt: float) -> Command | MotorCommands:
        """The command for the next period. `dt` is the time since the last call, in s.

        The records keep their own frames, whatever the conventions say; the command has the conventions' motor order
        and units. A leading axis on any field flies a swarm. `np.asarray(command)` is what `computeControl` returns.
        """
        (swarm, vectors), dt = from_records(state, reference), checked_timestep(dt, "dt")
        xp, conventions = ARRAYS if swarm else FLOATS, self._motor_conventions
        command = self._advance(xp, swarm, RECORDS.state(xp, *vectors[:4]), RECORDS.reference(*vectors[4:]), dt)
        values = conventions.command(xp, command, self.airframe, self._thrust_factor)
        if isinstance(command, RotorSpeeds) and conventions.motor_unit != "rpm":
            return MotorCommands(values, conventions.motor_unit)
        return command.of(values)

    def computeControl(
        self,
        control_timestep: float,
        cur_pos: ArrayLike,
        cur_quat: ArrayLike,
        cur_vel: ArrayLike,
        cur_ang_vel: ArrayLike,
        target_pos: ArrayLike,
        target_rpy: ArrayLike = ZERO,
        target_vel: ArrayLike = ZERO,
        target_rpy_rates: ArrayLike = ZERO,
        target_acc: ArrayLike | None = None,
        target_jerk: ArrayLike | None = None,
    ) -> Output:
        """Commands, position error and yaw error. A leading axis on the arguments flies a swarm."""
        given = (
            cur_pos, cur_quat, cur_vel, cur_ang_vel, target_pos, target_rpy, target_vel, target_rpy_rates,
            ZERO if target_acc is None else target_acc, ZERO if target_jerk is None else target_jerk,
        )  # fmt: skip
        vectors = one_drone(given)
        swarm, vectors = ((), vectors) if vectors else many_drones(given)
        dt = checked_timestep(control_timestep)
        if swarm:
            xp, read = ARRAYS, self._read_swarm.at(swarm[0], (vectors,), 0.0)(vectors)
        else:
            xp, read = FLOATS, _read(self._conventions, FLOATS, vectors)
        state, reference, position_error, yaw_error = read
        command = self._advance(xp, swarm, state, reference, dt)
        commands = self._conventions.command(xp, command, self.airframe, self._thrust_factor)
        return np.array(commands).T, np.array(position_error).T, yaw_error

    def computeControlFromState(
        self,
        control_timestep: float,
        state: ArrayLike,
        target_pos: ArrayLike,
        target_rpy: ArrayLike = ZERO,
        target_vel: ArrayLike = ZERO,
        target_rpy_rates: ArrayLike = ZERO,
        target_acc: ArrayLike | None = None,
        target_jerk: ArrayLike | None = None,
    ) -> Output:
        """The same from gym-pybullet-drones' 20 numbers: position, quaternion, rpy, velocity, spin, rpm."""
        row = as_array("state", state, 20, 16 + len(self.airframe.rotors))
        targets: tuple = (target_pos, target_rpy, target_vel, target_rpy_rates, target_acc, target_jerk)
        is_ours = type(self).computeControl is Controller.computeControl
        if row.ndim == 1 and is_ours:
            values = row.tolist()
            if not abs(sum(values)) < np.inf:
                raise QuadmimicError("state holds NaN or infinity.")
            return self.computeControl(
                control_timestep, values[:3], values[3:7], values[10:13], values[13:16], *targets
            )
        parts = (row[..., :3], row[..., 3:7], row[..., 10:13], row[..., 13:16])
        if is_ours:
            return self.computeControl(control_timestep, *parts, *targets)
        # A subclass's method gets arrays by keyword, as upstream gives them, and our extra targets if it names them.
        arguments = {name: np.asarray(each) for name, each in zip(SIZES, (*parts, *targets[:4]), strict=False)}
        for name, each in (("target_acc", target_acc), ("target_jerk", target_jerk)):
            if each is not None and takes(self.computeControl, name):
                arguments[name] = np.asarray(each)
        return self.computeControl(control_timestep=control_timestep, **arguments)

    def _advance(self, xp: Maths, swarm: tuple[int, ...], state: State, reference: Reference, dt: float) -> Command:
        if swarm != self._swarm:
            self._check_first_call(swarm, dt)
        command, self._memory = self.runner.step(xp, self._memory, state, reference, dt)
        self._swarm = swarm
        self.control_counter += 1
        return command

    def _check_first_call(self, swarm: tuple[int, ...], dt: float) -> None:
        if self._swarm is not None:
            raise QuadmimicError(
                f"This controller is flying a swarm of shape {self._swarm}, not {swarm}. Call reset() first."
            )
        if isinstance(self.airframe, Airframes) and swarm != self.airframe.mass.shape:
            raise QuadmimicError(
                f"This controller has {len(self.airframe.mass)} airframes, and needs a state for each."
            )
        self.check_rate(dt)


def load_airframes(source: Any) -> AnyAirframe:
    """One airframe, or a list of them for a swarm of different drones."""
    if isinstance(source, Airframes | Airframe):
        return source
    return Airframes.of(list(map(load_airframe, source))) if isinstance(source, list | tuple) else load_airframe(source)


def checked_output(output: str) -> str:
    if (name := str(output).lower()) not in LEVELS:
        raise unknown("output", output, LEVELS)
    return name


def checked_gravity(g: float) -> float:
    if not (isinstance(g, float | int | np.number) and GRAVITY_RANGE[0] <= g <= GRAVITY_RANGE[1]):
        raise QuadmimicError(f"g must be from {GRAVITY_RANGE[0]:g} to {GRAVITY_RANGE[1]:g} m/s², not {g!r}.")
    return float(g)


def _read(conventions: Conventions, xp: Maths, vectors: Sequence, _dt: float = 0.0) -> tuple:
    """From the arguments to our state and reference, and the position and yaw errors as the caller writes them."""
    state, reference = conventions.state(xp, *vectors[:4]), conventions.reference(*vectors[4:])
    yaw_error = wrap_angle(xp, reference.yaw - heading(xp, frame(state.quaternion)))
    return state, reference, subtract(vectors[4], vectors[0]), -yaw_error if conventions.z_axis == "down" else yaw_error
