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

    @property
    def thrust_curve(self) -> tuple[float, float, float]:
        """The coefficients of the squared speed, for a throttle from 0 to 1."""
        per_throttle = self.per_count * FULL_PWM
        return self.at_zero**2, 2 * self.at_zero * per_throttle, per_throttle**2


CRAZYFLIE_PWM = PwmLine(4070.3, 0.2685)  # gym-pybullet-drones'
