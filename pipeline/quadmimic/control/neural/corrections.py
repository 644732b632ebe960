"""What a network on top of the geometric law sees, and how its outputs correct that law's effort."""

from quadmimic.control.geometric.law import Plan
from quadmimic.control.geometric.schedule import Descriptors
from quadmimic.maths import Maths, Number, Vector, add, limit_length, multiply, scale
from quadmimic.physics.allocation import Effort
from quadmimic.physics.rotations import to_body

# Body-frame vectors that are all zero in a steady hover, in any wind.
_VECTORS = (
    "approach", "velocity_error", "turn", "rate_error", "turning", "force_residual", "torque_residual",
    "path_acceleration", "path_jerk", "path_turning", "velocity",
)  # fmt: skip
SIGNALS = (
    *(f"{name}_{axis}" for name in _VECTORS for axis in "xyz"[: 2 if name == "path_turning" else 3]),
    "thrust_error",
)
# These reach only an LSTM's gates, so that they change how it answers errors, and no error gives no correction.
CONTEXT = ("extra_lift", "lean", *Descriptors._fields, "takes_rates", "one")
INPUTS = (*SIGNALS, *CONTEXT)

# Sizes in brisk flying, which bring each input to about 1.
ACCELERATION, JERK, SPEED, ANGLE = 3.0, 15.0, 3.0, 0.25  # m/s², m/s³, m/s and rad
MAX_INPUT = 4.0


def inputs_from(xp: Maths, plan: Plan, output: str) -> tuple[Number, ...]:
    """In the order of `INPUTS`. Errors are weighed by their gains, which makes every airframe look alike."""
    gains, seen, axes = plan.gains, plan.seen, plan.axes
    per_speed = gains.velocity / ACCELERATION
    tilt, yaw = 1.0 / (ANGLE * gains.tilt), 1.0 / (ANGLE * gains.yaw)
    per_rate = (tilt, tilt, yaw)
    per_turning = (tilt / gains.tilt_rate, tilt / gains.tilt_rate, yaw / gains.yaw_rate)

    def seen_from_body(vector: Vector, factor: Number) -> Vector:
        return scale(to_body(axes, vector), factor)

    return (
        *seen_from_body(plan.approach_velocity, per_speed),
        *seen_from_body(plan.velocity_error, per_speed),
        *multiply(plan.turn, per_rate),
        *multiply(plan.rate_error, per_rate),
        *multiply(seen.effort.turning, per_turning),
        *seen_from_body(seen.force_residual, 1 / ACCELERATION),
        *multiply(seen.torque_residual, per_turning),
        *seen_from_body(plan.path.acceleration, 0.5 / ACCELERATION),
        *limit_length(xp, seen_from_body(plan.path.jerk, 1 / JERK), MAX_INPUT),
        *limit_length(xp, multiply(plan.path_turning, per_turning), MAX_INPUT)[:2],
        *limit_length(xp, seen_from_body(seen.velocity, 1 / SPEED), MAX_INPUT),
        plan.thrust_error * (1 / ACCELERATION),
        3.0 * seen.disturbances.extra_lift,
        1.0 - axes[2][2],
        *plan.descriptors,
        float(output == "rates"),
        1.0,
    )


def corrected(plan: Plan, outputs: tuple[Number, ...], authority: Vector) -> Effort:
    """An output of 1 is a brisk correction, or as much as a weak axis can give."""
    gains, (thrust, roll, pitch, yaw) = plan.gains, outputs
    stiffness = (gains.tilt * gains.tilt_rate, gains.tilt * gains.tilt_rate, gains.yaw * gains.yaw_rate)
    x, y, z = (1.0 / (1.0 / (ANGLE * brisk) + 2.0 / most) for brisk, most in zip(stiffness, authority, strict=True))
    return Effort(plan.effort.thrust + ACCELERATION * thrust, add(plan.effort.turning, (x * roll, y * pitch, z * yaw)))
