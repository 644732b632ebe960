"""What a controller is shown of the true state, over `Maths`."""

from collections.abc import Sequence

from quadmimic.maths import Maths, Number, Vector, add, choose, cross
from quadmimic.physics.rotations import frame, normalise, spin, to_world
from quadmimic.physics.state import State


def state_at(state: State, offset: Vector) -> State:
    """The state of the point that is `offset` m from the centre of mass, in the body frame."""
    axes = frame(state.quaternion)
    return state._replace(
        position=add(state.position, to_world(axes, offset)),
        velocity=add(state.velocity, to_world(axes, cross(state.body_rates, offset))),
    )


def with_errors(xp: Maths, state: State, errors: Sequence[Number] | Number) -> State:
    """The 12 errors are on position, attitude, velocity and rates. Attitude's are turns about the body's axes."""
    x, y, z, roll, pitch, yaw, vx, vy, vz, p, q, r = errors
    return State(
        add(state.position, (x, y, z)),
        normalise(xp, spin(state.quaternion, (roll, pitch, yaw), 1.0)),
        add(state.velocity, (vx, vy, vz)),
        add(state.body_rates, (p, q, r)),
    )


def sample_and_hold(xp: Maths, refreshed: Sequence[Number], new: State, last: State) -> State:
    """`refreshed` says whether the position, the velocity, and the attitude with its rates are new."""
    position, velocity, attitude = refreshed
    return State(
        choose(xp, position, new.position, last.position),
        choose(xp, attitude, new.quaternion, last.quaternion),
        choose(xp, velocity, new.velocity, last.velocity),
        choose(xp, attitude, new.body_rates, last.body_rates),
    )
