"""The one filter that fills in a reference's missing derivatives.

Differencing amplifies noise, so each derivative is believed only while the reference is smooth enough for it.
A smooth path is not delayed at all.
"""

from typing import NamedTuple

from quadmimic.maths import ZERO, Maths, Number, Vector, add, choose, dot, limit_length, scale, subtract
from quadmimic.physics.state import Reference

# Roughness is the velocity's fourth difference, in m/s, held at its recent peak.
MAX_ROUGHNESS, ROUGHNESS_DECAY = 0.3, 1 / 0.15  # m/s and 1/s
# A derivative is given half its weight where the roughness, converted to that derivative's unit, is this large.
HALF_TRUSTED_ACCELERATION, HALF_TRUSTED_JERK, HALF_TRUSTED_SNAP = 6.0, 25.0, 400.0
LOW_PASS_RATE = 1 / 0.12  # 1/s, of the filter on a velocity that is too rough to believe
MAX_ACCELERATION = 30.0  # m/s²


class PathDerivatives(NamedTuple):
    """The derivatives of the wanted position, in the world."""

    velocity: Vector = ZERO
    acceleration: Vector = ZERO
    jerk: Vector = ZERO
    snap: Vector = ZERO


class FeedforwardMemory(NamedTuple):
    elapsed: Number = 0.0  # s since the start, up to 1
    last: PathDerivatives = PathDerivatives()  # as given or differenced
    filtered_velocity: Vector = ZERO
    roughness_squared: Number = 0.0


def complete(
    xp: Maths, memory: FeedforwardMemory, reference: Reference, dt: Number
) -> tuple[PathDerivatives, FeedforwardMemory]:
    """The path's derivatives: as the reference gives them, or else differenced from those that it does give."""
    last = memory.last
    per_second = xp.where(memory.elapsed > 0.0, 1.0 / dt, 0.0)  # the first step has nothing to difference

    def change(now: Vector, before: Vector) -> Vector:
        return scale(subtract(now, before), per_second)

    has_acceleration, has_jerk = (dot(each, each) > 0.0 for each in (reference.acceleration, reference.jerk))
    acceleration = choose(xp, has_acceleration, reference.acceleration, change(reference.velocity, last.velocity))
    jerk = choose(xp, has_jerk, reference.jerk, change(acceleration, last.acceleration))
    snap = change(jerk, last.jerk)

    roughness = scale(subtract(snap, last.snap), dt * dt * dt)
    fading = memory.roughness_squared * xp.exp(-2 * ROUGHNESS_DECAY * dt)
    roughness_squared = xp.maximum(fading, xp.minimum(dot(roughness, roughness), MAX_ROUGHNESS**2))

    def trust(half: Number) -> Number:
        ratio = roughness_squared * (1.0 / (half * half))
        return 1.0 / (1.0 + ratio * ratio)

    in_acceleration = xp.where(has_acceleration, 1.0, trust(HALF_TRUSTED_ACCELERATION * dt))
    in_jerk = xp.where(has_jerk, 1.0, trust(HALF_TRUSTED_JERK * dt * dt))
    # A backward difference is half a step old, and the next derivative brings it up to date.
    acceleration_age = xp.where(has_acceleration, 0.0, dt / 2)
    jerk_age = xp.where(has_jerk, 0.0, acceleration_age + dt / 2)
    trusted_snap = scale(snap, trust(HALF_TRUSTED_SNAP * dt * dt * dt))
    trusted_jerk = add(scale(jerk, in_jerk), scale(trusted_snap, jerk_age))
    trusted_acceleration = add(scale(acceleration, in_acceleration), scale(trusted_jerk, acceleration_age))

    # The low-pass starts as a plain mean, so that a wild first sample is soon outweighed.
    lagging = (1.0 - in_acceleration) * xp.minimum(xp.exp(-LOW_PASS_RATE * dt), memory.elapsed / (memory.elapsed + dt))
    elapsed = xp.minimum(memory.elapsed + dt, 1.0)
    velocity = add(reference.velocity, scale(subtract(memory.filtered_velocity, reference.velocity), lagging))
    return (
        PathDerivatives(velocity, limit_length(xp, trusted_acceleration, MAX_ACCELERATION), trusted_jerk, trusted_snap),
        FeedforwardMemory(
            elapsed, PathDerivatives(reference.velocity, acceleration, jerk, snap), velocity, roughness_squared
        ),
    )
