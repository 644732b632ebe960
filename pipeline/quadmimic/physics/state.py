"""Where a drone is, and where it should be. SI units; world z is up; the body is x forward, y left."""

from collections.abc import Sequence
from typing import NamedTuple

from quadmimic.physics.maths import ZERO, Number, Vector
from quadmimic.physics.rotations import Quaternion


class State(NamedTuple):
    position: Vector = ZERO  # m, world
    quaternion: Quaternion = (0.0, 0.0, 0.0, 1.0)  # xyzw
    velocity: Vector = ZERO  # m/s, world
    body_rates: Vector = ZERO  # rad/s, body

    def flat(self) -> tuple[Number, ...]:
        return (*self.position, *self.quaternion, *self.velocity, *self.body_rates)

    @classmethod
    def of(cls, flat: Sequence[Number] | Number) -> "State":
        """From 13 numbers, or an array with them on its first axis."""
        x, y, z, qx, qy, qz, qw, vx, vy, vz, p, q, r = flat
        return cls((x, y, z), (qx, qy, qz, qw), (vx, vy, vz), (p, q, r))


class Target(NamedTuple):
    position: Vector = ZERO  # m, world
    yaw: Number = 0.0  # rad
    velocity: Vector = ZERO  # m/s, world
    rates: Vector = ZERO  # rad/s, of roll, pitch and yaw

    @classmethod
    def of(cls, flat: Sequence[Number] | Number) -> "Target":
        """From x, y, z, yaw and velocity, or an array with these 7 on its first axis."""
        x, y, z, yaw, vx, vy, vz = flat
        return cls((x, y, z), yaw, (vx, vy, vz))
