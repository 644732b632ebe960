"""Each part of a real autopilot's rate loop, by what it does to a drone in the twin."""

import math

import numpy as np
import pytest

from quadmimic.maths import ARRAYS, FLOATS, ZERO
from quadmimic.physics import twin
from quadmimic.physics.airframe import GRAVITY, load_airframe
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.plant import Plant, Push
from quadmimic.physics.rotations import euler_angles, frame, from_euler
from quadmimic.physics.state import State, ThrustAndRates

AIRFRAME = load_airframe("x500")
PLAIN = RateLoop.for_airframe(AIRFRAME)


def after(seconds, loop, thrust=GRAVITY, rates=ZERO, roll=0.0, push=None, xp=FLOATS):
    plant = Plant(AIRFRAME, floor=False, rate_loop=loop)
    drone = twin.launch(plant, State(quaternion=from_euler(FLOATS, roll, 0.0, 0.0)))
    for _ in range(round(100 * seconds)):
        drone = twin.step(xp, plant, drone, ThrustAndRates(thrust, rates), 100, push)
    return drone


def test_arducopter_slews_its_target_rates():
    target = after(0.1, PLAIN.as_arducopter(), rates=(6.0, 0.0, 6.0)).motors.autopilot.target
    assert np.degrees(target) == pytest.approx([110, 0, 27])


def test_arducopter_wins_back_the_angle_that_a_push_took():
    push, proportional = Push(torque=(0.05, 0.0, 0.0)), PLAIN._replace(integral_rate=0.0)
    plain, held = (
        euler_angles(FLOATS, frame(after(3, loop, push=push).state.quaternion))[0]
        for loop in (proportional, proportional.as_arducopter())
    )
    assert 0 < held < plain / 10


def test_angle_boost_holds_the_height_of_a_tilted_drone():
    plain, boosted = (after(0.2, loop, roll=math.radians(40)).state for loop in (PLAIN, PLAIN.as_arducopter()))
    assert plain.velocity[2] < -0.4 and abs(boosted.velocity[2]) < 0.15


def test_without_airmode_low_thrust_costs_attitude():
    def mean_load(loop):
        return np.mean(np.square(after(0.02, loop, 1.0, (10.0, 0.0, 0.0)).motors.autopilot.rpm)) / AIRFRAME.hover_rpm**2

    assert mean_load(PLAIN.as_px4()) == pytest.approx(1.0 / GRAVITY)
    assert mean_load(PLAIN) > 0.5


def test_each_drone_of_a_batch_may_have_its_own_autopilot():
    loops = (PLAIN.as_px4()._replace(slew_limit=(1e4,) * 3), PLAIN.as_arducopter())
    mixed = RateLoop(
        PLAIN.allocator, *(np.stack(pair, axis=-1) for pair in zip(loops[0][1:], loops[1][1:], strict=True))
    )
    together = after(0.3, mixed, 5.0, (2.0, -1.0, 1.0), xp=ARRAYS).state.flat()
    alone = [after(0.3, loop, 5.0, (2.0, -1.0, 1.0)).state.flat() for loop in loops]
    np.testing.assert_allclose(np.transpose(together), alone, atol=1e-9)
