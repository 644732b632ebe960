"""A simulated autopilot: the PID on body rates, and the mixer, that run at the physics rate."""

from typing import NamedTuple

import numpy as np

from quadmimic.maths import ZERO, Maths, Number, Rotors, Vector, add, clamp, multiply, scale, subtract
from quadmimic.physics.airframe import UNSTATED_LAG, AnyAirframe
from quadmimic.physics.allocation import Allocator, Effort
from quadmimic.physics.state import ThrustAndRates

GAIN_RANGE = (7.0, 30.0)  # 1/s
INTEGRAL_SHARE, TURNING_SHARE = 0.3, (0.8, 0.8, 0.4)  # of the authority, at most


class RateLoopMemory(NamedTuple):
    rates: Vector  # rad/s, at the last physics step
    rpm: Rotors  # its last commands
    integral: Vector = ZERO  # rad/s²


class RateLoop(NamedTuple):
    """Angular acceleration = gain × (error + integral_rate × ∫error − derivative_time × d(rates)/dt)."""

    allocator: Allocator  # of the airframe as stated
    gain: Vector  # 1/s
    integral_rate: Number = 1.3  # 1/s; this and the next are the ratios of PX4's default gains
    derivative_time: Number = 0.02  # s
    boldness: Number = 1.0  # on the most that it takes for turning; a simulator's loop may have no limit

    @classmethod
    def for_airframe(cls, airframe: AnyAirframe) -> RateLoop:
        """As fast as the motors allow, and half as fast in yaw."""
        lag = np.maximum(airframe.motor_lag, (airframe.motor_lag + airframe.falling_lag) / 2)
        gain = np.clip(1 / (lag + UNSTATED_LAG), *GAIN_RANGE)
        return cls(Allocator.of(airframe), (gain, gain, gain / 2))

    def step(
        self, xp: Maths, memory: RateLoopMemory, command: ThrustAndRates, rates: Vector, dt: Number
    ) -> RateLoopMemory:
        allocator = self.allocator
        wanted = multiply(self.gain, subtract(command.body_rates, rates))
        integral = add(memory.integral, scale(wanted, self.integral_rate * dt))
        integral = clamp(xp, integral, scale(allocator.authority, INTEGRAL_SHARE))
        damping = multiply(self.gain, scale(subtract(rates, memory.rates), self.derivative_time / dt))
        # As autopilots do, it takes no more for turning than the thrust to spare can give.
        limits = scale(
            multiply(allocator.authority, TURNING_SHARE), self.boldness * xp.minimum(1.0, allocator.lift / 2)
        )
        turning = clamp(xp, subtract(add(wanted, integral), damping), limits)
        return RateLoopMemory(rates, allocator.rpm(allocator.allocate(xp, Effort(command.thrust, turning))), integral)
