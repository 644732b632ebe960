"""Keeping to the user's limits, by a reference governor: a point that chases the target as fast as they allow.

The drone follows that point, with its derivatives fed forward, and so stays within the limits whatever the gains or
the network. See Garone, Di Cairano and Kolmanovsky, "Reference and Command Governors for Systems with Constraints".
Each derivative is steered by the next, with all four poles at one place. Everything is in the world frame.
"""

import math
from typing import NamedTuple

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.position import braking_factor, side_force
from quadmimic.maths import (
    ZERO,
    Maths,
    Number,
    Vector,
    add,
    choose,
    dot,
    length,
    limit_length,
    scale,
    subtract,
    wrap_angle,
)
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import Frame, frame, heading
from quadmimic.physics.state import Reference, State

# Shares of each limit that the point may use. The rest is left to feedback.
SPEED_SHARE, TILT_SHARE, TILT_RATE_SHARE, YAW_RATE_SHARE = 0.97, 0.88, 0.58, 0.55
AUTHORITY_SHARE, SPARE_THRUST_SHARE = 0.25, 0.6  # likewise, of what the drone can give
USUAL_SPEED, USUAL_TILT, USUAL_RATE = 3.0, math.radians(50), 6.0  # m/s, rad and rad/s, where no limit is given
FASTEST_POLE, POLE_LAGS = 6.0, 0.7  # 1/s; and the most that it may be, times the motors' lag and the delay
POLE_RATIOS = (1 / 4, 2 / 3, 3 / 2, 4.0)  # the gains of a cascade whose four poles coincide, over that pole
BRAKING_SHARE = 0.6  # of the greatest acceleration, at which the point plans to stop
MAX_CLIMB_ACCELERATION, MAX_SINK_ACCELERATION = 4.0, 2.5  # m/s²
UPSET_TILT, RECOVERY_RATE = math.radians(20), 12.0  # rad past the limit of tilt; and the rad/s that are then allowed
YAW_GAIN = 3.0  # 1/s
LEASH = 0.15  # m; the point waits for a drone that is held back
JUMP = 0.05  # m in one step, past which the measured position has jumped, and the point goes with it


class GovernorMemory(NamedTuple):
    started: Number = 0.0
    drone: Vector = ZERO  # m, where the drone last was
    position: Vector = ZERO  # m; this and the rest are the point's
    path: PathDerivatives = PathDerivatives()
    yaw: Number = 0.0  # rad
    yaw_rate: Number = 0.0  # rad/s


def govern(
    xp: Maths,
    limits: Limits,
    knowledge: Knowledge,
    memory: GovernorMemory,
    state: State,
    reference: Reference,
    path: PathDerivatives,
    pushed: Vector,
    dt: Number,
) -> tuple[Reference, PathDerivatives, GovernorMemory]:
    """`pushed` is the acceleration that wind and drag give, in m/s²."""
    position, (velocity, acceleration, jerk) = _advanced(xp, memory, state, dt)
    allocator = knowledge.allocator
    spare = SPARE_THRUST_SHARE * GRAVITY * xp.maximum(allocator.lift - 1.0, 0.1)
    most = xp.minimum(
        math.tan(TILT_SHARE * (limits.tilt or USUAL_TILT)) * GRAVITY, xp.sqrt(spare * (spare + 2 * GRAVITY))
    )
    max_snap = AUTHORITY_SHARE * GRAVITY * xp.minimum(allocator.authority[0], allocator.authority[1])
    max_jerk = xp.minimum(TILT_RATE_SHARE * GRAVITY * (limits.body_rate or USUAL_RATE), xp.sqrt(max_snap * most / 2))
    lag = (knowledge.rising_lag + knowledge.falling_lag) / 2 + knowledge.delay + dt
    pole = xp.minimum(xp.minimum(max_jerk / most, POLE_LAGS / lag), xp.minimum(FASTEST_POLE, 0.2 / dt))
    on_position, on_velocity, on_acceleration, on_jerk = (ratio * pole for ratio in POLE_RATIOS)

    # At each level, the next derivative's own feed-forward is turned into a lead before the limit is applied.
    approach = scale(subtract(reference.position, position), on_position)
    climbing = xp.minimum(spare, MAX_CLIMB_ACCELERATION)
    braking = 2 * BRAKING_SHARE * xp.minimum(xp.minimum(most, climbing), MAX_SINK_ACCELERATION) / on_position
    approach = scale(approach, braking_factor(xp, length(xp, approach), braking))
    wanted = add(path.velocity, scale(path.acceleration, 1.0 / on_velocity))
    if limits.speed:
        wanted = limit_length(xp, add(wanted, approach), SPEED_SHARE * limits.speed)
    else:
        wanted = add(wanted, limit_length(xp, approach, USUAL_SPEED))

    x, y, z = add(scale(subtract(wanted, velocity), on_velocity), scale(path.jerk, 1.0 / on_acceleration))
    z = xp.clip(z, -MAX_SINK_ACCELERATION, climbing)
    wind = (pushed[0], pushed[1], 0.0)
    sideways = most * (1.0 + xp.minimum(xp.minimum(z, acceleration[2]), 0.0) * (1 / GRAVITY))
    force = limit_length(xp, subtract((x, y, 0.0), wind), side_force(xp, sideways, pushed, velocity))
    wanted = add(force, (wind[0], wind[1], z))

    wanted = add(scale(subtract(wanted, acceleration), on_acceleration), scale(path.snap, 1.0 / on_jerk))
    snap = limit_length(xp, scale(subtract(limit_length(xp, wanted, max_jerk), jerk), on_jerk), max_snap)
    governed = PathDerivatives(velocity, acceleration, jerk, snap)

    yaw, yaw_rate = reference.yaw, reference.yaw_rate
    if limits.body_rate:
        yaw = xp.where(memory.started > 0.5, memory.yaw + memory.yaw_rate * dt, heading(xp, frame(state.quaternion)))
        yaw, yaw_rate = (
            wrap_angle(xp, yaw),
            _yaw_rate(xp, limits.body_rate, allocator.authority[2], memory, reference, yaw, dt),
        )
    reference = reference._replace(position=position, yaw=yaw, yaw_rate=yaw_rate)
    return reference, governed, GovernorMemory(1.0, state.position, position, governed, yaw, yaw_rate)


def _advanced(xp: Maths, memory: GovernorMemory, state: State, dt: Number) -> tuple[Vector, tuple]:
    """The point's position, and its velocity, acceleration and jerk, one step on. It starts as the drone."""
    (velocity, acceleration, jerk, snap), position = memory.path, memory.position
    position = add(position, scale(add(velocity, scale(acceleration, dt / 2)), dt))
    velocity = add(velocity, scale(add(acceleration, scale(jerk, dt / 2)), dt))
    acceleration = add(acceleration, scale(add(jerk, scale(snap, dt / 2)), dt))
    jerk = add(jerk, scale(snap, dt))
    jump = subtract(state.position, add(memory.drone, scale(state.velocity, dt)))
    position = choose(xp, dot(jump, jump) > JUMP**2, add(position, jump), position)
    lead = scale(limit_length(xp, subtract(position, state.position), LEASH), memory.started)
    return add(state.position, lead), (choose(xp, memory.started > 0.5, velocity, state.velocity), acceleration, jerk)


def _yaw_rate(
    xp: Maths, limit: float, authority: Number, memory: GovernorMemory, reference: Reference, yaw: Number, dt: Number
) -> Number:
    most, error = AUTHORITY_SHARE * authority, wrap_angle(xp, reference.yaw - yaw)
    closing = YAW_GAIN * error
    closing = closing * braking_factor(xp, abs(closing), 2 * BRAKING_SHARE * most / YAW_GAIN)
    wanted = xp.clip(reference.yaw_rate + closing, -YAW_RATE_SHARE * limit, YAW_RATE_SHARE * limit)
    return memory.yaw_rate + xp.clip(
        (wanted - memory.yaw_rate) * xp.minimum(4 * YAW_GAIN * dt, 1.0), -most * dt, most * dt
    )


def allowed_rate(xp: Maths, limits: Limits, axes: Frame) -> Number | None:
    """The body rate that the later stages may ask for, in rad/s: the user's limit, except to recover from an upset."""
    if not limits.body_rate:
        return None
    is_upset = axes[2][2] < math.cos((limits.tilt or USUAL_TILT) + UPSET_TILT)
    return xp.where(is_upset, max(RECOVERY_RATE, limits.body_rate), limits.body_rate)
