import math

import pytest

from quadmimic.control.supervisor import Envelope, SupervisorMemory, Verdict, supervise
from quadmimic.maths import FLOATS, ZERO
from quadmimic.physics.rotations import from_euler
from quadmimic.physics.state import State

ENVELOPE = Envelope(stray=0.5, tilt=math.radians(30), lookahead=0.1, state_age=0.2)


def verdicts(*steps):
    """Each step is the drone's x and the target's."""
    memory, found = SupervisorMemory(), []
    for x, target in steps:
        verdict, memory = supervise(FLOATS, ENVELOPE, memory, State((x, 0.0, 0.0)), (target, 0.0, 0.0), 0.0)
        found.append(verdict)
    return found


def test_a_far_or_new_target_is_no_fault_but_losing_ground_is():
    assert verdicts((0, 9), (5, 9), (5, -9), (4, -9), (4.6, -9)) == [Verdict.FLYING] * 4 + [Verdict.STRAYED]


def test_a_target_that_draws_away_smoothly_is_lost():
    assert verdicts(*((0, 0.06 * step) for step in range(10)))[-2:] == [Verdict.FLYING, Verdict.STRAYED]


@pytest.mark.parametrize(
    ("roll", "roll_rate", "age", "expected"),
    [
        (25, 0, 0.1, Verdict.FLYING),
        (35, -100, 0, Verdict.TILTED),
        (25, 100, 0, Verdict.TILTED),
        (0, 0, 0.3, Verdict.STALE),
        (0, math.nan, 0, Verdict.BAD_INPUT),
    ],
)
def test_one_state(roll, roll_rate, age, expected):
    state = State(ZERO, from_euler(FLOATS, math.radians(roll), 0.0, 0.0), ZERO, (math.radians(roll_rate), 0.0, 0.0))
    assert supervise(FLOATS, ENVELOPE, SupervisorMemory(), state, ZERO, age)[0] == expected
