import importlib
import pickle

import numpy as np
import pytest

from quadmimic.maths import FLOATS
from quadmimic.paths.signals import with_derivatives
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import from_euler
from quadmimic.simulation.flight import Course, fly, resting_at

pytest.importorskip("casadi")
RATE = 48


@pytest.fixture
def make(root, monkeypatch):
    monkeypatch.syspath_prepend(root)
    return importlib.import_module("examples.mpc_teacher").MPC


@pytest.mark.parametrize("name", ["cf2x", "f550"])  # the second has six rotors, which lag
def test_it_joins_a_fast_circle_from_afar(make, name):
    airframe, angle = load_airframe(name), 2.0 * np.arange(3 * RATE) / RATE
    pose = np.column_stack([np.cos(angle), np.sin(angle), 2.0 + 0 * angle, angle / 4])
    course = Course(Plant(airframe), RATE, resting_at(0.0, 0.0, 1.5, 1.0), with_derivatives(pose[..., None], RATE))
    flown = fly(make(airframe, RATE), course, "twin")
    assert np.abs(flown.errors[-RATE // 2 :]).max() < 0.005  # m and rad
    assert flown.commands.max() <= airframe.max_rpm


def test_a_command_depends_only_on_what_a_student_sees(make, cf2x, hover):
    def command(controller, place, yaw, distance):
        state, ahead = hover.copy(), np.array([np.cos(yaw), np.sin(yaw), 0.0])
        state[:3], state[3:7], state[10:13] = place, from_euler(FLOATS, 0.1, 0.9, yaw), 3.0 * ahead
        return controller.computeControlFromState(1 / RATE, state, place + distance * ahead, (0, 0, yaw + 0.05))[0]

    used = make(cf2x, RATE)
    first, nearer = (command(used, np.zeros(3), 0.0, distance) for distance in (1.0, 0.6))
    elsewhere = command(pickle.loads(pickle.dumps(used)), np.array([5.0, -3.0, 9.0]), 4.0, 20.0)
    assert elsewhere == pytest.approx(first, abs=0.1)
    assert nearer != pytest.approx(first, abs=10)
