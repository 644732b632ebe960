"""Ground: knowing that something holds the drone, and idling when it has landed.

No height or contact sensor is assumed. In the air a drone cannot stay still while the law asks it to tilt or to move
up or down, so when it does, something holds it. The thrust then fades, and comes back at once if the drone sinks.
"""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation.filters import low_pass
from quadmimic.maths import ZERO, Maths, Number, Vector, approach, dot, weighted_sum
from quadmimic.physics.state import State

SMOOTHING_RATE = 12.0  # 1/s, of the low-pass on the motion and the demand
STILL_RATE, STILL_CLIMB, STILL_SPEED = 0.025, 0.15, 0.3  # rad/s, m/s and m/s
STILL_NOISE = 12.0  # variances of the smoothed gyro noise that also count as still
LEAST_TILT_DEMAND, LEAST_CLIMB_DEMAND = 0.15, 0.12  # rad/s and m/s
PATIENCE, PATIENCE_LAGS = 0.15, 2.0  # s, plus so many motor lags, for which a demand may go unanswered in the air
TAKE_OFF_HEIGHT, TAKE_OFF_LEAD = 0.03, 0.3  # m by which the target must be above the drone, that many s from now
NEAR_FLOOR = 0.5  # m from z = 0; elsewhere, as in a hand, only a target below the drone lets it idle
TAKE_OFF_TIME = 2.0  # s
FADE_TIME = 0.4  # s from a hover's thrust to idle
FALLING_SPEED, TIPPING_RATE = 0.25, 1.0  # m/s and rad/s, at which an idling drone flies again


class GroundMemory(NamedTuple):
    """The flags are 0 or 1."""

    rates: tuple[Number, Number] = (0.0, 0.0)  # rad/s of roll and pitch, smoothed
    velocity: Vector = ZERO  # m/s, world, smoothed
    demand: Vector = ZERO  # rad/s of roll and pitch, and m/s upwards, smoothed
    moving: Number = 0.0
    unanswered: Number = 0.0  # s for which the drone has been still against a demand
    contact: Number = 0.0  # something holds it
    settling: Number = 0.0  # it is on the ground, and is to stay there
    idle: Number = 0.0  # from 0 to 1: how far the thrust has faded
    leaving: Number = 0.0  # from 1 to 0: what is left of a take-off, in which the drone moves gently


def sense_ground(
    xp: Maths,
    memory: GroundMemory,
    state: State,
    closing_rates: Vector,
    climb_demand: Number,
    target_height: Number,
    target_climb: Number,
    gyro_noise: Number,
    lag: Number,
    dt: Number,
) -> GroundMemory:
    """`closing_rates` (rad/s, body) and `climb_demand` (m/s) are what the attitude and position stages ask for."""
    share = approach(xp, SMOOTHING_RATE, dt)
    rates, velocity = (
        low_pass(memory.rates, state.body_rates[:2], share),
        low_pass(memory.velocity, state.velocity, share),
    )
    demand = low_pass(memory.demand, (*closing_rates[:2], climb_demand), share)
    turning, climb = weighted_sum(rates, rates), velocity[2]
    noise = STILL_NOISE * gyro_noise * gyro_noise * share / 2
    motion = xp.maximum(turning / (STILL_RATE**2 + noise), climb * climb * STILL_CLIMB**-2)
    moving = xp.where(xp.maximum(motion, dot(velocity, velocity) * STILL_SPEED**-2) > 1.0, 1.0, 0.0)

    asked = weighted_sum(demand[:2], demand[:2]) * LEAST_TILT_DEMAND**-2 + (demand[2] * (1 / LEAST_CLIMB_DEMAND)) ** 2
    patience = PATIENCE + PATIENCE_LAGS * lag
    unanswered = xp.clip(memory.unanswered + xp.where(asked > 1.0, dt, -dt), 0.0, 2 * patience) * (1.0 - moving)
    held = xp.where(unanswered > patience, 1.0, 0.0)

    height = state.position[2]
    rise = target_height + TAKE_OFF_LEAD * target_climb - height
    may_idle = xp.where(rise < xp.where(abs(height) < NEAR_FLOOR, TAKE_OFF_HEIGHT, -TAKE_OFF_HEIGHT), 1.0, 0.0)
    slipping = xp.maximum(-state.velocity[2] * (1 / FALLING_SPEED), turning * TIPPING_RATE**-2)
    stays = xp.where(rise < TAKE_OFF_HEIGHT, xp.where(slipping < 1.0, memory.settling, 0.0), 0.0)
    settling = xp.maximum(held * may_idle, stays)
    idle = xp.minimum(memory.idle + dt * (1 / FADE_TIME), 1.0) * settling
    # After an idle the rotors must spin up, and the drone counts as held until it moves.
    contact = xp.maximum(
        xp.maximum(held, settling), memory.contact * (1.0 - moving) * xp.where(rise > TAKE_OFF_HEIGHT, 1.0, 0.0)
    )
    leaving = xp.maximum(memory.leaving - dt * (1 / TAKE_OFF_TIME), settling)
    leaving = xp.where(contact > 0.5, xp.maximum(leaving, memory.leaving), leaving)
    return GroundMemory(rates, velocity, demand, moving, unanswered, contact, settling, idle, leaving)
