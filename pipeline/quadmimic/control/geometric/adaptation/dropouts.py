"""Dead reckoning through measurements that repeat, as those of a stalled link or a slow sensor do.

A drone that is really still also repeats its state. So a repeat counts as stale only if it reports motion.
"""

from collections.abc import Sequence
from typing import NamedTuple

from quadmimic.maths import Maths, Number, Vector, add, choose, dot, scale, weighted_sum
from quadmimic.physics.rotations import normalise, spin
from quadmimic.physics.state import State

LEAST_MOTION = 1e-4  # m/s and rad/s; a simulator's exact hover reports less
SAME = 1e-24  # the squared difference of two readings that are one reading
STALE_POSITION, STALE_ATTITUDE = 0.15, 0.06  # s without a new reading, after which the state is reported as stale


class Freshness(NamedTuple):
    """1 for each part of the state that is new, and 0 for one that repeats."""

    position: Number
    quaternion: Number
    velocity: Number
    body_rates: Number


class DropoutMemory(NamedTuple):
    reading: State = State(quaternion=(0.0, 0.0, 0.0, 0.0))  # as measured
    state: State = State(quaternion=(0.0, 0.0, 0.0, 0.0))  # with what was stale filled in
    position_age: Number = 0.0  # s since it was new
    attitude_age: Number = 0.0

    def staleness(self, xp: Maths) -> Number:
        """Above 1 when the state is stale."""
        return xp.maximum(self.position_age * (1 / STALE_POSITION), self.attitude_age * (1 / STALE_ATTITUDE))


def freshness(xp: Maths, memory: DropoutMemory, reading: State) -> Freshness:
    last = memory.reading.quaternion
    is_first = xp.where(weighted_sum(last, last) > 0.0, 0.0, 1.0)  # the memory's zeros are no reading

    def is_new(now: Sequence[Number], before: Sequence[Number], motion: Vector) -> Number:
        changes = [new - old for new, old in zip(now, before, strict=True)]
        is_still = xp.where(dot(motion, motion) < LEAST_MOTION**2, 1.0, is_first)
        return xp.where(weighted_sum(changes, changes) > SAME, 1.0, is_still)

    motions = (reading.velocity, reading.body_rates, reading.velocity, reading.body_rates)
    return Freshness(*map(is_new, reading, memory.reading, motions, strict=True))


def filled_in(
    xp: Maths,
    memory: DropoutMemory,
    reading: State,
    fresh: Freshness,
    body_rates: Vector,
    acceleration: Vector,
    dt: Number,
) -> DropoutMemory:
    """`body_rates` are the model's now, in rad/s, and `acceleration` its mean over the step, in m/s² in the world."""
    last = memory.state
    velocity = choose(xp, fresh.velocity < 0.5, add(last.velocity, scale(acceleration, dt)), reading.velocity)
    body_rates = choose(xp, fresh.body_rates < 0.5, body_rates, reading.body_rates)
    position = add(last.position, scale(add(last.velocity, velocity), dt / 2))
    turned = spin(last.quaternion, add(last.body_rates, body_rates), dt / 2)
    state = State(
        choose(xp, fresh.position < 0.5, position, reading.position),
        normalise(xp, choose(xp, fresh.quaternion < 0.5, turned, reading.quaternion)),
        velocity,
        body_rates,
    )
    position_age = (memory.position_age + dt) * (1.0 - fresh.position)
    return DropoutMemory(reading, state, position_age, (memory.attitude_age + dt) * (1.0 - fresh.quaternion))
