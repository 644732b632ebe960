"""Where a drone is, where it should be, and what it is told. SI units; world z is up; the body is x forward, y left."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths import ZERO, Number, Rotors, Vector
from quadmimic.physics.rotations import Quaternion

REFERENCE_COLUMNS = (
    "x", "y", "z", "yaw", "vx", "vy", "vz", "roll_rate", "pitch_rate", "yaw_rate", "ax", "ay", "az", "jx", "jy", "jz",
)  # fmt: skip

STATE_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "p", "q", "r")
STATE_SIZE = len(STATE_COLUMNS)


class State(NamedTuple):
    position: Vector = ZERO  # m, world
    quaternion: Quaternion = (0.0, 0.0, 0.0, 1.0)  # xyzw
    velocity: Vector = ZERO  # m/s, world
    body_rates: Vector = ZERO  # rad/s, body

    def flat(self) -> tuple[Number, ...]:
        return (*self.position, *self.quaternion, *self.velocity, *self.body_rates)

    @classmethod
    def of(cls, flat: Sequence[Number] | Number) -> State:
        """From 13 numbers, or an array with them on its first axis."""
        x, y, z, qx, qy, qz, qw, vx, vy, vz, p, q, r = flat
        return cls((x, y, z), (qx, qy, qz, qw), (vx, vy, vz), (p, q, r))


class Reference(NamedTuple):
    """An acceleration or a jerk of exactly zero counts as not given: `control.feedforward` then estimates it."""

    position: Vector = ZERO  # m, world
    yaw: Number = 0.0  # rad
    velocity: Vector = ZERO  # m/s, world
    tilt_rates: tuple[Number, Number] = (0.0, 0.0)  # rad/s of roll and pitch, which DSLPID's interface takes
    yaw_rate: Number = 0.0  # rad/s
    acceleration: Vector = ZERO  # m/s², world
    jerk: Vector = ZERO  # m/s³, world

    @property
    def rates(self) -> Vector:
        return (*self.tilt_rates, self.yaw_rate)

    def flat(self) -> tuple[Number, ...]:
        """In the order of `REFERENCE_COLUMNS`."""
        return (*self.position, self.yaw, *self.velocity, *self.rates, *self.acceleration, *self.jerk)

    @classmethod
    def of(cls, flat: Number) -> Reference:
        """From the first of `REFERENCE_COLUMNS`, or an array with them on its first axis. The rest are zero."""
        missing = (0.0,) * (len(REFERENCE_COLUMNS) - len(flat))
        x, y, z, yaw, vx, vy, vz, p, q, r, ax, ay, az, jx, jy, jz = tuple(flat) + missing
        return cls((x, y, z), yaw, (vx, vy, vz), (p, q), r, (ax, ay, az), (jx, jy, jz))

    @classmethod
    def of_motion(cls, motion: Any) -> Reference:
        """From an array whose first axis runs from position to jerk, and whose second is x, y, z and yaw."""
        (*position, yaw), (*velocity, yaw_rate), (*acceleration, _), (*jerk, _) = motion
        still = yaw - yaw
        return cls.of((*position, yaw, *velocity, still, still, yaw_rate, *acceleration, *jerk))


def _as_array(command: Any, dtype: Any) -> np.ndarray:
    """What `np.asarray` makes of a command: [values], or [drones, values] for a swarm."""
    return np.array(np.broadcast_arrays(*command.flat()), dtype).T


class RotorSpeeds(NamedTuple):
    rpm: Rotors

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return _as_array(self, dtype)

    def flat(self) -> tuple[Number, ...]:
        return self.rpm

    @classmethod
    def of(cls, flat: Number) -> RotorSpeeds:
        return cls(tuple(flat))


class ThrustAndRates(NamedTuple):
    """For an autopilot's rate loop."""

    thrust: Number  # m/s², along body z: the force over the airframe's stated mass
    body_rates: Vector  # rad/s

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return _as_array(self, dtype)

    def flat(self) -> tuple[Number, ...]:
        return (self.thrust, *self.body_rates)

    @classmethod
    def of(cls, flat: Number) -> ThrustAndRates:
        thrust, p, q, r = flat
        return cls(thrust, (p, q, r))


class MotorCommands(NamedTuple):
    """What a controller gives in place of `RotorSpeeds` where its conventions have another unit."""

    values: Rotors
    unit: str  # "throttle", "rad/s" or "N"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return _as_array(self, dtype)

    def flat(self) -> tuple[Number, ...]:
        return self.values


Command = RotorSpeeds | ThrustAndRates  # its type declares its level
LEVELS: dict[str, type[Command]] = {"rpm": RotorSpeeds, "rates": ThrustAndRates}  # by the name that `output` takes
