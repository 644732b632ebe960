from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from quadmimic import Conventions, NNControl, QuadmimicError, check_simulator
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import frame, to_world
from quadmimic.simulation.worlds import SingleDrone


class Disguised:
    """The twin, written in other conventions."""

    def __init__(self, plant, conventions):
        self.twin, self.conventions = SingleDrone(plant, 240), conventions

    def reset(self):
        return self.disguised(*self.twin.reset())

    def step(self, commands):
        rpm = np.empty(4)
        rpm[list(self.conventions.motor_order or range(4))] = commands
        rpm *= 1 if self.conventions.motor_unit == "rpm" else 30 / np.pi
        return self.disguised(*self.twin.step(rpm))

    def disguised(self, position, quaternion, velocity, spin):
        if self.conventions.angular_velocity == "world":
            spin = to_world(frame(quaternion), spin)
        signs = np.array([1, -1, -1, 1] if self.conventions.z_axis == "down" else [1] * 4)
        quaternion = np.roll(quaternion * signs, int(self.conventions.quaternion == "wxyz"))
        return position * signs[:3], quaternion, velocity * signs[:3], spin * signs[:3]


@pytest.mark.parametrize(
    "conventions",
    [
        Conventions(axes, order, z_axis, *motors)
        for axes, order, z_axis in product(("world", "body"), ("xyzw", "wxyz"), ("up", "down"))
        for motors in (((), "rpm"), ((2, 0, 3, 1), "rad/s"))
    ],
)
def test_conventions_are_found_and_then_flown(cf2x, conventions):
    simulator = Disguised(Plant(cf2x, mass_factor=1.2, inertia_factor=(1.25, 1.0, 0.8), motor_lag=0.03), conventions)
    report = check_simulator(simulator.reset, simulator.step, 1 / 240)
    assert report.conventions == conventions
    assert report.mass_factor == pytest.approx(1.2, rel=0.02)
    assert report.torque_factors == pytest.approx((0.8, 1.0, 1.25), rel=0.05)
    assert report.motor_lag == pytest.approx(0.03, abs=0.01)

    controller, state = NNControl(conventions=report.conventions), simulator.reset()
    target = state[0] + 0.4
    for _ in range(720):
        commands, error, yaw_error = controller.computeControl(1 / 240, *state, target, [0, 0, 0.5])
        state = simulator.step(commands)
    assert np.linalg.norm([*error, yaw_error]) < 0.03


def test_rotors_that_a_model_cannot_fly_are_reported(cf2x):
    mirrored = Disguised(Plant(replace(cf2x, spins=(1, -1, 1, -1))), Conventions())
    assert "spin the other way" in str(check_simulator(mirrored.reset, mirrored.step, 1 / 240))
    plus = Disguised(Plant(load_airframe("cf2p")), Conventions())
    with pytest.raises(QuadmimicError, match="do not lie as"):
        check_simulator(plus.reset, plus.step, 1 / 240)
