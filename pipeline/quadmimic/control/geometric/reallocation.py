"""Allocation for a drone with a weak or dead rotor: weighted least squares within each rotor's bounds.

After the redistributed pseudo-inverse in Johansen and Fossen, "Control Allocation: A Survey". Where the rotors cannot
give everything, yaw yields first, and then thrust.
"""

from collections.abc import Sequence

from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.maths import Maths, Number, Rotors, weighted_sum
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.allocation import IDLE, Accelerations

WEAK, DEAD = 0.75, 0.3  # a rotor's health, below which the allocation changes, and below which it is not counted on
SLACK = (0.02, 0.0005, 0.0005, 0.25)  # how readily thrust, roll, pitch and yaw yield, in units of their authority
ROUNDS = 3  # each fixes the rotors that have reached a bound, and shares what is missing among the rest


def dead_rotors(xp: Maths, knowledge: Knowledge) -> Rotors:
    """1 for each rotor that is dead, or too weak to carry its share of a hover; else 0."""
    pairs = zip(knowledge.health, knowledge.allocator.ceilings, strict=True)
    return tuple(xp.where(health < xp.clip(1.0 / ceiling, DEAD, WEAK), 1.0, 0.0) for health, ceiling in pairs)


def reallocate(xp: Maths, knowledge: Knowledge, wanted: Accelerations) -> Rotors:
    """Each rotor's speed over its level speed. A dead one is asked for its level speed, to show if it comes back."""
    allocator, health, dead = knowledge.allocator, knowledge.health, dead_rotors(xp, knowledge)
    units = [1.0 / each for each in (GRAVITY, *allocator.authority)]
    rows = [[effect * its for effect in row] for row, its in zip(allocator.effects, units, strict=True)]
    goals = [each * unit for each, unit in zip((wanted.thrust, *wanted.angular), units, strict=True)]
    patterns = list(zip(*rows, strict=True))
    lows = [its * (IDLE + gone * (1.0 - IDLE)) for its, gone in zip(health, dead, strict=True)]
    highs = [its * (top + gone * (1.0 - top)) for its, top, gone in zip(health, allocator.ceilings, dead, strict=True)]

    loads, free = list(health), [1.0 - gone for gone in dead]
    for _ in range(ROUNDS):
        missing = [goal - weighted_sum(row, loads) for goal, row in zip(goals, rows, strict=True)]
        usable = [[each * its for each, its in zip(row, free, strict=True)] for row in rows]
        gram = [
            [weighted_sum(usable[i], rows[j]) + SLACK[i] * (i == j) for j in range(i + 1)] for i in range(len(rows))
        ]
        prices = _solve(gram, missing)
        moved = [
            load + its * weighted_sum(pattern, prices) for load, its, pattern in zip(loads, free, patterns, strict=True)
        ]
        loads = [xp.clip(*bounded) for bounded in zip(moved, lows, highs, strict=True)]
        free = [xp.where(abs(a - b) > 0.0, 0.0, its) for a, b, its in zip(moved, loads, free, strict=True)]
    return tuple(
        xp.where(gone > 0.5, 1.0, xp.sqrt(load / xp.maximum(its, DEAD)))
        for load, its, gone in zip(loads, health, dead, strict=True)
    )


def _solve(lower: Sequence[Sequence[Number]], values: Sequence[Number]) -> list[Number]:
    """A positive definite system, given the lower triangle of its matrix, by eliminating the last unknown."""
    if not values:
        return []
    *column, pivot = lower[-1]
    factors = [each / pivot for each in column]
    reduced = [
        [each - factor * column[j] for j, each in enumerate(row)]
        for row, factor in zip(lower[:-1], factors, strict=True)
    ]
    rest = _solve(reduced, [value - factor * values[-1] for value, factor in zip(values[:-1], factors, strict=True)])
    return [*rest, values[-1] / pivot - sum(a * b for a, b in zip(factors, rest, strict=True))]
