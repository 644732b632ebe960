"""A stored network is only as good as its inputs' scales, so those must never change."""

import numpy as np
import pytest
from pytest import approx

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric.attitude import AttitudeDemand
from quadmimic.control.geometric.correction import INPUT_NAMES, Corrector, Stages, correct, network_inputs
from quadmimic.control.geometric.estimate import Disturbances, Estimate
from quadmimic.control.geometric.position import ForceDemand
from quadmimic.control.geometric.schedule import Descriptors
from quadmimic.control.neural import version_2
from quadmimic.control.neural.network import Convolution
from quadmimic.maths import FLOATS, ZERO
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.rotations import frame

ON_ITS_NOSE = frame((0.0, 0.5**0.5, 0.0, 0.5**0.5))  # body z is world x, and body x is world −z


@pytest.fixture
def stages(gains):
    tuned = gains(velocity=6.0, tilt=8.0, tilt_rate=25.0, yaw=4.0, yaw_rate=10.0)
    path = PathDerivatives(acceleration=(3.0, 0.0, 0.0), jerk=(0.0, 30.0, 0.0))
    rotors = Accelerations(9.0, (50.0, 0.0, 5.0))
    drone = Estimate(ZERO, (0.0, 0.0, 6.0), rotors, Disturbances(0.1), 0.0, (0.0, 1.5, 0.0), (0.0, 25.0, 0.0))
    position = ForceDemand(9.0, ZERO, ZERO, (0.5, 0.0, 0.0), (0.0, 0.25, 0.0), 6.0)
    attitude = AttitudeDemand(ZERO, (1.0, 0.0, 1.0), (0.0, 4.0, 0.0), (0.0, 1000.0, 0.0))
    return Stages("rates", Descriptors(slowness=0.7), tuned, ON_ITS_NOSE, path, drone, position, attitude)


def test_the_inputs_keep_their_frames_and_scales(stages):
    inputs = network_inputs(FLOATS, stages)
    expected = dict.fromkeys(version_2.INPUTS, 0.0) | {
        "path_acceleration_z": 0.5, "path_jerk_y": 2.0, "velocity_x": -2.0, "angular_acceleration_x": 1.0,
        "angular_acceleration_z": 0.5, "force_residual_y": 0.5, "torque_residual_y": 0.5, "extra_lift": 0.3,
        "approach_z": 1.0, "velocity_error_y": 0.5, "thrust_error": 2.0, "attitude_error_x": 0.5,
        "attitude_error_z": 1.0, "rate_error_y": 2.0, "path_angular_acceleration_y": 4.0, "tilt": 1.0,
        "takes_rates": 1.0, "slowness": 0.7, "one": 1.0,
    }  # fmt: skip
    assert {name: inputs[name] for name in expected} == approx(expected, abs=1e-12)
    assert sorted(inputs) == sorted(INPUT_NAMES)  # which also shows that no two stages share a name


def test_the_network_reads_its_inputs_by_name_and_adds_to_the_demand(knowledge, stages):
    layer = Convolution(np.array([[0.5, 0, 0, 0], [0, 1, 1, 1]], np.float32), None, "linear")
    corrector = Corrector([layer], ("thrust_error", "one"))
    (thrust, angular), _ = correct(FLOATS, knowledge, corrector, ((),), stages, Accelerations(9.0, (1.0, 0.0, 0.0)))
    assert (thrust, *angular) == approx((9 + 3, 1 + 25, 100 / 3, 5))
