"""A simulated autopilot beneath thrust and body rates: its command shaping, rate PID and mixer, at the physics rate.

What is particular to ArduCopter follows AC_AttitudeControl in 4.5 to 4.8, and what is particular to PX4 follows
mc_rate_control and control_allocator in 1.17.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from quadmimic.maths import ZERO, Maths, Number, Rotors, Vector, add, clamp, is_zero, multiply, scale, subtract
from quadmimic.physics.airframe import GRAVITY, UNSTATED_LAG, AnyAirframe
from quadmimic.physics.allocation import IDLE, Accelerations, Allocator
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import State, ThrustAndRates

GAIN_RANGE = (7.0, 30.0)  # 1/s
INTEGRAL_SHARE, TORQUE_SHARE = 0.3, (0.8, 0.8, 0.4)  # of the authority, at most
MAX_ATTITUDE_ERROR = math.radians(45)  # ArduCopter drags its yaw target along beyond this
LEAST_BOOST_COSINE = 0.1  # ArduCopter's angle boost is at most tenfold


class RateLoopMemory(NamedTuple):
    rates: Vector  # rad/s, at the last physics step
    rpm: Rotors  # its last commands
    integral: Vector = ZERO  # rad/s²
    target: Vector = ZERO  # rad/s: the commanded rates, after the slew limit
    attitude_error: Vector = ZERO  # rad: the integral of the target less that of the rates
    yaw_acceleration: Number = 0.0  # rad/s², after its filter


class RateLoop(NamedTuple):
    """Angular acceleration = gain × (error + integral_rate × ∫error − derivative_time × d(rates)/dt).

    Every number may differ from drone to drone. A part that is None, or the constant 0, is left out at no cost.
    """

    allocator: Allocator  # of the airframe as stated
    gain: Vector  # 1/s
    integral_rate: Number = 1.3  # 1/s; this and the next are the ratios of PX4's default gains
    derivative_time: Number = 0.02  # s
    torque_limit: Number = 1.0  # a factor on the usual limit; a simulator's own loop may have next to none
    slew_limit: Vector | None = None  # rad/s² by which the commanded rates may change
    command_lag: Number = 0.0  # s, of a low-pass filter on the commanded rates
    attitude_gain: Number = 0.0  # 1/s, towards the attitude that the commanded rates add up to
    angle_boost: Number = 0.0  # 1 divides the thrust by the cosine of the tilt
    yaw_lag: Number = 0.0  # s, of a low-pass filter on the yaw torque
    airmode: Number | None = None  # × the weight: the thrust that the mixer may add to make room for torque

    @classmethod
    def for_airframe(cls, airframe: AnyAirframe) -> RateLoop:
        """As fast as the motors allow, and half as fast in yaw."""
        lag = np.maximum(airframe.motor_lag, (airframe.motor_lag + airframe.slowing_lag) / 2)
        gain = np.clip(1 / (lag + UNSTATED_LAG), *GAIN_RANGE)
        return cls(Allocator.of(airframe), (gain, gain, gain / 2))

    def as_px4(self) -> RateLoop:
        """The same gains, with PX4's defaults: no airmode, and a filter of 2 Hz on the yaw torque."""
        return self._replace(yaw_lag=0.08, airmode=0.0)

    def as_arducopter(self) -> RateLoop:
        """The same gains, with ArduCopter's defaults. Its command filters come to about 30 ms."""
        tilt, yaw = math.radians(1100), math.radians(270)
        return self._replace(
            slew_limit=(tilt, tilt, yaw), command_lag=0.03, attitude_gain=4.5, angle_boost=1.0, yaw_lag=0.064,
            airmode=0.3,
        )  # fmt: skip

    def step(
        self, xp: Maths, memory: RateLoopMemory, command: ThrustAndRates, state: State, dt: Number
    ) -> RateLoopMemory:
        allocator, rates = self.allocator, state.body_rates
        rate_error, memory = self._rate_error(xp, memory, command.body_rates, rates, dt)
        proportional = multiply(self.gain, rate_error)
        integral = add(memory.integral, scale(proportional, self.integral_rate * dt))
        integral = clamp(xp, integral, scale(allocator.authority, INTEGRAL_SHARE))
        damping = multiply(self.gain, scale(subtract(rates, memory.rates), self.derivative_time / dt))
        # As autopilots do, it asks for no more torque than the thrust to spare can give.
        spare = self.torque_limit * xp.minimum(1.0, allocator.lift / 2)
        limits = scale(multiply(allocator.authority, TORQUE_SHARE), spare)
        roll, pitch, yaw = clamp(xp, subtract(add(proportional, integral), damping), limits)
        if not is_zero(self.yaw_lag):
            yaw = memory.yaw_acceleration + (yaw - memory.yaw_acceleration) * (dt / (dt + self.yaw_lag))
            memory = memory._replace(yaw_acceleration=yaw)
        thrust = self._boosted(xp, command.thrust, state)
        wanted = Accelerations(thrust, self._within_airmode(xp, thrust, (roll, pitch, yaw)))
        return memory._replace(rates=rates, rpm=allocator.rpm(allocator.allocate(xp, wanted)), integral=integral)

    def _rate_error(
        self, xp: Maths, memory: RateLoopMemory, target: Vector, rates: Vector, dt: Number
    ) -> tuple[Vector, RateLoopMemory]:
        if self.slew_limit is not None or not is_zero(self.command_lag):
            change = scale(subtract(target, memory.target), dt / (dt + self.command_lag))
            if self.slew_limit is not None:
                change = clamp(xp, change, scale(self.slew_limit, dt))
            target = add(memory.target, change)
            memory = memory._replace(target=target)
        error = subtract(target, rates)
        if is_zero(self.attitude_gain):
            return error, memory
        # The attitude error stays small, so each axis is summed by itself.
        attitude_error = clamp(xp, add(memory.attitude_error, scale(error, dt)), (MAX_ATTITUDE_ERROR,) * 3)
        return add(error, scale(attitude_error, self.attitude_gain)), memory._replace(attitude_error=attitude_error)

    def _boosted(self, xp: Maths, thrust: Number, state: State) -> Number:
        if is_zero(self.angle_boost):
            return thrust
        return thrust * (1.0 + self.angle_boost * (angle_boost(xp, up_axis(state.quaternion)[2]) - 1.0))

    def _within_airmode(self, xp: Maths, thrust: Number, angular_acceleration: Vector) -> Vector:
        """Give up torque where a rotor would stop at this thrust: yaw first, and then roll and pitch together."""
        if self.airmode is None:
            return angular_acceleration
        roll, pitch, yaw = angular_acceleration
        room = xp.maximum(thrust / GRAVITY + self.airmode - IDLE, IDLE)
        dip = -reduce(
            xp.minimum, [per_roll * roll + per_pitch * pitch for per_roll, per_pitch, _ in self.allocator.mixing]
        )
        share, most_yaw = room / xp.maximum(dip, room), xp.maximum(room - dip, 0.0) * self.allocator.authority[2]
        return roll * share, pitch * share, xp.clip(yaw, -most_yaw, most_yaw)


def angle_boost(xp: Maths, cos_tilt: Number) -> Number:
    """ArduCopter's factor on thrust. It keeps the vertical part, and fades as the drone turns on its side."""
    return xp.clip(cos_tilt / LEAST_BOOST_COSINE, 0.0, 1.0) / xp.maximum(cos_tilt, LEAST_BOOST_COSINE)
