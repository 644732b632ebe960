"""Stage 1, reference: the path's derivatives, and the rotation that they imply for any multirotor.

After Mellinger and Kumar, "Minimum Snap Trajectory Generation and Control for Quadrotors" (2011): a multirotor is
differentially flat, so the path's jerk gives its body rates, and the snap its angular acceleration.
`control.feedforward.complete` fills in the derivatives, in the world, that a reference does not give.
"""

from typing import NamedTuple

from quadmimic.control.geometric.inputs import ACCELERATION, JERK, MAX_INPUT, Input
from quadmimic.maths import Maths, Number, Vector, limit_length
from quadmimic.physics.airframe import GRAVITY

LEAST_THRUST = GRAVITY / 2  # m/s²; in free fall the flatness equations would ask for infinite rates


class PathRotation(NamedTuple):
    """About body x and y."""

    rates: tuple[Number, Number]  # rad/s
    angular_acceleration: tuple[Number, Number]  # rad/s²


def path_rotation(
    xp: Maths, thrust: Number, jerk: Vector, snap: Vector, yaw_rate: Number, max_rate: float | None = None
) -> PathRotation:
    """The rotation that keeps the thrust (m/s²) along the path's force.

    `jerk` (m/s³), `snap` (m/s⁴) and the drone's own `yaw_rate` (rad/s) are in the body frame.
    """
    per_thrust = 1.0 / xp.maximum(thrust, LEAST_THRUST)
    p, q = -jerk[1] * per_thrust, jerk[0] * per_thrust
    if max_rate is not None:
        p, q, _ = limit_length(xp, (p, q, 0.0), max_rate)
    twice_thrust_rate = 2.0 * jerk[2]
    roll = (-snap[1] - twice_thrust_rate * p) * per_thrust + q * yaw_rate
    pitch = (snap[0] - twice_thrust_rate * q) * per_thrust - p * yaw_rate
    return PathRotation((p, q), (roll, pitch))


INPUTS = (
    Input("path_acceleration", lambda xp, s: s.in_body(s.path.acceleration, 0.5 / ACCELERATION), "xyz"),
    Input("path_jerk", lambda xp, s: limit_length(xp, s.in_body(s.path.jerk, 1 / JERK), MAX_INPUT), "xyz"),
)
