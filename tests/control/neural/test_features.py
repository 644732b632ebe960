import numpy as np
from numpy.testing import assert_allclose

from quadmimic.control.neural.features import FeatureMemory, Features
from quadmimic.maths import ARRAYS, FLOATS, add
from quadmimic.physics.rotations import compose, frame, from_euler, to_world
from quadmimic.physics.state import Reference, State
from quadmimic.simulation.randomisation import upset_starts

FEATURES = Features(target_acceleration=True)


def observe(state, target):
    return FEATURES.observe(ARRAYS, FeatureMemory(started=1.0), state, target, (), 1 / 48)[0]


def test_place_heading_and_the_quaternions_sign_do_not_matter():
    rng = np.random.default_rng(0)
    state, target = State.of(upset_starts(rng, 300, 5, 5)), Reference.of(rng.normal(0, 0.6, (7, 300)))
    yaw, shift = rng.uniform(-20, 20, 300), tuple(rng.normal(0, 100, (3, 300)))
    turn = from_euler(ARRAYS, 0.0, 0.0, yaw)
    axes = frame(turn)
    moved = State(
        shift, tuple(-np.array(compose(turn, state.quaternion))), to_world(axes, state.velocity), state.body_rates
    )
    goal = Reference(add(to_world(axes, target.position), shift), target.yaw + yaw, to_world(axes, target.velocity))
    assert_allclose(observe(moved, goal), observe(state, target), atol=1e-9)


def test_a_hover_is_all_zeros():
    values = observe(State((1.0, 2.0, 3.0)), Reference((1.0, 2.0, 3.0)))
    assert len(values) == len(FEATURES.names)
    assert not np.any(values)


def test_a_far_target_looks_near_and_winds_nothing_up():
    memory = FeatureMemory()
    for _ in range(100):
        values, memory = FEATURES.observe(FLOATS, memory, State(), Reference((12.0, 16.0, 0.0)), (), 1 / 48)
    assert_allclose(values[:3], [0.48, 0.64, 0])
    assert memory.integral == (0, 0, 0)
