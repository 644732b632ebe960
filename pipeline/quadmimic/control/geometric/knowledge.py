"""What the geometric law knows of its drone. Every stage that needs it is given it at each step."""

from typing import NamedTuple

from quadmimic.maths import Number
from quadmimic.physics.airframe import AnyAirframe
from quadmimic.physics.allocation import Allocator


class Knowledge(NamedTuple):
    allocator: Allocator
    rising_lag: Number  # s, the motors' time constant as they speed up
    falling_lag: Number  # s, as they slow down
    drag: Number  # 1/s, deceleration per unit of speed

    @classmethod
    def of(cls, airframe: AnyAirframe) -> Knowledge:
        drag = (airframe.linear_drag[0] + airframe.linear_drag[1]) / 2
        return cls(Allocator.of(airframe), airframe.motor_lag, airframe.slowing_lag, drag)
