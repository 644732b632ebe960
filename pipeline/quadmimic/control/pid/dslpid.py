"""DSLPID, the cascaded PID of gym-pybullet-drones, as a pure function for any airframe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from quadmimic.control.tracking import VERTICAL_INTEGRAL_LIMIT, ErrorLimits, track_position, track_yaw
from quadmimic.maths import (
    ZERO,
    Maths,
    Number,
    Vector,
    add,
    clamp,
    cross,
    dot,
    length,
    limit_length,
    multiply,
    scale,
    subtract,
    weighted_sum,
    wrap_angle,
)
from quadmimic.physics.airframe import GRAVITY, Airframe, load_airframe
from quadmimic.physics.pwm import CRAZYFLIE_PWM, FULL_PWM
from quadmimic.physics.rotations import Frame, euler_angles, frame
from quadmimic.physics.state import Reference, RotorSpeeds, State

PWM_RANGE = (20_000, FULL_PWM)
MAX_TORQUE_PWM = 3200.0
POSITION_INTEGRAL_LIMITS = (2.0, 2.0, VERTICAL_INTEGRAL_LIMIT)  # m·s
ATTITUDE_INTEGRAL_LIMITS = (1.0, 1.0, 1500.0)  # rad·s
LEAST_LIFT = 0.3  # of the weight; its rotors cannot go below 0.43 in any case
MAX_DIFFERENTIAL = 0.2  # of hover speed: what one axis may take from another airframe's rotors


class Gains(NamedTuple):
    """For the Crazyflie: newtons per metre for position, and PWM per radian for attitude."""

    position_p: Vector = (0.4, 0.4, 1.25)
    position_i: Vector = (0.05, 0.05, 0.05)
    position_d: Vector = (0.2, 0.2, 0.5)
    attitude_p: Vector = (70_000.0, 70_000.0, 60_000.0)
    attitude_i: Vector = (0.0, 0.0, 500.0)
    attitude_d: Vector = (20_000.0, 20_000.0, 12_000.0)


class PidMemory(NamedTuple):
    position_integral: Vector = ZERO  # m·s, world
    attitude_integral: Vector = ZERO  # rad·s
    angles: Vector = ZERO  # roll, pitch and yaw at the last call
    started: Number = 0.0


@dataclass(frozen=True)
class Pid:
    """DSLPID for one airframe. Gains and limits are in newtons and rpm; `for_airframe` works them out."""

    airframe: Airframe
    gains: Gains
    limits: ErrorLimits | None  # None is stock DSLPID
    max_torque: Vector  # rpm
    rpm_range: tuple[float, float]
    weight: float  # N
    thrust_coefficient: float  # N/rpm²

    @classmethod
    def for_airframe(cls, airframe: Airframe, gains: Gains, limits: ErrorLimits | None = None) -> Pid:
        factors, max_torque = _scaling(airframe)
        scaled = Gains(*(multiply(gain, factor) for gain, factor in zip(gains, factors, strict=True)))
        speed = airframe.hover_rpm / _crazyflies()[0].hover_rpm
        low, high = (speed * CRAZYFLIE_PWM.rpm(pwm) for pwm in PWM_RANGE)
        speeds = (low, min(high, airframe.max_rpm))
        return cls(airframe, scaled, limits, max_torque, speeds, airframe.mass * GRAVITY, airframe.thrust_coefficient)

    def rest(self) -> PidMemory:
        return PidMemory()

    def step(
        self, xp: Maths, memory: PidMemory, state: State, target: Reference, dt: Number
    ) -> tuple[RotorSpeeds, PidMemory]:
        airframe, gains = self.airframe, self.gains
        axes = frame(state.quaternion)
        angles = euler_angles(xp, axes)

        error, velocity_error = (subtract(target.position, state.position), subtract(target.velocity, state.velocity))
        if self.limits:
            error, integral = track_position(xp, self.limits, error, memory.position_integral, dt)
            velocity_error = limit_length(xp, velocity_error, self.limits.velocity)
            yaw = angles[2] + track_yaw(xp, self.limits, target.yaw - angles[2])
        else:
            integral = clamp(xp, add(memory.position_integral, scale(error, dt)), POSITION_INTEGRAL_LIMITS)
            yaw = target.yaw
        x, y, z = _pid(gains[:3], error, integral, velocity_error)
        force = (x, y, z + self.weight)
        thrust = xp.maximum(dot(force, axes[2]), 1e-30)
        collective = xp.sqrt(thrust / (len(airframe.rotors) * self.thrust_coefficient))

        if self.limits:  # without this, it would turn over to descend fast
            force = (x, y, xp.maximum(force[2], LEAST_LIFT * self.weight))
        turn = _attitude_error(xp, axes, force, yaw)
        turn_integral = clamp(xp, add(memory.attitude_integral, scale(turn, dt)), ATTITUDE_INTEGRAL_LIMITS)
        roll, pitch, yaw_change = subtract(angles, memory.angles)
        rates = scale((wrap_angle(xp, roll), pitch, wrap_angle(xp, yaw_change)), memory.started / dt)
        torque = clamp(xp, _pid(gains[3:], turn, turn_integral, subtract(target.rates, rates)), self.max_torque)

        mixed = (weighted_sum(row, (collective, *torque)) for row in airframe.mixer.tolist())
        command = RotorSpeeds(tuple(xp.clip(rpm, *self.rpm_range) for rpm in mixed))
        return command, PidMemory(integral, turn_integral, angles, 1.0)


def _pid(gains: Sequence[Vector], error: Vector, integral: Vector, rate: Vector) -> Vector:
    return add(add(multiply(gains[0], error), multiply(gains[1], integral)), multiply(gains[2], rate))


def _attitude_error(xp: Maths, axes: Frame, force: Vector, yaw: float) -> Vector:
    """Twice the sine of the turn, about each body axis, that would point the thrust along `force`."""
    up = scale(force, 1.0 / length(xp, force))
    cosine, sine = xp.cos(yaw), xp.sin(yaw)
    left = (-up[2] * sine, up[2] * cosine, up[0] * sine - up[1] * cosine)
    left = scale(left, 1.0 / length(xp, left))
    forward = cross(left, up)
    x, y, z = axes
    return dot(left, z) - dot(up, y), dot(up, x) - dot(forward, z), dot(forward, y) - dot(left, x)


@cache
def _crazyflies() -> tuple[Airframe, Airframe]:
    return load_airframe("cf2x"), load_airframe("cf2p")


def _scaling(airframe: Airframe) -> tuple[Gains, Vector]:
    """Factors on the Crazyflie's gains that give `airframe` the same accelerations, and its torque limit.

    Where the rotors are too weak or too slow for that, the loop is slowed as a whole: P by the square of
    the slowdown and D by the slowdown, which keeps its damping.
    """
    cf2x, cf2p = _crazyflies()
    reference = cf2p if airframe.rotors == cf2p.rotors else cf2x  # upstream gives both the same gains
    unit = CRAZYFLIE_PWM.per_count * reference.agility / airframe.agility  # rpm for what one PWM count does there
    max_torque = np.minimum(MAX_TORQUE_PWM * unit, MAX_DIFFERENTIAL * airframe.hover_rpm)
    slowdown = np.sqrt(max_torque / (MAX_TORQUE_PWM * unit))

    rate_loop = np.array(Gains().attitude_d) * CRAZYFLIE_PWM.per_count * reference.agility * slowdown  # 1/s
    softening = np.minimum(1.0, 0.8 / (rate_loop * airframe.motor_lag + 1e-12))
    slowdown_by_lag = min(1.0, math.sqrt(softening.min()) * 2)
    tilt = min(slowdown[:2].min(), slowdown_by_lag)
    pace = np.array([tilt, tilt, slowdown_by_lag])

    mass, torque = airframe.mass / reference.mass, unit * softening
    factors = (
        mass * pace**2, mass * pace**3, mass * pace,
        torque * slowdown**2, torque * slowdown**3, torque * slowdown,
    )  # fmt: skip
    return Gains(*(tuple(factor.tolist()) for factor in factors)), tuple(max_torque.tolist())
