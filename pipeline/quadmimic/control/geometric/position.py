"""Stage 3, position: from the errors in position and velocity to the force that the rotors should give.

After Lee, Leok and McClamroch, "Geometric Tracking Control of a Quadrotor UAV on SE(3)" (2010), as a cascade with
limits. Drag is fed forward as in Faessler, Franchi and Scaramuzza, "Differential Flatness of Quadrotor Dynamics Subject
to Rotor Drag for Accurate Tracking of High-Speed Trajectories" (2018). Forces are per unit of mass, in m/s².
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric.estimate import Estimate
from quadmimic.control.geometric.inputs import ACCELERATION, Input
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.schedule import gain
from quadmimic.maths import Maths, Number, Vector, add, dot, length, limit_length, multiply, scale, subtract
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import Frame, to_body

LEAST_LIFT = 0.2 * GRAVITY  # m/s² upwards, so that the drone never turns over to descend
LEAST_SIDE_FORCE = 0.4 * GRAVITY  # m/s² that it may steer with, even when climbing takes all the thrust
MAX_TILT = math.radians(63)
TAKE_OFF_DRIFT = 0.1  # m/s sideways, at which an error is closed as the drone leaves the ground
TAKE_OFF_CLIMB, FIRST_CLIMB = 0.9, 0.5  # m/s upwards: then, and while the thrust is unknown
HEIGHT_PRIORITY = 0.27  # m/s of climb or descent that no level error takes away
WIND_MARGIN = 0.7  # m/s² that is left for steering in a wind that takes all the tilt allowed
MAX_VELOCITY_ERROR = 5.0  # m/s


@dataclass(frozen=True)
class PositionGains:
    approach: Number = gain(
        2.4, slowness=-0.6, delay=-0.4, tilt_weakness=-0.2
    )  # 1/s: wanted speed per metre of horizontal error
    climb: Number = gain(3, slowness=-0.5)  # 1/s: the same for height
    braking: Number = gain(2, tilt_weakness=-0.3, lift_weakness=-0.3)  # m/s; see `braking_factor`
    cruise: Number = gain(3)  # m/s, the speed at which a far target is approached
    velocity: Number = gain(
        6, slowness=-0.6, delay=-0.4, tilt_weakness=-0.2
    )  # 1/s: acceleration per m/s of horizontal error
    vertical_velocity: Number = gain(8, slowness=-0.6, delay=-0.4)  # 1/s
    push: Number = gain(9, tilt_weakness=-0.2)  # m/s², the most horizontal acceleration that feedback asks for
    jerk_lead: Number = gain(0.01, slowness=1)  # s by which the path's acceleration is asked for early
    thrust_lead: Number = gain(0.04, slowness=1)  # s by which the thrust is asked for earlier still
    thrust: Number = gain(0.3, slowness=0.5)  # on the thrust that the rotors have yet to reach


class ForceDemand(NamedTuple):
    thrust: Number  # m/s² to ask of the modelled rotors
    force: Vector  # m/s², body: where the thrust should point, and its size
    jerk: Vector  # m/s³, body: the change in that force along the path
    approach_velocity: Vector  # m/s, world, that would close the position error
    velocity_error: Vector  # m/s, world
    thrust_error: Number  # m/s²


def control_position(
    xp: Maths,
    knowledge: Knowledge,
    gains: PositionGains,
    estimate: Estimate,
    axes: Frame,
    target: Vector,
    path: PathDerivatives,
    limits: Limits,
    leaving: Number,
) -> ForceDemand:
    """`target` is the wanted position (m), and `axes` are the body's. Both are in the world, as `path` is."""
    x, y, z = multiply(subtract(target, estimate.position), (gains.approach, gains.approach, gains.climb))
    shared = braking_factor(xp, length(xp, (x, y, z)), gains.braking, gains.cruise)
    # A far target would soften the feedback on the height away, and the drone would sink. So some of it is put back.
    alone = braking_factor(xp, abs(z), gains.braking, gains.cruise)
    approach = (x * shared, y * shared, z * shared + xp.clip(z * (alone - shared), -HEIGHT_PRIORITY, HEIGHT_PRIORITY))
    # Near the ground a tilted drone would catch a foot, so it goes straight up.
    level = 1.0 / xp.maximum(1.0, leaving * length(xp, (approach[0], approach[1], 0.0)) * (1 / TAKE_OFF_DRIFT))
    # A fast climb would end with little thrust to steer by.
    vertical = 1.0 / xp.maximum(
        1.0,
        approach[2]
        * xp.maximum(leaving * (1 / TAKE_OFF_CLIMB), xp.sqrt(knowledge.inexperience + 1e-9) * (1 / FIRST_CLIMB)),
    )
    approach = multiply(approach, (level, level, vertical))
    if limits.speed:
        approach = subtract(limit_length(xp, add(approach, path.velocity), limits.speed), path.velocity)
    velocity_error = limit_length(xp, subtract(path.velocity, estimate.velocity), MAX_VELOCITY_ERROR)
    x, y, z = add(approach, velocity_error)
    x, y, _ = limit_length(xp, (x * gains.velocity, y * gains.velocity, 0.0), gains.push)
    z = z * gains.vertical_velocity
    x, y, _ = subtract((x, y, 0.0), (*estimate.disturbances.force, 0.0))
    # While feedback takes thrust away, to descend or to end a climb, the same side force would need far more tilt.
    upright = xp.clip(1.0 + z * (1 / GRAVITY), LEAST_LIFT / GRAVITY, 1.0)
    force = add(
        (x * upright, y * upright, z + GRAVITY), add(path.acceleration, scale(estimate.velocity, estimate.drag))
    )
    jerk = add(path.jerk, scale(path.acceleration, estimate.drag))
    lift = 1.0 + estimate.disturbances.extra_lift
    force = add(force, scale(jerk, gains.jerk_lead + knowledge.delay))
    force = limit_force(xp, force, knowledge.allocator.lift * GRAVITY * lift)
    if limits.tilt:
        allowed = side_force(
            xp, math.tan(limits.tilt) * force[2], (*estimate.disturbances.force, 0.0), estimate.velocity
        )
        force = (*limit_length(xp, (force[0], force[1], 0.0), allowed)[:2], force[2])

    force, jerk = to_body(axes, force), to_body(axes, jerk)
    thrust_error = force[2] - estimate.accelerations.thrust
    thrust = (force[2] + gains.thrust_lead * jerk[2] + gains.thrust * thrust_error) / lift
    return ForceDemand(thrust, force, jerk, approach, velocity_error, thrust_error)


def braking_factor(xp: Maths, speed: Number, braking: Number, cruise: Number = None) -> Number:
    """The factor on a `speed` that is in proportion to an error, so that the drone can still stop in time.

    Above `braking` the result grows as the square root of the error, as under a constant deceleration. It levels off
    at `cruise`, if there is one.
    """
    growth = 1.0 + speed * (1.0 / braking)
    return 1.0 / xp.sqrt(growth if cruise is None else growth + (speed * (1.0 / cruise)) ** 2)


def side_force(xp: Maths, allowed: Number, pushed: Vector, velocity: Vector) -> Number:
    """The level force to allow, in m/s²: more than the limit only for a wind, and not for the drag of its own speed."""
    wind = (pushed[0], pushed[1], 0.0)
    calm = 1.0 / (1.0 + dot(velocity, velocity))
    return xp.maximum(allowed, (length(xp, wind) + WIND_MARGIN) * calm)


def limit_force(xp: Maths, force: Vector, max_thrust: Number) -> Vector:
    """A world force that the rotors can give. Height comes first, and steering gets the thrust that is left."""
    x, y, z = force
    z = xp.clip(z, LEAST_LIFT, xp.maximum(max_thrust, GRAVITY))
    spare = xp.sqrt(xp.maximum(max_thrust * max_thrust - z * z, LEAST_SIDE_FORCE**2))
    x, y, _ = limit_length(xp, (x, y, 0.0), xp.minimum(math.tan(MAX_TILT) * z, spare))
    return x, y, z


# Errors are weighed by their gains, which makes every airframe look alike to the network.
INPUTS = (
    Input("approach", lambda xp, s: s.in_body(s.position.approach_velocity, s.gains.velocity / ACCELERATION), "xyz"),
    Input("velocity_error", lambda xp, s: s.in_body(s.position.velocity_error, s.gains.velocity / ACCELERATION), "xyz"),
    Input("thrust_error", lambda xp, s: s.position.thrust_error * (1 / ACCELERATION)),
)
