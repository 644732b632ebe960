import math
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_interp_spline

from quadmimic import Limits, QuadmimicError, Route
from quadmimic.paths.spline import Spline, minimum_jerk
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.state import Reference

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0]])
UP = np.array([0, 0, 1])
ANGLES = np.linspace(0, math.tau, 500)
WAYPOINTS = {
    "small square": 0.2 * SQUARE + UP,
    "square": 5 * SQUARE + UP,
    "kilometres": 2000 * SQUARE + UP,
    "there and back": [[0, 0, 1], [5, 0, 1], [0, 0, 1]],
    "uneven": [[0, 0, 1], [100, 0, 1], [100.1, 0.1, 1], [100.1, 50, 1], [100, 50.05, 1.05], [0, 60, 5]],
    "near the floor": [[0, 0, 0], [0, 0, 3], [2, 0, 0.05], [8, 0, 0.05], [9, 0, 0]],
    "rounded circle": np.column_stack([2 * np.cos(ANGLES), 2 * np.sin(ANGLES), 1 + 0 * ANGLES]).round(3),
    "random": np.random.default_rng(0).uniform(1, 9, (30, 3)),
}


def sampled(route, step=0.01):
    times = np.arange(0, route.duration + step, step)
    return times, route.sample(times)[..., :3]


def tilt_and_rate(acceleration, jerk):
    thrust = acceleration + GRAVITY * UP
    size = np.linalg.norm(thrust, axis=1)
    return np.arccos(thrust[:, 2] / size), np.linalg.norm(np.cross(thrust, jerk), axis=1) / size**2


@pytest.mark.parametrize("limits", [Limits(speed=8), Limits(speed=2, tilt=0.15, body_rate=0.5)], ids=["fast", "gentle"])
@pytest.mark.parametrize("name", WAYPOINTS)
def test_a_route_passes_its_waypoints_near_its_legs_and_within_its_limits(name, limits):
    points = np.array(WAYPOINTS[name], float)
    route = Route(points, limits)
    times, (position, velocity, acceleration, jerk) = sampled(route, max(0.01, route.duration / 20_000))
    tilt, body_rate = tilt_and_rate(acceleration, jerk)
    assert_allclose(route.sample(route.times)[0, :, :3], points, atol=0.005)
    assert np.linalg.norm(velocity, axis=1).max() < 0.97 * limits.speed
    assert tilt.max() < 0.9 * (limits.tilt or math.radians(30))
    assert body_rate.max() < 0.8 * (limits.body_rate or 4)
    assert position[:, 2].min() > -0.002

    leg = np.clip(np.searchsorted(route.times, times) - 1, 0, len(points) - 2)
    chord, offset = np.diff(points, axis=0)[leg], position - points[leg]
    share = (np.vecdot(offset, chord) / np.vecdot(chord, chord)).clip(0, 1)
    allowed = np.minimum(0.5, 0.1 * np.linalg.norm(chord, axis=1))
    assert (np.linalg.norm(offset - share[:, None] * chord, axis=1) < 1.05 * allowed + 0.005).all()


def test_each_derivative_is_that_of_the_one_before_and_the_jerk_is_continuous():
    route = Route(5 * SQUARE + UP, Limits(speed=2), yaw=[0, 1, 1, -1, 0], takeoff=True, land=True)
    times = np.arange(-0.1, route.duration + 0.1, 1e-3)
    motion = route.sample(times)
    assert_allclose(np.gradient(motion[:3], times, axis=1), motion[1:], atol=0.1)
    assert np.abs(np.diff(motion[3], axis=0)).max() < 0.3


def test_at_agrees_with_sample_in_any_order_and_rests_beyond_the_ends():
    route = Route([[0, 0, 1], [5, 0, 1], [5, 5, 2]], Limits(speed=2), yaw=[0, 1, 2])
    for time in np.random.default_rng(0).uniform(0, route.duration, 30):
        assert_allclose(route.at(time).flat(), Reference.of_motion(route.sample(time)[:, 0]).flat(), atol=1e-9)
    assert route.at(-1) == Reference((0, 0, 1))
    assert route.at(route.duration) == route.at(math.inf) == Reference((5, 5, 2), 2)


@pytest.mark.parametrize(("limits", "speed"), [(None, 0.5), (Limits(speed=5), 0.93 * 5)])
def test_long_legs_are_flown_at_speed(limits, speed):
    assert Route(1000 * SQUARE + UP, limits).duration == pytest.approx(4000 / speed, rel=0.02)


def test_tiny_legs_before_a_long_one_do_not_slow_it():
    points = [
        [0, 0.44, 1],
        [0, 0.462, 1.01],
        [0, 0.467, 1.011],
        [0, 0.278, 1.011],
        [-0.005, 0.288, 1.011],
        [0.33, -7, 1.011],
    ]
    assert Route(points, Limits(speed=0.105, tilt=0.039, body_rate=0.144)).duration < 110


def test_close_waypoints_on_a_curve_are_not_stopped_at():
    assert Route(WAYPOINTS["rounded circle"], Limits(speed=2)).duration < 4 * math.pi / 2 + 2.5


@pytest.mark.parametrize("points", [10 * SQUARE + UP, [[x, 0, 1] for x in (0, 4, 8, 8, 12)]], ids=["square", "wait"])
def test_stated_times_are_kept(points):
    times = 100 + 5 * np.arange(5)
    route = Route(points, times=times)
    assert_allclose([route.at(time).position for time in times], points, atol=1e-9)
    assert (route.duration, route.notes) == (pytest.approx(120), ())


def test_a_late_route_says_so_and_catches_up():
    route = Route(5 * SQUARE + UP, Limits(speed=2), times=[0, 0.5, 20, 30, 40])
    assert route.notes == (
        f"The limits do not allow the stated times: waypoint 2 is {route.times[1] - 0.5:.2f} s late.",
    )
    assert 2.5 < route.times[1] < 4.5
    assert_allclose(route.times[2:], [20, 30, 40])


def test_samples_that_start_at_speed_are_caught_up_with():
    route = Route(WAYPOINTS["rounded circle"], times=3 * ANGLES)
    assert_allclose(route.times[150:400], 3 * ANGLES[150:400], atol=0.02)


def test_take_off_and_landing_are_vertical_and_the_touch_is_gentle():
    _, (position, velocity, *_) = sampled(Route([[1, 2, 5], [20, 2, 5]], Limits(speed=4), takeoff=True, land=True))
    assert_allclose(position[[0, -1]], [[1, 2, 0], [20, 2, 0]], atol=1e-9)
    assert np.abs(velocity[position[:, 2] < 4.99, :2]).max() < 1e-9
    assert 0.25 < -velocity[position[:, 2] < 0.4, 2].min() < 0.32


def test_each_leg_has_its_speed_and_a_hold_is_at_rest():
    route = Route([[0, 0, 1], [50, 0, 1], [100, 0, 1], [150, 0, 1]], speeds=[2, 4, 3], holds=[0, 0, 5, 0])
    middles = (route.times[1:] + route.times[:-1] + [0, 0, 5]) / 2
    assert_allclose(route.sample(middles)[1, :, 0], [2, 4, 3], rtol=0.03)
    assert_allclose([route.at(route.times[2] + wait).position for wait in (0, 2.5, 5)], [[100, 0, 1]] * 3, atol=1e-9)


def test_one_waypoint_is_a_hover():
    assert Route([[1, 2, 3]], yaw=1).at(5) == Reference((1, 2, 3), 1)


def test_thousands_of_waypoints():
    points = np.random.default_rng(0).uniform(1, 20, (2000, 3))
    route = Route(points, Limits(speed=5))
    assert_allclose(route.sample(route.times)[0, :, :3], points, atol=1e-6)
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum() / route.duration > 2.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"waypoints": [0, 0, 1]}, "rows of x, y and z"),
        ({"waypoints": [[0, 0, 1, 0]]}, "yaw="),
        ({"waypoints": [[0, 0, 1], [1, 0]]}, "rows of one length"),
        ({"waypoints": [[0, 0, math.nan]]}, "finite"),
        ({"waypoints": [[0, 0, 1], [473977419, 85455940, 1]]}, "in metres"),
        ({"times": [0, 0]}, "waypoint 2 is at 0 s"),
        ({"times": [0, 1, 2]}, "2 numbers"),
        ({"times": [0, 1e9]}, "would last over"),
        ({"times": [0, 1], "holds": 1}, "not both"),
        ({"speeds": 0}, "at least"),
        ({"limits": 2.0}, r"Limits\(speed"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(QuadmimicError, match=message):
        Route(**{"waypoints": [[0, 0, 1], [1, 0, 1]]} | options)


@pytest.mark.parametrize("count", [3, 4, 9, 10])
def test_the_minimum_jerk_path_is_the_natural_quintic_spline(count):
    rng = np.random.default_rng(count)
    knots, states = np.cumsum(rng.uniform(0.5, 2, count)), rng.normal(size=(count, 4, 2))
    found = Spline.hermite(knots, minimum_jerk(knots, states, np.tile([False, True, True, True], (count, 1))))
    natural = [(3, np.zeros(2)), (4, np.zeros(2))]
    expected = make_interp_spline(knots, states[:, 0], 5, bc_type=(natural, natural))
    times = np.linspace(knots[0], knots[-1])
    assert_allclose(found(times), [expected(times, order) for order in range(4)], atol=1e-6)


def test_paths_need_numpy_alone():
    code = "import sys, quadmimic; quadmimic.Route([[0, 0, 1], [1, 0, 1]]); sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
