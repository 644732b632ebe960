"""A slung load for fine-tuning: a pendulum at small angles, whose gradient is smoother than a stiff cable's."""

from typing import NamedTuple

from quadmimic.maths import ZERO, Number, Vector, add, scale, subtract
from quadmimic.physics.airframe import GRAVITY


class Swing(NamedTuple):
    """Both are level vectors in the world."""

    angle: Vector = ZERO  # rad, of the cable from the vertical
    velocity: Vector = ZERO  # m/s, of the load


class Pendulum(NamedTuple):
    share: Number  # of the drone's whole mass that is the load; 0 for none
    length: Number  # m
    start: Swing

    def pull(self, swing: Swing) -> Vector:
        """On the drone, in m/s²."""
        return scale(swing.angle, self.share * GRAVITY)

    def advanced(self, swing: Swing, drone_velocity: Vector, dt: Number) -> Swing:
        velocity = subtract(swing.velocity, scale(swing.angle, GRAVITY * dt))
        x, y, _ = scale(subtract(velocity, drone_velocity), dt / self.length)
        return Swing(add(swing.angle, (x, y, 0.0)), velocity)
