"""When to hand the drone back to its own controller. The MAVLink link runs this, and the Crazyflie's glue as C."""

import math
from enum import IntEnum
from typing import NamedTuple

from quadmimic.maths import ZERO, Maths, Number, Vector, length, subtract
from quadmimic.physics.rotations import spin, up_axis
from quadmimic.physics.state import State

JUMP = 0.1  # m; a target that moves further in one step is a new one


class Verdict(IntEnum):
    """The numbers are those of the Crazyflie's log variable `quadmimic.status`."""

    FLYING = 1
    BAD_INPUT = 3
    STRAYED = 4
    TILTED = 5
    STALE = 6


class Envelope(NamedTuple):
    """What a flight must stay within."""

    stray: Number = 0.5  # m further from the target than the drone has been
    tilt: Number = math.radians(75)
    lookahead: Number = 0.0  # s: the tilt is judged as it will be when a hand-back has taken effect
    state_age: Number = 0.2  # s


class SupervisorMemory(NamedTuple):
    started: Number = 0.0
    nearest: Number = 0.0  # m, the least distance from the target so far
    target: Vector = ZERO


def supervise(
    xp: Maths, envelope: Envelope, memory: SupervisorMemory, state: State, target: Vector, state_age: Number
) -> tuple[Number, SupervisorMemory]:
    """A `Verdict`'s number, and the next memory. A far target is no fault; losing ground is."""
    error, moved = (length(xp, subtract(target, each)) for each in (state.position, memory.target))
    allowance = memory.nearest + xp.where(moved > JUMP, moved, 0.0)
    nearest = xp.where(memory.started > 0.0, xp.minimum(error, allowance), error)
    ahead = spin(state.quaternion, state.body_rates, envelope.lookahead)
    upright = xp.minimum(up_axis(state.quaternion)[2], up_axis(ahead)[2])
    tilt = xp.arctan2(xp.sqrt(xp.maximum(1.0 - upright * upright, 0.0)), upright)

    verdict = xp.where(tilt > envelope.tilt, float(Verdict.TILTED), float(Verdict.FLYING))
    verdict = xp.where(error > nearest + envelope.stray, float(Verdict.STRAYED), verdict)
    verdict = xp.where(state_age > envelope.state_age, float(Verdict.STALE), verdict)
    is_finite = abs(sum(state.flat()) + sum(target)) < 1e30  # NaN fails every comparison
    return xp.where(is_finite, verdict, float(Verdict.BAD_INPUT)), SupervisorMemory(1.0, nearest, target)
