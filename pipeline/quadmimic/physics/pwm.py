"""The straight line from a motor's PWM to its rotor's speed."""

from typing import NamedTuple

from quadmimic.maths import Number

FULL_PWM = 65_535


class PwmLine(NamedTuple):
    at_zero: float  # rpm
    per_count: float  # rpm

    def rpm(self, pwm: Number) -> Number:
        return self.at_zero + self.per_count * pwm

    def pwm(self, rpm: Number) -> Number:
        return (rpm - self.at_zero) / self.per_count

    def scaled(self, factor: float) -> PwmLine:
        """With every speed `factor` times as high."""
        return PwmLine(factor * self.at_zero, factor * self.per_count)


CRAZYFLIE_PWM = PwmLine(4070.3, 0.2685)  # gym-pybullet-drones'
