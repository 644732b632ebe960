"""Stage 4, attitude: from the wanted force and heading to the angular acceleration that the rotors should give.

After Brescianini and D'Andrea, "Tilt-Prioritized Quadrocopter Attitude Control" (2020): tilt and yaw are controlled
apart, so that a large error in heading never disturbs the direction of thrust. Vectors are in the body frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric.estimate import Estimate
from quadmimic.control.geometric.inputs import ANGLE, MAX_INPUT, Input
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.position import ForceDemand, braking_factor
from quadmimic.control.geometric.reference import path_rotation
from quadmimic.control.geometric.schedule import gain
from quadmimic.maths import Maths, Number, Vector, add, length, limit_length, multiply, scale, subtract, wrap_angle
from quadmimic.physics.rotations import Frame, heading, to_body
from quadmimic.physics.state import Reference

RATE_SHARE = 0.85  # of a user's limit on the body rates, that is asked for; the rest is left to overshoot
MAX_PATH_RATE = 10.0  # rad/s of tilt that a path may ask for
UPSIDE_DOWN = -0.995  # the cosine of a tilt error past which every way up is about as short
NUDGE = 0.1  # the sideways error that then picks one way, by pitching
SINGULARITY_MARGIN = 0.001  # keeps the tilt error finite when the drone is exactly upside down
YAW_FADE = 0.4  # the cosine of the tilt past which yaw control fades out
LEAST_UPRIGHT = 0.5  # the cosine of the tilt past which following the heading takes no more body rate


@dataclass(frozen=True)
class AttitudeGains:
    snap_lead: Number = gain(0.04, slowness=1)  # s by which the path's body rates are asked for early
    snap: Number = gain(0.7)  # the share of the path's angular acceleration that is fed forward
    # 1/s: wanted rate per radian of error.
    tilt: Number = gain(
        8, slowness=-0.6, delay=-0.4, tilt_weakness=-0.2, rates=gain(7, slowness=-0.6, delay=-0.4, tilt_weakness=-0.2)
    )
    yaw: Number = gain(5, slowness=-0.6, delay=-0.4, yaw_weakness=-0.5)
    # rad/s; see `braking_factor`.
    tilt_braking: Number = gain(10, tilt_weakness=-0.6)
    yaw_braking: Number = gain(6, yaw_weakness=-1.5)
    # 1/s: angular acceleration per rad/s of error.
    tilt_rate: Number = gain(
        24, slowness=-0.4, delay=-0.3, tilt_weakness=-0.2, rates=gain(22, slowness=-0.6, delay=-0.4, tilt_weakness=-0.2)
    )
    yaw_rate: Number = gain(
        16, slowness=-0.5, yaw_weakness=-0.5, rates=gain(14, slowness=-0.6, delay=-0.4, yaw_weakness=-0.3)
    )
    # On the angular acceleration that the rotors have yet to reach, which makes up for the motors' lag.
    tilt_torque: Number = gain(0.8, slowness=0.4, period=-0.2, rates=gain(0.2))
    yaw_torque: Number = gain(0.3, slowness=0.4, rates=gain(0.1))
    # The share of the authority that feedback may take.
    tilt_limit: Number = gain(0.7, lift_weakness=-0.3)
    yaw_limit: Number = gain(0.4, lift_weakness=-0.4)

    @property
    def stiffness(self) -> Vector:
        """Angular acceleration per radian of error, in 1/s²."""
        return self.tilt * self.tilt_rate, self.tilt * self.tilt_rate, self.yaw * self.yaw_rate

    def scaled_rates(self, rates: Vector) -> Vector:
        """For the network: 1 is the rate that an error of `ANGLE` asks for."""
        tilt = 1.0 / (ANGLE * self.tilt)
        return multiply(rates, (tilt, tilt, 1.0 / (ANGLE * self.yaw)))

    def scaled_torque(self, angular_acceleration: Vector) -> Vector:
        """For the network: 1 is the angular acceleration that an error of `ANGLE` asks for."""
        roll, pitch, yaw = (1.0 / (ANGLE * each) for each in self.stiffness)
        return multiply(angular_acceleration, (roll, pitch, yaw))


class AttitudeDemand(NamedTuple):
    angular_acceleration: Vector  # rad/s² to ask of the rotors
    closing_rates: Vector  # rad/s that would close the attitude error
    rate_error: Vector  # rad/s: the path's rates less the drone's
    feedforward: Vector  # rad/s², the path's angular acceleration


def control_attitude(
    xp: Maths,
    knowledge: Knowledge,
    gains: AttitudeGains,
    estimate: Estimate,
    axes: Frame,
    body_rates: Vector,
    demand: ForceDemand,
    reference: Reference,
    path: PathDerivatives,
    max_rate: Number | None = None,
) -> AttitudeDemand:
    """`axes` are the body's, in the world. `body_rates` are as measured, in rad/s."""
    thrust, authority = length(xp, demand.force), knowledge.allocator.authority
    (p, q), (p_dot, q_dot) = path_rotation(
        xp, thrust, demand.jerk, to_body(axes, path.snap), body_rates[2], MAX_PATH_RATE
    )
    lead = gains.snap_lead + knowledge.delay
    p, q = p + lead * p_dot, q + lead * q_dot
    feedforward = (gains.snap * p_dot, gains.snap * q_dot, 0.0)

    # From the errors in attitude to the body rates that close them.
    tilt = tilt_error(xp, scale(demand.force, 1.0 / thrust))
    roll, pitch, _ = scale(tilt, gains.tilt * braking_factor(xp, gains.tilt * length(xp, tilt), gains.tilt_braking))
    yaw, r = yaw_rates(xp, gains, axes, reference, q)
    closing_rates, rate_error = (roll, pitch, yaw), subtract((p, q, r), body_rates)
    if max_rate is not None:
        closing_rates = subtract(limit_length(xp, add(closing_rates, (p, q, r)), RATE_SHARE * max_rate), (p, q, r))

    # From the rates still to be gained to the angular acceleration, within a share of the authority.
    rates, lacking = add(closing_rates, rate_error), subtract(feedforward, estimate.accelerations.angular)
    roll, pitch, _ = add(add(scale(rates, gains.tilt_rate), scale(lacking, gains.tilt_torque)), feedforward)
    shares = limit_length(xp, (roll / authority[0], pitch / authority[1], 0.0), gains.tilt_limit)
    roll, pitch, _ = multiply(shares, authority)
    max_yaw = gains.yaw_limit * authority[2]
    yaw = xp.clip(rates[2] * gains.yaw_rate + lacking[2] * gains.yaw_torque, -max_yaw, max_yaw)
    wanted = subtract((roll, pitch, yaw), estimate.disturbances.torque)
    return AttitudeDemand(wanted, closing_rates, rate_error, feedforward)


def tilt_error(xp: Maths, direction: Vector) -> Vector:
    """The shortest rotation from body z to a unit vector: its axis, times twice the sine of half its angle."""
    x, y, z = direction
    axis = (-y, xp.where(z < UPSIDE_DOWN, NUDGE, x), 0.0)
    return scale(axis, 1.0 / xp.sqrt(0.5 + SINGULARITY_MARGIN + 0.5 * z))


def yaw_rates(
    xp: Maths, gains: AttitudeGains, axes: Frame, reference: Reference, pitch_rate: Number
) -> tuple[Number, Number]:
    """The body z rate that closes the error in heading, and the one that follows the path's heading, in rad/s."""
    forward, left, up = axes
    fade = xp.clip(up[2] * (1 / YAW_FADE), 0.0, 1.0)
    error = wrap_angle(xp, reference.yaw - heading(xp, axes))
    closing = gains.yaw * error * braking_factor(xp, gains.yaw * abs(error), gains.yaw_braking)
    following = reference.yaw_rate * (1.0 - forward[2] ** 2) - pitch_rate * left[2]
    return fade * closing, fade * (following / xp.maximum(up[2], LEAST_UPRIGHT))


INPUTS = (
    Input("attitude_error", lambda xp, s: s.gains.scaled_rates(s.attitude.closing_rates), "xyz"),
    Input("rate_error", lambda xp, s: s.gains.scaled_rates(s.attitude.rate_error), "xyz"),
    Input(
        "path_angular_acceleration",
        lambda xp, s: limit_length(xp, s.gains.scaled_torque(s.attitude.feedforward), MAX_INPUT)[:2],
        "xy",
    ),
    Input("tilt", lambda xp, s: 1.0 - s.axes[2][2], is_context=True),
)
