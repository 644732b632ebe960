import numpy as np
import pytest

from quadmimic import Limits, QuadmimicError
from quadmimic.links.placing import PlacedPath
from quadmimic.maths import FLOATS
from quadmimic.paths import load_path
from quadmimic.paths.timed_path import Routing
from quadmimic.physics.rotations import from_euler
from quadmimic.physics.state import State

DRONE = State((10.0, 20.0, 0.0), from_euler(FLOATS, 0.0, 0.0, 1.0))


def through(*waypoints, **options):
    return Routing(Limits(speed=2.0), **options).path(np.array(waypoints, float), [])


def test_a_path_at_speed_is_joined_and_left_at_rest_with_true_derivatives():
    placed = PlacedPath(load_path("lemniscate", 100, 6.0), DRONE)
    times = np.arange(0, placed.duration, 0.01)
    targets = [placed.at(time) for time in times]
    motion = np.array([(each.position, each.velocity, each.acceleration, each.jerk) for each in targets])
    assert (
        not motion[[0, -1], 1:3].any()
        and motion[0, 0] == pytest.approx([10, 20, 1])
        and targets[0].yaw == pytest.approx(1)
    )
    assert np.abs(motion[:, 1]).max() > 1.2
    misses = np.abs(np.gradient(motion[:, :3], times, axis=0) - motion[:, 1:])
    assert np.percentile(misses, 98, axis=0).max() < 0.05


@pytest.mark.parametrize(("cruise", "hovering", "start"), [(10, 0, 1.5), (10, 6, 6), (0.6, 0, 0.54)])
def test_the_climb_and_the_landing_are_left_to_the_autopilot(cruise, hovering, start):
    path = through((0, 0, cruise), (5, 0, cruise), (5, 5, cruise + 2), takeoff=True, land=True)
    placed = PlacedPath(path, DRONE._replace(position=(10.0, 20.0, hovering)))
    assert placed.lands and placed.at(0).position == pytest.approx((10, 20, start), abs=0.1)
    assert placed.at(placed.duration).position == pytest.approx((15, 25, 1.5), abs=0.1)


def test_a_path_that_touches_down_midway_is_refused():
    with pytest.raises(QuadmimicError, match="above the ground after"):
        PlacedPath(through((0, 0, 2), (1, 0, 0), (2, 0, 2)), DRONE)
