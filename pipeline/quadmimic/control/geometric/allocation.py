"""Stage 6, allocation: from thrust (m/s²) and angular acceleration (rad/s², body) to a command.

Rotor speeds come from `physics.allocation`, which gives up thrust before torque, as in Faessler, Falanga and
Scaramuzza, "Thrust Mixing, Saturation, and Body-Rate Control for Accurate Aggressive Quadrotor Flight" (2017).
Body rates come from inverting the proportional rate loop that an autopilot is expected to have.
"""

from dataclasses import dataclass
from functools import reduce

from quadmimic.control.geometric.attitude import AttitudeGains
from quadmimic.control.geometric.inputs import Input
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.reallocation import WEAK, reallocate
from quadmimic.control.geometric.schedule import gain
from quadmimic.maths import Maths, Number, Rotors, Vector, add, choose, limit_length, multiply
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.state import Command, RotorSpeeds, ThrustAndRates

LEAST_THRUST = 0.1 * GRAVITY  # m/s² that an autopilot is asked for
MAX_RATE = 12.0  # rad/s that it is asked for
MAX_RATE_FEEDBACK = 1.75  # the law's gain on the tilt rates, over the gain expected of the autopilot


@dataclass(frozen=True)
class AllocationGains(AttitudeGains):
    # 1/s: the gains expected of the autopilot's rate loop. Commands of rotor speed do not use them.
    rate_loop: Number = gain(28, slowness=-0.6)
    yaw_rate_loop: Number = gain(16, slowness=-0.6)


def allocate(
    xp: Maths,
    knowledge: Knowledge,
    gains: AllocationGains,
    wanted: Accelerations,
    body_rates: Vector,
    output: str,
    max_rate: Number | None = None,
) -> tuple[Command, Rotors]:
    """The command at the level `output`, and the rotor speeds that it should lead to, over the level hover's."""
    allocator = knowledge.allocator
    speeds = allocator.allocate(xp, wanted)
    if knowledge.health:
        speeds = choose(xp, reduce(xp.minimum, knowledge.health) < WEAK, reallocate(xp, knowledge, wanted), speeds)
    if output == "rpm":
        return RotorSpeeds(allocator.rpm(speeds)), speeds
    # Where the autopilot's gain is taken to be below the law's, the measured rates are fed back through the command.
    # They arrive late, which makes a stiff loop ring. Tilt needs some of this damping under a soft loop; yaw does not.
    tilt_time = 1.0 / xp.maximum(gains.rate_loop, gains.tilt_rate / MAX_RATE_FEEDBACK)
    yaw_time = 1.0 / xp.maximum(gains.yaw_rate_loop, gains.yaw_rate)
    rates = limit_length(xp, add(body_rates, multiply(wanted.angular, (tilt_time, tilt_time, yaw_time))), MAX_RATE)
    if max_rate is not None:
        rates = limit_length(xp, rates, max_rate)
    thrust = xp.clip(wanted.thrust, LEAST_THRUST, allocator.lift * GRAVITY)
    return ThrustAndRates(thrust * knowledge.speed_scale**2, rates), speeds


INPUTS = (Input("takes_rates", lambda xp, s: float(s.output == "rates"), is_context=True),)
