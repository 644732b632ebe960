"""What a network sees. Written once, for the dataset, the runtime, fine-tuning and the exports."""

from dataclasses import dataclass
from typing import NamedTuple

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.control.feedforward import FeedforwardMemory, PathDerivatives, complete
from quadmimic.control.geometric.reference import path_rotation
from quadmimic.control.tracking import ErrorLimits, track_position, track_yaw
from quadmimic.maths import ZERO, Maths, Number, Vector, add, length, limit_length, scale, subtract
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import Frame, euler_angles, frame, heading, to_body
from quadmimic.physics.state import REFERENCE_COLUMNS, Reference, State

MAX_TARGET_ACCELERATION = 15.0  # m/s²; a jump in the target's velocity would otherwise give a huge input
MAX_FELT_ACCELERATION = 25.0  # m/s²; the same for a jump in the drone's velocity

# Equation 3 of the paper, in its order.
PAPER_STATES = (
    "roll", "pitch", "yaw", "p", "q", "r", "x", "y", "z", "vx", "vy", "vz",
    "a_roll", "a_pitch", "a_yaw", "ax", "ay", "az",
)  # fmt: skip
TARGETS = tuple(f"target_{name}" for name in REFERENCE_COLUMNS)
PATH_ROTATION = ("path_p_error", "path_q_error", "path_thrust_rate", "path_a_roll", "path_a_pitch")
COMMANDS = ("collective", "roll", "pitch", "yaw")


def _xyz(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}_{axis}" for name in names for axis in "xyz")


class FeatureMemory(NamedTuple):
    """What the features keep from one step to the next. All zeros is the start of a flight."""

    started: Number = 0.0
    integral: Vector = ZERO  # m·s, world
    target_velocity: Vector = ZERO
    velocity: Vector = ZERO
    body_rates: Vector = ZERO
    feedforward: FeedforwardMemory | tuple[()] = ()


@dataclass(frozen=True)
class Features(Settings):
    kind: str = option("errors", "body-frame errors, or the paper's 22 inputs", choices=("errors", "absolute"))
    last_command: bool = option(False, "also see the command last applied; ann_feedback always does")
    target_acceleration: bool = option(False, "also see the change in the target's velocity")
    limits: ErrorLimits = option(ErrorLimits(), "")
    derivatives: bool = option(False, "also see the target's acceleration, jerk and snap; on where the teacher does")

    def check(self) -> None:
        if self.kind == "absolute" and (self.target_acceleration or self.derivatives):
            raise QuadmimicError('target_acceleration and derivatives need kind = "errors".')

    def rest(self) -> FeatureMemory:
        return FeatureMemory(feedforward=FeedforwardMemory() if self.derivatives else ())

    @property
    def names(self) -> tuple[str, ...]:
        names: tuple[str, ...]
        if self.kind == "absolute":
            names = (*PAPER_STATES, *TARGETS[:4])
        else:
            names = (*_xyz("error", "velocity_error", "up"), "yaw_error", *_xyz("rate_error", "integral"))
        if self.target_acceleration:
            names += _xyz("target_acceleration")
        if self.derivatives:
            names += (*_xyz("path_force", "velocity"), *PATH_ROTATION, *_xyz("felt_force"))
        return names + (tuple(f"last_{name}" for name in COMMANDS) if self.last_command else ())

    def observe(
        self, xp: Maths, memory: FeatureMemory, state: State, target: Reference, last_command: tuple, dt: float
    ) -> tuple[tuple[Number, ...], FeatureMemory]:
        """The features in the order of `names`, before scaling. Errors are all zero in a perfect hover."""
        axes = frame(state.quaternion)
        per_second = memory.started / dt  # zero on the first step, which has nothing to difference
        integral = memory.integral
        values: tuple[Number, ...]
        if self.kind == "absolute":
            values = (
                *euler_angles(xp, axes), *state.body_rates, *state.position, *state.velocity,
                *scale(subtract(state.body_rates, memory.body_rates), per_second),
                *scale(subtract(state.velocity, memory.velocity), per_second),
                *target.position, target.yaw,
            )  # fmt: skip
        else:
            limits = self.limits
            error, integral = track_position(xp, limits, subtract(target.position, state.position), integral, dt)
            values = (
                *to_body(axes, error),
                *to_body(axes, limit_length(xp, subtract(target.velocity, state.velocity), limits.velocity)),
                axes[0][2], axes[1][2], axes[2][2] - 1.0,
                track_yaw(xp, limits, target.yaw - heading(xp, axes)),
                *subtract(target.rates, state.body_rates),
                *to_body(axes, integral),
            )  # fmt: skip
        if self.target_acceleration:
            change = scale(subtract(target.velocity, memory.target_velocity), per_second)
            values += to_body(axes, limit_length(xp, change, MAX_TARGET_ACCELERATION))
        filtered = memory.feedforward
        if filtered:
            path, filtered = complete(xp, filtered, target, dt)
            values += _path_errors(xp, axes, state, path) + _felt_force(xp, axes, memory, state, dt)
        if self.last_command:
            values += last_command
        return values, FeatureMemory(1.0, integral, target.velocity, state.velocity, state.body_rates, filtered)


def _path_errors(xp: Maths, axes: Frame, state: State, path: PathDerivatives) -> tuple[Number, ...]:
    """The force, rates and angular acceleration that the path implies for any multirotor, in the body frame.

    The drone's own values are subtracted where it has them: a network learns a small difference of large inputs poorly.
    """
    force = to_body(axes, add(path.acceleration, (0.0, 0.0, GRAVITY)))
    jerk, snap, (p, q, r) = to_body(axes, path.jerk), to_body(axes, path.snap), state.body_rates
    (path_p, path_q), angular_acceleration = path_rotation(xp, length(xp, force), jerk, snap, r)
    velocity = to_body(axes, state.velocity)
    return force[0], force[1], force[2] - GRAVITY, *velocity, path_p - p, path_q - q, jerk[2], *angular_acceleration


def _felt_force(xp: Maths, axes: Frame, memory: FeatureMemory, state: State, dt: float) -> Vector:
    """What an accelerometer read over the last step, less a hover's reading, in m/s². Drag and wind show in it."""
    change = scale(subtract(state.velocity, memory.velocity), memory.started / dt)
    x, y, z = to_body(axes, add(limit_length(xp, change, MAX_FELT_ACCELERATION), (0.0, 0.0, GRAVITY)))
    # The thrust pointed, on average, where the drone did half a step ago.
    p, q, _ = scale(add(state.body_rates, memory.body_rates), memory.started * dt / 4)
    return x + q * z, y - p * z, z - GRAVITY
