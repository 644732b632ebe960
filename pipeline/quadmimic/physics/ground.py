"""The twin's floor. A drone stands on its collision cylinder, on which it can rest, slide and tip over.

The floor's pressure acts as one impulse at the centre of pressure. That lies inside the foot while the drone can stay
flat, and on the foot's rim once it tips. As in Bullet, nothing bounces and friction follows Coulomb's law.
"""

from quadmimic.maths import Maths, Number, Vector, add, choose, cross, dot, length, multiply, scale, subtract
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import frame, to_body, to_world, up_axis
from quadmimic.physics.state import State

FRICTION = 0.5  # that of our PyBullet world: the product of the ground's and a body's
TINY = 1e-9


def clearance(xp: Maths, airframe: AnyAirframe, state: State) -> Number:
    """The height of the drone's lowest point, in m."""
    x, y, z = up_axis(state.quaternion)
    return state.position[2] - abs(z) * airframe.body_height / 2 - length(xp, (x, y, 0.0)) * airframe.body_radius


def supported(xp: Maths, plant: Plant, state: State, dt: Number) -> State:
    """The state after the floor's impulses, whose velocities then keep the drone out of the floor for `dt`."""
    x, y, z = state.position
    height = z - xp.minimum(clearance(xp, plant.airframe, state), 0.0)
    axes, mass, inertia, radius = frame(state.quaternion), plant.mass, plant.inertia, plant.airframe.body_radius
    inverse_inertia = (1 / inertia[0], 1 / inertia[1], 1 / inertia[2])
    # From here on, vectors are in the body frame.
    up = (axes[0][2], axes[1][2], axes[2][2])
    foot = xp.where(up[2] > 0, -0.5, 0.5) * plant.airframe.body_height
    velocity, rates = to_body(axes, state.velocity), state.body_rates

    def after(impulse: Vector, point: Vector) -> tuple[Vector, Vector]:
        return add(velocity, scale(impulse, 1 / mass)), add(rates, multiply(cross(point, impulse), inverse_inertia))

    def effective_mass(direction: Vector, point: Vector) -> Number:
        lever = cross(point, direction)
        return 1 / (1 / mass + dot(lever, multiply(lever, inverse_inertia)))

    def pressure(velocity: Vector, rates: Vector) -> tuple[Number, Vector, Number]:
        """The normal impulse in N·s, the centre of pressure, and whether the foot ends flat on the floor."""
        slope = subtract(up, scale(cross(rates, up), dt))  # each point's height after the step, per metre
        centre = height + dot(velocity, up) * dt
        # These are the impulse and its moment that would bring the whole foot to the floor.
        flat_impulse = -(centre + foot * slope[2]) * mass / dt
        moment = (-slope[0] * inertia[1] / dt, -slope[1] * inertia[0] / dt, 0.0)
        is_flat = length(xp, moment) < radius * flat_impulse
        inside = scale(moment, 1 / xp.maximum(flat_impulse, TINY))
        rim = scale(slope, -radius / length(xp, (slope[0], slope[1], 0.0)))
        point = (*choose(xp, is_flat, inside[:2], rim[:2]), foot)
        depth = xp.maximum(-(centre + dot(point, slope)), 0.0)
        return depth / dt * effective_mass(up, point), point, is_flat

    normal, point, is_flat = pressure(velocity, rates)
    pressed_velocity, pressed_rates = after(scale(up, normal), point)
    slip = add(pressed_velocity, cross(pressed_rates, point))
    slip = subtract(slip, scale(up, dot(slip, up)))
    speed = length(xp, slip)
    against = scale(slip, -1 / speed)
    # Under a flat foot the pressure shifts to take up friction's torque, so the whole mass resists.
    stopping = speed * xp.where(is_flat, mass, effective_mass(against, point))
    velocity, rates = after(scale(against, xp.minimum(stopping, FRICTION * normal)), point)
    grip = xp.where(is_flat, FRICTION * normal * radius * inverse_inertia[2], 0.0)  # rad/s of yaw that it can stop
    rates = (rates[0], rates[1], rates[2] - xp.clip(rates[2], -grip, grip))

    normal, point, _ = pressure(velocity, rates)
    velocity, rates = after(scale(up, normal), point)
    return State((x, y, height), state.quaternion, to_world(axes, velocity), rates)
