"""The geometric law's gains, as smooth functions of the airframe and the control period.

Each gain is its value for a Crazyflie-like drone times exp(slopes · descriptors). Fine-tuning learns both.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.recipes import locate, read_toml, to_toml
from quadmimic.maths import Maths, Number, weighted_sum
from quadmimic.physics.airframe import UNSTATED_LAG, AnyAirframe
from quadmimic.physics.allocation import Allocator
from quadmimic.physics.state import LEVELS

SHIPPED_SCHEDULES = Path(__file__).parent / "schedules"
SHORTEST_PERIOD, LONGEST_PERIOD = 0.008, 0.04  # s


class GeometricGains(NamedTuple):
    approach: Number  # 1/s: wanted speed per metre of level error
    climb: Number  # 1/s, likewise for height
    braking: Number  # m/s, above which wanted speed grows as the root of the error
    cruise: Number  # m/s, the most that it grows to
    velocity: Number  # 1/s, level
    vertical_velocity: Number  # 1/s
    push: Number  # m/s², the most level acceleration that feedback asks for
    jerk_lead: Number  # s, by which the path's acceleration is asked for early
    snap_lead: Number  # s, likewise its jerk
    snap: Number  # share of the path's angular acceleration that is fed forward
    thrust_lead: Number  # s
    thrust: Number  # on the thrust that the rotors have yet to reach
    tilt: Number  # 1/s: wanted rate per radian
    tilt_braking: Number  # rad/s, as `braking`
    tilt_rate: Number  # 1/s
    tilt_torque: Number  # on the angular acceleration that the rotors are giving
    tilt_limit: Number  # share of the authority that feedback may take
    yaw: Number  # these five are as those for tilt
    yaw_braking: Number
    yaw_rate: Number
    yaw_torque: Number
    yaw_limit: Number
    stated_lag: Number  # the modelled lag is this times the airframe's,
    extra_lag: Number  # plus this many s
    position_observer: Number  # 1/s
    velocity_correction: Number  # share of the position's disagreement with the velocity that is believed
    lift_observer: Number  # 1/s, as are the next four
    force_observer: Number
    drag_observer: Number
    tilt_observer: Number
    yaw_observer: Number
    drag: Number  # 1/s, expected at any speed
    square_drag: Number  # 1/m
    rate_loop: Number  # 1/s, the autopilot's expected gain; only for thrust and body rates
    yaw_rate_loop: Number


class Descriptors(NamedTuple):
    """Logarithms, of the order of 1."""

    slowness: Number  # of the motors and the period together
    period: Number
    tilt_weakness: Number
    yaw_weakness: Number
    lift_weakness: Number
    lopsidedness: Number  # falling lag over rising


class Knowledge(NamedTuple):
    """What a controller is told of its drone."""

    allocator: Allocator
    rising_lag: Number  # s
    falling_lag: Number
    drag: Number  # 1/s

    @classmethod
    def of(cls, airframe: AnyAirframe) -> Knowledge:
        drag = (airframe.linear_drag[0] + airframe.linear_drag[1]) / 2
        return cls(Allocator.of(airframe), airframe.motor_lag, airframe.slowing_lag, drag)

    def describe(self, xp: Maths, dt: Number) -> Descriptors:
        period = xp.clip(dt, SHORTEST_PERIOD, LONGEST_PERIOD)  # a stall is no reason to leave the tuned range
        roll, pitch, yaw = self.allocator.authority
        return Descriptors(
            xp.log(((self.rising_lag + self.falling_lag) / 2 + UNSTATED_LAG + period) / 0.05),
            xp.log(period / 0.02),
            xp.log(1.0 + 100.0 / xp.minimum(roll, pitch)),
            xp.log(1.0 + 20.0 / yaw) / 2,
            xp.log(1.0 + 1.0 / xp.maximum(self.allocator.lift - 1.0, 0.25)),
            xp.log((self.falling_lag + UNSTATED_LAG) / (self.rising_lag + UNSTATED_LAG)),
        )


SCHEDULE_SHAPE = (len(LEVELS), len(GeometricGains._fields), 1 + len(Descriptors._fields))


def scheduled(xp: Maths, table: Sequence[Sequence[Number]], descriptors: Descriptors) -> GeometricGains:
    """`table` has a row a gain: its logarithm, then its slopes."""
    return GeometricGains(*(xp.exp(row[0] + weighted_sum(row[1:], descriptors)) for row in table))


def load_schedule(source: str | Path) -> np.ndarray:
    """A table for each level of command, from a shipped name or a TOML file."""
    path = locate(source, "gains file", SHIPPED_SCHEDULES, ".toml")
    stored = read_toml(path)
    try:
        for name in {name for level in LEVELS for name in stored[level]} - set(GeometricGains._fields):
            raise unknown("gain", name, GeometricGains._fields)
        tables = np.array([[stored[level][name] for name in GeometricGains._fields] for level in LEVELS], float)
        if tables.shape != SCHEDULE_SHAPE or not (np.isfinite(tables).all() and (tables[..., 0] > 0).all()):
            raise ValueError(f"each gain must be a positive value and {SCHEDULE_SHAPE[-1] - 1} slopes")
    except KeyError as error:
        raise QuadmimicError(f"{path} is not a whole file of geometric gains: it lacks {error}.") from None
    except (TypeError, ValueError) as error:
        raise QuadmimicError(f"{path} is not a file of geometric gains: {error}") from None
    tables[..., 0] = np.log(tables[..., 0])
    return tables


def schedule_toml(tables: np.ndarray) -> str:
    def row(values: np.ndarray) -> list[Any]:
        return [float(f"{np.exp(values[0]):.4g}"), *(round(float(slope), 3) for slope in values[1:])]

    levels = {
        level: dict(zip(GeometricGains._fields, map(row, table), strict=True))
        for level, table in zip(LEVELS, tables, strict=True)
    }
    return f"# Each gain's value, then its slopes on: {', '.join(Descriptors._fields)}.\n{to_toml(levels)}"
