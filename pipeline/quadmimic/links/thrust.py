"""From an ESC's throttle to the `thrust` of SET_ATTITUDE_TARGET, which the autopilot bends before the ESC gets it."""

from typing import NamedTuple

from quadmimic.maths import FLOATS
from quadmimic.physics.airframe import GRAVITY, Airframe, throttle_for


class ThrustMapping(NamedTuple):
    """Both autopilots take thrust to be (1 − curvature) x + curvature x², for an x from 0 at `low` to 1 at `high`."""

    curvature: float = 0.0  # PX4's THR_MDL_FAC, or ArduCopter's MOT_THST_EXPO
    low: float = 0.0  # ArduCopter's MOT_SPIN_MIN
    high: float = 1.0  # ArduCopter's MOT_SPIN_MAX

    def for_throttle(self, throttle: float) -> float:
        """The `thrust` at which the ESCs get this throttle. Both run from 0 to 1."""
        x = FLOATS.clip((throttle - self.low) / (self.high - self.low), 0.0, 1.0)
        return (1 - self.curvature) * x + self.curvature * x * x

    def for_acceleration(self, airframe: Airframe, acceleration: float) -> float:
        """The `thrust` that gives so many m/s², where the airframe's `thrust_curve` is that of its ESCs."""
        return self.for_throttle(throttle_for(FLOATS, airframe, acceleration / GRAVITY / airframe.thrust_to_weight))
