"""What a drone is really doing, from how its motion departs from a model of its own commands."""

from typing import NamedTuple

from quadmimic.control.feedforward import Motion
from quadmimic.control.geometric.schedule import LONGEST_PERIOD, GeometricGains, Knowledge
from quadmimic.control.geometric.staleness import Staleness
from quadmimic.maths import (
    ZERO,
    Maths,
    Number,
    Rotors,
    Vector,
    add,
    approach,
    clamp,
    dot,
    length,
    limit_length,
    multiply,
    scale,
    subtract,
)
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.allocation import Effort
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import State

MAX_INNOVATION = 0.02  # m; a larger jump in position says nothing about the velocity
MAX_FORCE_RESIDUAL, MAX_FORCE = 6.0, 7.0  # m/s²
LIFT_RANGE, DRAG_RANGE = (-0.6, 0.8), (-0.2, 1.0)  # less 1; and 1/s
MAX_TORQUE = 0.4  # of the authority
# A real disturbance shows as motion. On the ground or in a hand there is none, and estimates would wind up. So while
# the drone is still they stay near their anchors: where they were when it last moved.
STILL_SPEED, STILL_RATE = 0.12, 0.3  # m/s and rad/s
LIFT_SLACK, TURN_SLACK = 0.3, 0.08  # and rad of error that the torque stands for
ANCHOR_CREEP = 1 / 60  # 1/s


class Disturbances(NamedTuple):
    extra_lift: Number = 0.0  # true thrust over the modelled one, less 1
    torque: Vector = ZERO  # rad/s², body
    force: tuple[Number, Number] = (0.0, 0.0)  # m/s², world x and y
    extra_drag: Number = 0.0  # 1/s


class ObserverMemory(NamedTuple):
    commands: Rotors  # the last speeds asked for, over level speed, less 1
    speeds: Rotors  # the modelled ones at that moment, likewise
    started: Number = 0.0
    position: Vector = ZERO  # filtered
    velocity: Vector = ZERO  # the rest as measured
    body_rates: Vector = ZERO
    up: Vector = ZERO
    disturbances: Disturbances = Disturbances()
    anchors: tuple[Number, ...] = (0.0,) * 4  # of the lift and the torque
    staleness: Staleness = Staleness()


class Observation(NamedTuple):
    position: Vector
    velocity: Vector
    effort: Effort  # now, with the disturbances
    disturbances: Disturbances
    drag: Number  # 1/s
    force_residual: Vector  # m/s², world
    torque_residual: Vector  # rad/s², body


def observe(
    xp: Maths,
    knowledge: Knowledge,
    gains: GeometricGains,
    memory: ObserverMemory,
    state: State,
    path: Motion,
    dt: Number,
) -> tuple[Observation, ObserverMemory]:
    started, known, allocator = memory.started, memory.disturbances, knowledge.allocator
    period = xp.minimum(dt, LONGEST_PERIOD)  # what is learnt from one step is bounded, however late it is
    speeds, mean_speeds = _model_rotors(xp, knowledge, gains, memory, dt)
    now, mean = allocator.effort(speeds), allocator.effort(mean_speeds)

    # Position is the better sensor of slow motion, and velocity of quick.
    mean_velocity = scale(add(state.velocity, memory.velocity), 0.5)
    position = add(state.position, scale(state.velocity, memory.staleness.lead(xp)))
    innovation = subtract(position, add(memory.position, scale(mean_velocity, dt)))
    innovation = scale(limit_length(xp, innovation, MAX_INNOVATION), started)
    share = approach(xp, gains.position_observer, period)
    position = subtract(position, scale(innovation, 1.0 - share))
    velocity = add(state.velocity, scale(innovation, gains.velocity_correction * share / period))
    staleness = memory.staleness.learnt(xp, innovation, share / period, path, period)

    up = up_axis(state.quaternion)
    mean_up, thrust = scale(add(up, memory.up), 0.5), mean.thrust
    drag = knowledge.drag + gains.drag + gains.square_drag * length(xp, mean_velocity) + known.extra_drag
    expected = add(scale(mean_up, thrust * (1.0 + known.extra_lift)), (*known.force, -GRAVITY))
    measured = scale(subtract(state.velocity, memory.velocity), 1.0 / dt)
    force_residual = add(subtract(measured, expected), scale(mean_velocity, drag))
    force_residual = scale(limit_length(xp, force_residual, MAX_FORCE_RESIDUAL), started)
    turning = scale(subtract(state.body_rates, memory.body_rates), 1.0 / dt)
    # Wide enough for a gyro's noise, which would otherwise be clipped into a sign on a sluggish drone.
    torque_residual = subtract(turning, add(mean.turning, known.torque))
    torque_residual = scale(clamp(xp, torque_residual, [each + 10.0 for each in allocator.authority]), started)

    # What lies along the thrust is put down to the mass and motors, and the rest to wind and drag.
    along = dot(force_residual, mean_up)
    across = subtract(force_residual, scale(mean_up, along))
    extra_lift = known.extra_lift + approach(xp, gains.lift_observer, period) * along / xp.maximum(thrust, GRAVITY)
    force = add((*known.force, 0.0), scale(across, approach(xp, gains.force_observer, period)))
    speed_squared = dot(mean_velocity, mean_velocity)
    extra_drag = known.extra_drag - gains.drag_observer * period * dot(across, mean_velocity) / (1.0 + speed_squared)
    tilt_share, yaw_share = approach(xp, gains.tilt_observer, period), approach(xp, gains.yaw_observer, period)
    torque = add(known.torque, multiply(torque_residual, (tilt_share, tilt_share, yaw_share)))

    bounded = (xp.clip(extra_lift, *LIFT_RANGE), *clamp(xp, torque, scale(allocator.authority, MAX_TORQUE)))
    anchored, anchors = _anchored(xp, gains, bounded, memory.anchors, state, period)
    extra_lift, torque = anchored[0], anchored[1:]
    known = Disturbances(extra_lift, torque, limit_length(xp, force, MAX_FORCE)[:2], xp.clip(extra_drag, *DRAG_RANGE))
    effort = Effort(now.thrust * (1.0 + extra_lift), add(now.turning, torque))
    kept = tuple(speed - 1.0 for speed in speeds)
    return (
        Observation(position, velocity, effort, known, drag, force_residual, torque_residual),
        ObserverMemory(
            memory.commands, kept, 1.0, position, state.velocity, state.body_rates, up, known, anchors, staleness
        ),
    )


def _model_rotors(
    xp: Maths, knowledge: Knowledge, gains: GeometricGains, memory: ObserverMemory, dt: Number
) -> tuple[Rotors, Rotors]:
    """Each rotor's speed now, and its mean since the last step, over level speed."""

    def remaining(stated: Number) -> tuple[Number, Number]:
        lags = dt / (stated * gains.stated_lag + gains.extra_lag)
        return xp.exp(-lags), (1.0 - xp.exp(-lags)) / lags

    rising, falling = remaining(knowledge.rising_lag), remaining(knowledge.falling_lag)
    now: list[Number] = []
    mean: list[Number] = []
    for speed, command in zip(memory.speeds, memory.commands, strict=True):
        gap = speed - command
        for speeds, up, down in zip((now, mean), rising, falling, strict=True):
            speeds.append(1.0 + command + gap * xp.where(gap > 0.0, down, up))
    return tuple(now), tuple(mean)


def _anchored(
    xp: Maths, gains: GeometricGains, estimates: tuple, anchors: tuple, state: State, period: Number
) -> tuple[tuple, tuple]:
    """The lift and torque, kept near their anchors while the drone is still, and the new anchors."""
    speed, rate = state.velocity, state.body_rates
    moving = dot(speed, speed) * STILL_SPEED**-2 + dot(rate, rate) * STILL_RATE**-2 > 1.0
    tilt, yaw = TURN_SLACK * gains.tilt * gains.tilt_rate, TURN_SLACK * gains.yaw * gains.yaw_rate
    following = xp.where(moving, 1.0, ANCHOR_CREEP * period)
    anchors = tuple(anchor + (each - anchor) * following for each, anchor in zip(estimates, anchors, strict=True))
    bounds = zip(estimates, anchors, (LIFT_SLACK, tilt, tilt, yaw), strict=True)
    return tuple(xp.clip(each, anchor - slack, anchor + slack) for each, anchor, slack in bounds), anchors
