"""What the geometric law knows of its drone: at first the airframe's file, and then what it has learnt in flight."""

from typing import NamedTuple

from quadmimic.maths import Maths, Number, Rotors, Vector
from quadmimic.physics.airframe import AnyAirframe, Prior
from quadmimic.physics.allocation import Allocator

NO_LAG = 1e-4  # s, a lag that is as good as none


class Knowledge(NamedTuple):
    allocator: Allocator
    rising_lag: Number  # s, the motors' time constant as they speed up
    falling_lag: Number  # s, as they slow down
    drag: Number  # 1/s, deceleration per unit of speed
    gyroscopic: Vector  # rad/s² about each axis, per product of the other two rates
    prior: Prior
    standing_height: Number  # m, of the centre of mass on level ground
    # No file states the rest.
    delay: Number = 0.0  # s from a state to the command that answers it
    doubt: Number = 0.0  # in the response to a command; it is about 1 at the start of a flight
    gyro_noise: Number = 0.0  # rad/s
    loop_gains: tuple[Number, Number] = (0.0, 0.0)  # logarithms: an autopilot's in tilt and yaw, over those expected
    health: Rotors = ()  # the share of its thrust that each rotor still gives; empty where that is not watched
    inexperience: Number = 0.0  # 1 for a drone of unknown thrust that has yet to climb, falling to 0 as it does
    speed_scale: Number = 1.0  # the speed of a level hover, over the stated one

    @classmethod
    def of(cls, airframe: AnyAirframe) -> Knowledge:
        drag, (x, y, z) = (airframe.linear_drag[0] + airframe.linear_drag[1]) / 2, airframe.inertia
        gyroscopic = ((y - z) / x, (z - x) / y, (x - y) / z)
        return cls(
            Allocator.of(airframe),
            airframe.motor_lag,
            airframe.slowing_lag,
            drag,
            gyroscopic,
            airframe.prior,
            airframe.body_height / 2,
        )

    @property
    def mean_lag(self) -> Number:
        return (self.rising_lag + self.falling_lag) / 2


def lagged_speeds(
    xp: Maths, speeds: Rotors, commands: Rotors, rising_lag: Number, falling_lag: Number, dt: Number
) -> tuple[Rotors, Rotors]:
    """Each rotor's speed after `dt` of a first-order lag, and its mean over that time, both over the hover's.

    `speeds` and `commands` are over the hover's speed too, but less 1, as a law's memory holds them.
    """

    def remaining(lag: Number) -> tuple[Number, Number]:
        lags = dt / xp.maximum(lag, NO_LAG)
        return xp.exp(-lags), (1.0 - xp.exp(-lags)) / lags

    rising, falling = remaining(rising_lag), remaining(falling_lag)
    now: list[Number] = []
    mean: list[Number] = []
    for speed, command in zip(speeds, commands, strict=True):
        gap = speed - command
        for result, up, down in zip((now, mean), rising, falling, strict=True):
            result.append(1.0 + command + gap * xp.where(gap > 0.0, down, up))
    return tuple(now), tuple(mean)
