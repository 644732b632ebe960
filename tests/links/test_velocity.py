import numpy as np

from quadmimic.links.velocity import VelocityFilter, Vibration
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.state import State

DT, HOVERING = 0.01, (0.0, 0.0, GRAVITY)


def filtered(velocities, drift=0.0):
    """Along x, for a level drone whose position is the sum of these velocities and the drift."""
    smoother, positions = VelocityFilter(State()), np.cumsum(velocities + drift) * DT
    states = (State((x, 0.0, 0.0), velocity=(v, 0.0, 0.0)) for x, v in zip(positions, velocities, strict=True))
    return np.array([smoother.update(state, HOVERING, DT)[0] for state in states])


def test_a_random_walk_is_measured_and_smoothed():
    walk, vibration = np.cumsum(np.random.default_rng(0).normal(0, 0.01, 1000)), Vibration()
    assert 0.008 < [vibration.update((each, 0.0, 0.0), DT) for each in walk][-1] < 0.012
    assert np.diff(filtered(walk))[100:].std() < 0.002


def test_a_push_on_a_quiet_drone_passes_at_once():
    pushed = np.cumsum(np.sin(np.arange(300) * DT)) * DT
    assert np.abs(filtered(pushed) - pushed).max() < 0.01


def test_the_drift_of_the_position_is_added():
    assert abs(filtered(np.zeros(300), drift=0.4)[-1] - 0.4) < 0.01
