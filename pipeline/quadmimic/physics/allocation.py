"""From wanted accelerations to rotor speeds. This is all that a controller needs to know of an airframe's build."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from quadmimic.maths import Maths, Number, Rotors, Vector, multiply, scale, weighted_sum
from quadmimic.physics.airframe import GRAVITY, AnyAirframe

IDLE = 0.01  # the least load, because a stopped rotor is slow to answer


class Accelerations(NamedTuple):
    """The rotors' thrust per unit of mass, and their torque per unit of inertia."""

    thrust: Number  # m/s², along body z
    angular: Vector  # rad/s², about the body's axes


class Allocator(NamedTuple):
    """Control allocation. A rotor's load is its thrust over the thrust that it gives in a level hover."""

    level_rpm: Rotors  # at a load of 1
    ceilings: Rotors  # each rotor's greatest load
    effects: tuple[Rotors, ...]  # [4, rotors]: the effectiveness matrix, from loads to accelerations
    mixing: tuple[Vector, ...]  # [rotors, 3]: load per rad/s² about each axis
    authority: Vector  # rad/s² about each axis, at which the first rotor stops in a hover
    lift: Number  # the greatest level thrust, over the weight

    @classmethod
    def of(cls, airframe: AnyAirframe) -> Allocator:
        per_newton = np.array(airframe.allocation) / np.array([airframe.mass, *airframe.inertia])[:, None]
        per_newton = np.moveaxis(per_newton, (0, 1), (-2, -1))  # [..., 4, rotors]
        # The rows are normalised before inverting, because the roll row may be a thousand times the thrust row.
        sizes = np.linalg.norm(per_newton, axis=-1, keepdims=True)
        inverse = np.linalg.pinv(per_newton / sizes) / sizes.swapaxes(-1, -2)
        per_newton, inverse = (np.moveaxis(each, (-2, -1), (0, 1)) for each in (per_newton, inverse))
        level = inverse[:, 0] * GRAVITY  # N
        level_rpm, mixing = np.sqrt(level / airframe.thrust_coefficient), inverse[:, 1:] / level[:, None]
        ceilings = (airframe.max_rpm / level_rpm) ** 2

        def nested(values: np.ndarray) -> Any:
            is_number = np.ndim(values) == np.ndim(airframe.mass)
            return (values if values.ndim else float(values)) if is_number else tuple(map(nested, values))

        parts = (level_rpm, ceilings, per_newton * level, mixing, 1 / np.abs(mixing).max(axis=0), ceilings.min(axis=0))
        return cls(*map(nested, parts))

    def scaled(self, xp: Maths, thrust: Number, torque: Vector) -> Allocator:
        """For rotors that, at the same speeds, give these factors on the thrust and the angular accelerations."""
        per_hover, speed = scale(torque, 1.0 / thrust), 1.0 / xp.sqrt(thrust)
        inverse = (1.0 / per_hover[0], 1.0 / per_hover[1], 1.0 / per_hover[2])
        rows = (tuple(each * factor for each in row) for row, factor in zip(self.effects[1:], per_hover, strict=True))
        return Allocator(
            tuple(rpm * speed for rpm in self.level_rpm),
            tuple(ceiling * thrust for ceiling in self.ceilings),
            (self.effects[0], *rows),
            tuple(multiply(row, inverse) for row in self.mixing),
            multiply(self.authority, per_hover),
            self.lift * thrust,
        )

    def allocate(self, xp: Maths, wanted: Accelerations) -> Rotors:
        """Each rotor's speed over its level speed. The collective thrust moves to make room for the torque."""
        offsets = [weighted_sum(row, wanted.angular) for row in self.mixing]
        lowest = IDLE - reduce(xp.minimum, offsets)
        highest = reduce(xp.minimum, [ceiling - each for ceiling, each in zip(self.ceilings, offsets, strict=True)])
        collective = xp.clip(wanted.thrust / GRAVITY, lowest, highest)
        return tuple(xp.sqrt(xp.maximum(collective + each, IDLE)) for each in offsets)

    def accelerations(self, speeds: Rotors, health: Rotors = ()) -> Accelerations:
        """What the rotors give at these speeds, each over its level speed. `health` scales their thrusts."""
        loads = [speed * speed * its for speed, its in zip(speeds, health or (1.0,) * len(speeds), strict=True)]
        thrust, roll, pitch, yaw = (weighted_sum(row, loads) for row in self.effects)
        return Accelerations(thrust, (roll, pitch, yaw))

    def rpm(self, speeds: Rotors) -> Rotors:
        return tuple(speed * level for speed, level in zip(speeds, self.level_rpm, strict=True))
