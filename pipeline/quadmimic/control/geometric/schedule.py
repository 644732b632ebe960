"""Gain scheduling: each gain is a smooth function of the drone and the control period.

A gain is its value for a Crazyflie-like drone times exp(slopes · descriptors). Fine-tuning learns value and slopes.
"""

import math
from dataclasses import field
from typing import Any, NamedTuple

from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.maths import Maths, Number
from quadmimic.physics.airframe import UNSTATED_LAG

SHORTEST_PERIOD, LONGEST_PERIOD = 0.008, 0.04  # s; the gains are tuned between these
TYPICAL_RESPONSE, TYPICAL_PERIOD = 0.05, 0.02  # s
WEAK_TILT, WEAK_YAW = 100.0, 20.0  # rad/s² of authority, below which an axis counts as weak
LEAST_SPARE_LIFT = 0.25  # of the weight
LONG_DELAY, NOISY_GYRO = 0.04, 0.1  # s and rad/s
# Of the logarithm of an autopilot's gain. A loop that saturates the rotors seems ever stiffer as the law's gains rise.
LOOP_RANGE = (-2.5, 0.5)


class Descriptors(NamedTuple):
    """What the gains are scheduled on. Each is a logarithm, of the order of 1."""

    slowness: Number = 0.0  # of the motors and the period together
    period: Number = 0.0
    tilt_weakness: Number = 0.0
    yaw_weakness: Number = 0.0
    lift_weakness: Number = 0.0
    lag_asymmetry: Number = 0.0  # the falling lag over the rising one
    delay: Number = 0.0
    doubt: Number = 0.0  # in the response to a command
    gyro_noise: Number = 0.0
    tilt_loop: Number = 0.0  # an autopilot's gain, over the one expected
    yaw_loop: Number = 0.0


def describe(xp: Maths, knowledge: Knowledge, dt: Number) -> Descriptors:
    period = xp.clip(dt, SHORTEST_PERIOD, LONGEST_PERIOD)  # one late call must not take the gains out of their range
    rising, falling, (roll, pitch, yaw) = knowledge.rising_lag, knowledge.falling_lag, knowledge.allocator.authority
    return Descriptors(
        slowness=xp.log(((rising + falling) / 2 + UNSTATED_LAG + period) / TYPICAL_RESPONSE),
        period=xp.log(period / TYPICAL_PERIOD),
        tilt_weakness=xp.log(1.0 + WEAK_TILT / xp.minimum(roll, pitch)),
        yaw_weakness=xp.log(1.0 + WEAK_YAW / yaw) / 2,
        lift_weakness=xp.log(1.0 + 1.0 / xp.maximum(knowledge.allocator.lift - 1.0, LEAST_SPARE_LIFT)),
        lag_asymmetry=xp.log((falling + UNSTATED_LAG) / (rising + UNSTATED_LAG)),
        delay=xp.log(1.0 + knowledge.delay * (1 / LONG_DELAY)),
        doubt=xp.log(1.0 + knowledge.doubt),
        gyro_noise=xp.log(1.0 + knowledge.gyro_noise * (1 / NOISY_GYRO)),
        tilt_loop=xp.clip(knowledge.loop_gains[0], *LOOP_RANGE) / 2,
        yaw_loop=xp.clip(knowledge.loop_gains[1], *LOOP_RANGE) / 2,
    )


def gain(value: float, *, rates: Any = None, **slopes: float) -> Any:
    """Declare a field of a stage's gains, with the default that a file without it gets.

    `value` is positive, and `slopes` are named as `Descriptors` are. `rates` is another `gain(...)`, where the default
    differs for commands of thrust and body rates.
    """
    row = (math.log(value), *Descriptors(**slopes))
    return field(metadata={"rpm": row, "rates": rates.metadata["rates"] if rates else row})
