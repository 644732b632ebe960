"""Tracking errors, limited so that a far target looks like a near one. DSLPID and the networks share them."""

from dataclasses import dataclass

from quadmimic.base.recipes import Settings, option
from quadmimic.maths import Maths, Number, Vector, dot, limit_length, scale, wrap_angle

VERTICAL_INTEGRAL_LIMIT = 0.15  # m·s, DSLPID's


@dataclass(frozen=True)
class ErrorLimits(Settings):
    position: float = option(0.8, "m; a longer position error is shortened to this", 0.01, 100)
    velocity: float = option(4.0, "m/s; likewise the velocity error", 0.01, 100)
    yaw: float = option(0.8, "rad; likewise the yaw error", 0.01, 3.2)
    integral: float = option(1.0, "m·s; likewise the integral of the position error", 0.01, 100)


Limits = ErrorLimits  # the name under which users' teachers import it


def track_position(
    xp: Maths, limits: ErrorLimits, error: Vector, integral: Vector, dt: Number
) -> tuple[Vector, Vector]:
    """The limited error and its updated integral, which is frozen on the way to a far target."""
    limit, square = limits.position, dot(error, error)
    gain = xp.where(square < limit * limit, dt, 0.0)
    vertical = xp.clip(integral[2] + error[2] * gain, -VERTICAL_INTEGRAL_LIMIT, VERTICAL_INTEGRAL_LIMIT)
    integral = (integral[0] + error[0] * gain, integral[1] + error[1] * gain, vertical)
    shortened = scale(error, limit / xp.sqrt(xp.maximum(square, limit * limit)))
    return shortened, limit_length(xp, integral, limits.integral)


def track_yaw(xp: Maths, limits: ErrorLimits, error: Number) -> Number:
    return xp.clip(wrap_angle(xp, error), -limits.yaw, limits.yaw)
