"""How hard a user allows a drone to fly."""

import math
from dataclasses import dataclass
from numbers import Real

from quadmimic.base.errors import QuadmimicError

UNITS = {"speed": "m/s", "tilt": "rad", "body_rate": "rad/s"}
RIGHT_ANGLE = math.pi / 2  # rad; a drone tilted this far has no thrust to hold it up
FASTEST_BODY_RATE = math.radians(2000)  # rad/s, the range of an autopilot's gyroscope


@dataclass(frozen=True)
class Limits:
    """The greatest speed, tilt and body rate to fly at. One that is None sets no limit."""

    speed: float | None = None  # m/s
    tilt: float | None = None  # rad from upright
    body_rate: float | None = None  # rad/s

    def __post_init__(self) -> None:
        for name, unit in UNITS.items():
            if (value := getattr(self, name)) is None:
                continue
            if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
                raise QuadmimicError(
                    f"The {name} limit must be a number of {unit} above 0, or None for no limit, not {value!r}."
                )
            object.__setattr__(self, name, float(value))
        if self.tilt is not None and self.tilt >= RIGHT_ANGLE:
            raise _in_degrees("tilt", self.tilt, "is a right angle or more")
        if self.body_rate is not None and self.body_rate > FASTEST_BODY_RATE:
            raise _in_degrees("body_rate", self.body_rate, "is more than a gyroscope measures")


def _in_degrees(name: str, value: float, reason: str) -> QuadmimicError:
    return QuadmimicError(
        f"A {name} limit of {value:g} {UNITS[name]} {reason}. If it is in degrees, give math.radians({value:g})."
    )
