"""Ground: knowing that something holds the drone, and idling when it has landed.

No height or contact sensor is assumed. In the air a drone cannot stay still while the law asks it to tilt or to move
up or down, so when it does, something holds it. The thrust then fades, and comes back at once if the drone sinks.
"""

from functools import reduce
from typing import NamedTuple

from quadmimic.control.geometric.adaptation.filters import low_pass
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.maths import ZERO, Maths, Number, Vector, approach, dot, weighted_sum
from quadmimic.physics.state import Reference, State

SMOOTHING_RATE = 12.0  # 1/s, of the low-pass on the motion and the demand
STILL_RATE, STILL_CLIMB, STILL_SPEED = 0.025, 0.15, 0.3  # rad/s, m/s and m/s
STILL_NOISE = 12.0  # variances of the smoothed gyro noise that also count as still
LEAST_TILT_DEMAND, LEAST_CLIMB_DEMAND = 0.15, 0.12  # rad/s and m/s
PATIENCE, PATIENCE_LAGS = 0.15, 2.0  # s, plus so many motor lags, for which a demand may go unanswered in the air
TAKE_OFF_HEIGHT, TAKE_OFF_LEAD = 0.03, 0.3  # m by which the target must be above the drone, that many s from now
NEAR_FLOOR = 0.4  # m from z = 0; elsewhere, as in a hand, only a target below the drone lets it idle
TAKE_OFF_TIME = 2.0  # s
LEAST_STANDING, STANDING_SLACK = 0.004, 0.01  # m; a target at z = 0 itself is usual in a world with no floor
RESTING_SLACK, RESTING_CLIMB, LEAST_PRESS = 0.004, 0.03, 0.008  # m from the standing height, m/s, and m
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
    floorless: Number = 0.0  # the drone has sunk as its thrust faded


def sense_ground(
    xp: Maths, knowledge: Knowledge, memory: GroundMemory, state: State, asked: Vector, goal: Reference, dt: Number
) -> GroundMemory:
    """`asked` is the roll and pitch rates (rad/s) and the change of climb (m/s) that the law wants."""
    share = approach(xp, SMOOTHING_RATE, dt)
    rates = low_pass(memory.rates, state.body_rates[:2], share)
    velocity, demand = low_pass(memory.velocity, state.velocity, share), low_pass(memory.demand, asked, share)
    turning, noise = weighted_sum(rates, rates), STILL_NOISE * knowledge.gyro_noise**2 * share / 2
    drifting = xp.maximum(velocity[2] ** 2 * STILL_CLIMB**-2, dot(velocity, velocity) * STILL_SPEED**-2)
    moving = xp.where(xp.maximum(turning / (STILL_RATE**2 + noise), drifting) > 1.0, 1.0, 0.0)

    pressure = weighted_sum(demand[:2], demand[:2]) * LEAST_TILT_DEMAND**-2 + demand[2] ** 2 * LEAST_CLIMB_DEMAND**-2
    # A target just under a standing drone, such as z = 0, asks for too little to notice, so the height itself tells.
    height, target, standing = state.position[2], goal.position[2], knowledge.standing_height
    margins = (RESTING_SLACK - abs(height - standing), RESTING_CLIMB - abs(velocity[2]), height - target - LEAST_PRESS)
    pressure += xp.where(reduce(xp.minimum, margins) > 0.0, 2.0, 0.0)
    patience = PATIENCE + PATIENCE_LAGS * (knowledge.mean_lag + knowledge.delay)
    unanswered = xp.clip(memory.unanswered + xp.where(pressure > 1.0, dt, -dt), 0.0, 2 * patience) * (1.0 - moving)
    held = xp.where(unanswered > patience, 1.0, 0.0)

    rise = target + TAKE_OFF_LEAD * goal.velocity[2] - height
    may_idle = xp.where(rise < xp.where(abs(height) < NEAR_FLOOR, TAKE_OFF_HEIGHT, -TAKE_OFF_HEIGHT), 1.0, 0.0)
    # With its weight on its rotors a drone skims the floor, and is never still. So a target at which it would stand on
    # z = 0 is tried as a landing, until a trial finds no floor there.
    margins = (target - LEAST_STANDING, standing + STANDING_SLACK - target, TAKE_OFF_HEIGHT - abs(height - target))
    is_down = xp.minimum(reduce(xp.minimum, margins), 1.0 - drifting) > 0.0
    touching = xp.maximum(held, xp.where(is_down, 1.0 - memory.floorless, 0.0))

    falls = -state.velocity[2] > FALLING_SPEED
    steady = xp.where(falls, 0.0, xp.where(turning < TIPPING_RATE**2, memory.settling, 0.0))
    settling = xp.maximum(touching * may_idle, xp.where(rise < TAKE_OFF_HEIGHT, steady, 0.0))
    floorless = xp.maximum(memory.floorless, xp.where(falls, memory.settling, 0.0))
    idle = xp.minimum(memory.idle + dt * (1 / FADE_TIME), 1.0) * settling
    # After an idle the rotors must spin up, and the drone counts as held until it moves.
    spinning_up = xp.where(rise > TAKE_OFF_HEIGHT, memory.contact * (1.0 - moving), 0.0)
    contact = xp.maximum(xp.maximum(held, settling), spinning_up)
    leaving = xp.maximum(memory.leaving - dt * (1 / TAKE_OFF_TIME) * (1.0 - contact), idle)
    return GroundMemory(rates, velocity, demand, moving, unanswered, contact, settling, idle, leaving, floorless)
