"""A geometric controller with feed-forward and disturbance observers, for any multirotor, rate and level of command.

It speaks in accelerations, so the airframe enters only through the gains' schedule and the allocation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from quadmimic.control import feedforward
from quadmimic.control.feedforward import FeedforwardMemory, Motion
from quadmimic.control.geometric.observers import Observation, ObserverMemory, observe
from quadmimic.control.geometric.reach import check_reach
from quadmimic.control.geometric.schedule import Descriptors, GeometricGains, Knowledge, scheduled
from quadmimic.maths import Maths, Number, Vector, add, length, limit_length, multiply, scale, subtract, wrap_angle
from quadmimic.physics.airframe import GRAVITY, AnyAirframe
from quadmimic.physics.allocation import Effort
from quadmimic.physics.rotations import Frame, frame, heading, to_body
from quadmimic.physics.state import LEVELS, Command, Reference, RotorSpeeds, State, ThrustAndRates

LEAST_LIFT = 0.2 * GRAVITY  # m/s² upwards, so that it never turns over to descend
MAX_LEAN = math.radians(63)
MAX_PATH_RATE = 10.0  # rad/s of tilt that a path may ask for
MAX_RATE = 12.0  # rad/s that an autopilot is asked for
MAX_RATE_FEEDBACK = 1.75  # our gain on the tilt rates, over the one expected of the autopilot
MAX_VELOCITY_ERROR = 5.0  # m/s
UPSIDE_DOWN, NUDGE = -0.995, 0.1  # where no way up is shorter than another, one is picked


class GeometricMemory(NamedTuple):
    observer: ObserverMemory
    feedforward: FeedforwardMemory = FeedforwardMemory()


class Plan(NamedTuple):
    """What the law would do, and what it went by. Vectors are in the world unless they say otherwise."""

    effort: Effort
    gains: GeometricGains
    descriptors: Descriptors
    axes: Frame
    seen: Observation
    path: Motion
    approach_velocity: Vector  # m/s, that would close the position error
    velocity_error: Vector
    turn: Vector  # rad/s, body, that would close the attitude error
    rate_error: Vector  # rad/s, body, from the path's
    path_turning: Vector  # rad/s², body
    thrust_error: Number  # m/s²
    memory: GeometricMemory


@dataclass(frozen=True)
class Geometric:
    knowledge: Knowledge
    output: str  # a key of `LEVELS`
    schedule: Callable[[Maths, Number], tuple[GeometricGains, Descriptors]]  # from the period

    @classmethod
    def for_airframe(cls, airframe: AnyAirframe, tables: np.ndarray, output: str) -> Geometric:
        check_reach(airframe)
        knowledge = Knowledge.of(airframe)
        return cls(knowledge, output, partial(_look_up, tables[list(LEVELS).index(output)].tolist(), knowledge))

    def rest(self) -> GeometricMemory:
        level = (0.0,) * len(self.knowledge.allocator.level_rpm)
        return GeometricMemory(ObserverMemory(level, level))

    def step(
        self, xp: Maths, memory: GeometricMemory, state: State, reference: Reference, dt: Number
    ) -> tuple[Command, GeometricMemory]:
        plan = self.plan(xp, memory, state, reference, dt)
        return self.carry_out(xp, plan, plan.effort, state)

    def plan(self, xp: Maths, memory: GeometricMemory, state: State, reference: Reference, dt: Number) -> Plan:
        gains, descriptors = self.schedule(xp, dt)
        axes, allocator = frame(state.quaternion), self.knowledge.allocator
        path, filtered = feedforward.complete(xp, memory.feedforward, reference, dt)
        seen, observer = observe(xp, self.knowledge, gains, memory.observer, state, path, dt)
        lift = 1.0 + seen.disturbances.extra_lift

        # From the position to the force per unit mass that the rotors should give, and its change, in the body.
        closing = multiply(subtract(reference.position, seen.position), (gains.approach, gains.approach, gains.climb))
        closing = scale(closing, _softening(xp, length(xp, closing), gains.braking, gains.cruise))
        velocity_error = limit_length(xp, subtract(path.velocity, seen.velocity), MAX_VELOCITY_ERROR)
        force, jerk = _wanted_force(xp, gains, seen, path, add(closing, velocity_error))
        force = to_body(axes, _within_reach(xp, force, allocator.lift * GRAVITY * lift))
        jerk, size = to_body(axes, jerk), length(xp, force)
        thrust_error = force[2] - seen.effort.thrust
        thrust = (force[2] + gains.thrust_lead * jerk[2] + gains.thrust * thrust_error) / lift

        # From there to the body rates that point the thrust, and to the angular acceleration that reaches them.
        path_rates, path_turning = _path_rotation(xp, gains, size, jerk, to_body(axes, path.snap), state.body_rates)
        tilt = _tilt_error(xp, scale(force, 1.0 / size))
        roll, pitch, _ = scale(tilt, gains.tilt * _softening(xp, gains.tilt * length(xp, tilt), gains.tilt_braking))
        yaw, yaw_rate = _yaw(xp, gains, axes, reference, path_rates[1])
        turn, rate_error = (roll, pitch, yaw), subtract((*path_rates, yaw_rate), state.body_rates)
        turning = _wanted_turning(xp, gains, seen, add(turn, rate_error), path_turning, allocator.authority)
        return Plan(
            Effort(thrust, turning), gains, descriptors, axes, seen, path, closing, velocity_error, turn, rate_error,
            path_turning, thrust_error, GeometricMemory(observer, filtered),
        )  # fmt: skip

    def carry_out(self, xp: Maths, plan: Plan, effort: Effort, state: State) -> tuple[Command, GeometricMemory]:
        allocator, gains = self.knowledge.allocator, plan.gains
        speeds = allocator.allocate(xp, effort)
        observer = plan.memory.observer._replace(commands=tuple(speed - 1.0 for speed in speeds))
        memory = plan.memory._replace(observer=observer)
        if self.output == "rpm":
            return RotorSpeeds(allocator.rpm(speeds)), memory
        # The rates for which a proportional loop would ask for this effort. The observers take up the difference.
        # A loop that is taken for slower than our own gets the measured rates fed back, late, which sets a stiff one
        # ringing. Tilt needs some of that damping under a soft loop, and yaw needs none.
        tilt_loop = xp.maximum(gains.rate_loop, gains.tilt_rate / MAX_RATE_FEEDBACK)
        slowness = (1.0 / tilt_loop, 1.0 / tilt_loop, 1.0 / xp.maximum(gains.yaw_rate_loop, gains.yaw_rate))
        rates = limit_length(xp, add(state.body_rates, multiply(effort.turning, slowness)), MAX_RATE)
        return ThrustAndRates(xp.clip(effort.thrust, LEAST_LIFT / 2, allocator.lift * GRAVITY), rates), memory


def _look_up(table: list, knowledge: Knowledge, xp: Maths, dt: Number) -> tuple[GeometricGains, Descriptors]:
    descriptors = knowledge.describe(xp, dt)
    return scheduled(xp, table, descriptors), descriptors


def _softening(xp: Maths, speed: Number, braking: Number, cruise: Number = None) -> Number:
    """The factor that makes a speed in proportion to an error grow as its root, which one can stop from."""
    growth = 1.0 + speed * (1.0 / braking)
    return 1.0 / xp.sqrt(growth if cruise is None else growth + (speed * (1.0 / cruise)) ** 2)


def _wanted_force(xp: Maths, gains: GeometricGains, seen: Observation, path: Motion, missing: Vector) -> tuple:
    """The force per unit mass, a little ahead, and its change, in the world. `missing` is a velocity."""
    x, y, z = missing
    x, y, _ = limit_length(xp, (x * gains.velocity, y * gains.velocity, 0.0), gains.push)
    force = add((x, y, z * gains.vertical_velocity), add(path.acceleration, scale(seen.velocity, seen.drag)))
    force = subtract(force, (*seen.disturbances.force, -GRAVITY))
    jerk = add(path.jerk, scale(path.acceleration, seen.drag))
    return add(force, scale(jerk, gains.jerk_lead)), jerk


def _wanted_turning(
    xp: Maths, gains: GeometricGains, seen: Observation, missing: Vector, path_turning: Vector, authority: Vector
) -> Vector:
    """The angular acceleration to ask of the rotors. `missing` is the body rates still to be gained."""
    lacking = subtract(path_turning, seen.effort.turning)  # asking for more of this makes up for the motors' lag
    roll, pitch, _ = add(add(scale(missing, gains.tilt_rate), scale(lacking, gains.tilt_torque)), path_turning)
    shares = limit_length(xp, (roll / authority[0], pitch / authority[1], 0.0), gains.tilt_limit)
    roll, pitch, _ = multiply(shares, authority)
    most = gains.yaw_limit * authority[2]
    yaw = xp.clip(missing[2] * gains.yaw_rate + lacking[2] * gains.yaw_torque, -most, most)
    return subtract((roll, pitch, yaw), seen.disturbances.torque)


def _within_reach(xp: Maths, force: Vector, most: Number) -> Vector:
    """Height comes first, and the lean gets what thrust is left."""
    x, y, z = force
    z = xp.clip(z, LEAST_LIFT, xp.maximum(most, GRAVITY))
    spare = xp.sqrt(xp.maximum(most * most - z * z, (0.4 * GRAVITY) ** 2))
    x, y, _ = limit_length(xp, (x, y, 0.0), xp.minimum(math.tan(MAX_LEAN) * z, spare))
    return x, y, z


def _tilt_error(xp: Maths, up: Vector) -> Vector:
    """The turn from body z to the unit vector `up`, as twice the sine of half its angle. It knows nothing of yaw."""
    x, y, z = up
    return scale((-y, xp.where(z < UPSIDE_DOWN, NUDGE, x), 0.0), 1.0 / xp.sqrt(0.501 + 0.5 * z))


def _path_rotation(
    xp: Maths, gains: GeometricGains, thrust: Number, jerk: Vector, snap: Vector, rates: Vector
) -> tuple[tuple[Number, Number], Vector]:
    """The roll and pitch rates of the path, a little ahead, and their change. `jerk` and `snap` are in the body."""
    per_thrust = 1.0 / xp.maximum(thrust, GRAVITY / 2)
    p, q, _ = limit_length(xp, (-jerk[1] * per_thrust, jerk[0] * per_thrust, 0.0), MAX_PATH_RATE)
    stretch = 2.0 * jerk[2]
    roll = (-snap[1] - stretch * p) * per_thrust + q * rates[2]
    pitch = (snap[0] - stretch * q) * per_thrust - p * rates[2]
    return (p + gains.snap_lead * roll, q + gains.snap_lead * pitch), (gains.snap * roll, gains.snap * pitch, 0.0)


def _yaw(xp: Maths, gains: GeometricGains, axes: Frame, reference: Reference, pitch_rate: Number) -> tuple:
    """The body z rates that close the heading's error, and that follow the path's. Both fade out upside down."""
    forward, left, up = axes
    upright = xp.clip(2.5 * up[2], 0.0, 1.0)
    error = wrap_angle(xp, reference.yaw - heading(xp, axes))
    turn = gains.yaw * error * _softening(xp, gains.yaw * abs(error), gains.yaw_braking)
    following = (reference.yaw_rate * (1.0 - forward[2] ** 2) - pitch_rate * left[2]) / xp.maximum(up[2], 0.5)
    return upright * turn, upright * following
