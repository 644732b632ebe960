"""Flight on three rotors. A quadrotor that has lost one must spin, and steers the spin's axis.

After Mueller and D'Andrea, "Relaxed Hover Solutions for Multicopters". Roll and pitch are the two parts of one complex
number, in the body frame. With a yaw rate r, a tilt error e, body rates w and the rotors' angular acceleration a:

    e' = −i r e − w        w' = i κ r w + a        a' = (command − a) / lag

The gains place the three poles: a slow precession, a damped nutation and the motors. With no spin they are a plain PD.
"""

from typing import NamedTuple

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric.adaptation.estimator import Adapted
from quadmimic.control.geometric.attitude import tilt_error
from quadmimic.control.geometric.estimate import Estimate
from quadmimic.control.geometric.position import limit_force
from quadmimic.maths import Maths, Number, Vector, add, length, limit_length, scale, subtract, weighted_sum
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.rotations import frame, spin, to_body

PRECESSION = 12.0  # 1/s
NUTATION = (10.0, 0.38)  # 1/s with no spin, and its growth with each rad/s of spin
MOTOR_POLE = 0.58  # over the period
LEAD, HOLD_LAG = 0.25, 0.5  # periods by which a held command is late: for the spin, and as a motor lag
# With no spin the tilt towards the dead rotor cannot be stopped. So the two rotors that turn the drone first give all
# that they have, and it steers only as the spin builds up.
FULL_SPIN, SPIN_UP_THRUST = 6.8, 6.0  # rad/s; and × the weight, on top of what the height asks for
LEVEL_GAINS, VERTICAL_GAINS = (1.3, 3.1), (3.3, 16.0)  # 1/s, from position to velocity and on to acceleration
MAX_PUSH = 8.0  # m/s² sideways
THRUST_SHARE = 0.5  # of the greatest thrust of four rotors, that it may ask for
OPPOSITE_LOAD, MAX_CONING = 0.3, 0.02  # of the rotor opposite the dead one, so that it can push either way; and rad


class Complex(NamedTuple):
    real: Number
    imaginary: Number

    def plus(self, other: Complex, factor: Number = 1.0) -> Complex:
        return Complex(self.real + factor * other.real, self.imaginary + factor * other.imaginary)

    def times(self, other: Complex) -> Complex:
        (a, b), (c, d) = self, other
        return Complex(a * c - b * d, a * d + b * c)


def control_spin(
    xp: Maths, adapted: Adapted, estimate: Estimate, dead: tuple, target: Vector, path: PathDerivatives, dt: Number
) -> Accelerations:
    """`dead` is 1 for the rotor that is lost, and 0 for the others."""
    knowledge, (p, q, r) = adapted.knowledge, adapted.ahead.body_rates
    allocator, lift = knowledge.allocator, 1.0 + estimate.disturbances.extra_lift
    error, slip = subtract(target, estimate.position), subtract(path.velocity, estimate.velocity)
    x, y, z = (
        (gains[0] * far + slow) * gains[1]
        for far, slow, gains in zip(error, slip, (LEVEL_GAINS, LEVEL_GAINS, VERTICAL_GAINS), strict=True)
    )
    spun = xp.minimum(abs(r) * (1 / FULL_SPIN), 1.0)
    x, y, _ = scale(limit_length(xp, (x, y, 0.0), MAX_PUSH), spun)
    force = subtract(
        add((x, y, z + SPIN_UP_THRUST * GRAVITY * (1.0 - spun)), path.acceleration),
        (*estimate.disturbances.force, -GRAVITY),
    )
    force = limit_force(xp, force, allocator.lift * GRAVITY * lift * THRUST_SHARE)
    # A command acts, on average, half a period from now.
    force = to_body(frame(spin(adapted.ahead.quaternion, (0.0, 0.0, r), dt * LEAD)), force)
    size = length(xp, force)
    tilt = tilt_error(xp, scale(force, 1.0 / size))

    # In the steady spin the opposite rotor gives some thrust, and the body cones about the axis.
    nutation = r * (knowledge.gyroscopic[1] - knowledge.gyroscopic[0]) / 2
    roll, pitch = (weighted_sum(row, dead) for row in allocator.effects[1:3])
    push = scale((roll, pitch, 0.0), OPPOSITE_LOAD)
    coning = Complex(*limit_length(xp, scale(push, 1.0 / xp.maximum(nutation * r, 1.0)), MAX_CONING)[:2])
    steady_rates = coning.times(Complex(0.0, -r))
    steady = steady_rates.times(Complex(0.0, -nutation))

    lag = (knowledge.rising_lag + knowledge.falling_lag) / 2 + dt * HOLD_LAG
    a, b, c = PRECESSION, NUTATION[0] + NUTATION[1] * abs(r), MOTOR_POLE / dt
    on_tilt = Complex(a * b, -a * (r + nutation)).times(Complex(c, -r))
    on_rates = Complex((a + b) * c + a * b, b * nutation - a * r)
    command = on_tilt.times(Complex(*tilt[:2]).plus(coning, -1.0))
    command = command.plus(on_rates.times(Complex(p, q).plus(steady_rates, -1.0)), -1.0)
    excess = Complex(*adapted.angular_acceleration[:2]).plus(steady, -1.0)
    command = steady.plus(command, lag).plus(excess, 1.0 - lag * (a + b + c))
    return Accelerations(size / lift, (*command, 0.0))
