"""A cable from a drone's belly to a slung load or to an anchor. It is a stiff spring that only pulls."""

import math
from typing import NamedTuple

from quadmimic.maths import ZERO, Maths, Number, Vector, add, cross, dot, length, scale, subtract
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import frame, to_body, to_world
from quadmimic.physics.state import State

STRETCH_FREQUENCY = math.tau * 8.0  # rad/s, well within what a physics step of 1/240 s resolves
STRETCH_DAMPING = 0.5  # of the critical one


class CableEnd(NamedTuple):
    position: Vector  # m, in world axes from the drone's centre of mass
    velocity: Vector = ZERO  # m/s, world
    clock: Number = 0.0  # s since the flight began


class Cable(NamedTuple):
    length: Number  # m
    start: Vector  # m: the far end's first position, as in `CableEnd`
    inverse_mass: Number = 0.0  # 1/kg, of the load; 0 is an anchor
    cut_time: Number = math.inf  # s

    def step(
        self, xp: Maths, end: CableEnd, state: State, drone_mass: Number, belly: Number, dt: Number
    ) -> tuple[CableEnd, Vector, Vector]:
        """The far end one physics step on, and the cable's force on the drone in the world and torque in its body.

        The cable is hooked `belly` m under the centre of mass. The load meets neither the air nor the floor.
        """
        axes, hook = frame(state.quaternion), (0.0, 0.0, -belly)
        position = add(end.position, scale(subtract(end.velocity, state.velocity), dt))
        span = subtract(position, to_world(axes, hook))
        stretch, along = length(xp, span) - self.length, scale(span, 1 / length(xp, span))
        hook_velocity = add(state.velocity, to_world(axes, cross(state.body_rates, hook)))
        stretching = dot(subtract(end.velocity, hook_velocity), along)
        pull = STRETCH_FREQUENCY * (STRETCH_FREQUENCY * stretch + 2 * STRETCH_DAMPING * stretching)
        tension = xp.where(stretch > 0, xp.maximum(pull, 0.0), 0.0) / (1 / drone_mass + self.inverse_mass)
        force = scale(along, xp.where(end.clock < self.cut_time, tension, 0.0))
        gravity = (0.0, 0.0, xp.where(self.inverse_mass > 0, -GRAVITY, 0.0))
        velocity = add(end.velocity, scale(subtract(gravity, scale(force, self.inverse_mass)), dt))
        return CableEnd(position, velocity, end.clock + dt), force, cross(hook, to_body(axes, force))
