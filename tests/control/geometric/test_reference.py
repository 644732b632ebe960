from math import exp

import numpy as np
from pytest import approx

from quadmimic.control.feedforward import FeedforwardMemory, PathDerivatives, complete
from quadmimic.control.geometric.reference import path_rotation
from quadmimic.maths import FLOATS, ZERO
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.state import Reference

DT = 0.1


def along_x(*values):
    return [(value, 0.0, 0.0) for value in values]


def test_jerk_gives_body_rates_and_snap_their_change():
    rates, change = path_rotation(FLOATS, 10.0, (20.0, -10.0, 5.0), (40.0, -30.0, 0.0), yaw_rate=0.5)
    assert rates == approx((1.0, 2.0))
    assert change == approx(((30 - 10 * 1) / 10 + 2 * 0.5, (40 - 10 * 2) / 10 - 1 * 0.5))


def test_the_rates_stay_finite_in_free_fall_and_can_be_limited():
    assert path_rotation(FLOATS, 0.0, (GRAVITY, 0.0, 0.0), ZERO, 0.0).rates == approx((0.0, 2.0))
    assert path_rotation(FLOATS, 10.0, (40.0, -30.0, 0.0), ZERO, 0.0, max_rate=1.0).rates == approx((0.6, 0.8))


def test_the_missing_derivatives_of_a_smooth_path_are_not_delayed():
    memory = FeedforwardMemory()
    for t in np.arange(40) * DT:
        path, memory = complete(FLOATS, memory, Reference(velocity=(0.1 * t**2, 0.0, 0.0)), DT)
    assert np.array(path) == approx(np.array(along_x(0.1 * t**2, 0.2 * t, 0.2, 0.0)), abs=1e-9)
    assert memory.elapsed == 1.0


def test_given_derivatives_are_believed_up_to_a_limit():
    reference = Reference(acceleration=(60.0, 0.0, 0.0), jerk=(0.0, 2.0, 0.0))
    path, _ = complete(FLOATS, FeedforwardMemory(), reference, DT)
    assert (*path.acceleration, *path.jerk) == approx((30.0, 0, 0, 0, 2.0, 0))
    assert complete(FLOATS, FeedforwardMemory(), Reference(acceleration=(3.0, 0, 0)), DT)[0].acceleration == (3, 0, 0)


def test_a_rough_velocity_is_filtered_and_its_differences_are_doubted():
    # A velocity that jumps by 1 m/s has differences of 10, 100 and 1000, and the greatest roughness: 0.3 m/s.
    path, memory = complete(FLOATS, FeedforwardMemory(elapsed=1.0), Reference(velocity=(1.0, 0.0, 0.0)), DT)
    in_acceleration, in_jerk, in_snap = (1 / (1 + (0.3 / half) ** 4) for half in (0.6, 0.25, 0.4))
    snap = 1000 * in_snap
    jerk = 100 * in_jerk + snap * DT
    velocity = 1 - (1 - in_acceleration) * exp(-DT / 0.12)
    assert np.array(path) == approx(np.array(along_x(velocity, 10 * in_acceleration + jerk * DT / 2, jerk, snap)))
    _, memory = complete(FLOATS, memory._replace(last=PathDerivatives()), Reference(), DT)
    assert memory.roughness_squared == approx((0.3 * exp(-DT / 0.15)) ** 2)
