"""Exports far from the world's origin."""

import ctypes
import subprocess
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose

from quadmimic import Limits, NNControl
from quadmimic.architectures.shapes import Network
from quadmimic.control.neural.features import Features
from quadmimic.export import export
from quadmimic.export.origin import coordinates_in_memory
from quadmimic.maths import FLOATS
from quadmimic.maths.tracing import with_leaves
from quadmimic.physics import twin
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import RotorSpeeds, State

RATE, UTM, TOO_FAR = 50, (500_000.0, 5_400_000.0, 400.0), -2


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    """From the inputs' type to a fresh step, which returns the command and the status."""
    folder = tmp_path_factory.mktemp("c")
    export("universal", "c", folder, airframe="x500", rate=RATE)
    subprocess.run(["cc", "-shared", "-fPIC", "quadmimic.c", "-lm", "-o", "step.so"], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "step.so"))

    def fresh(kind):
        controller = np.zeros(50_000)
        call = library.quadmimic_track_double if kind is np.float64 else library.quadmimic_track

        def step(state, target):
            arrays = (controller, kind(state), kind(target), np.zeros(4, np.float32))
            return arrays[-1], call(*(ctypes.c_void_p(each.ctypes.data) for each in arrays))

        return step

    return fresh


def flown(step, home, speed=0.0, seconds=6):
    """The states, relative to `home`, and the statuses, after a small step to a target that moves along x."""
    plant, states, statuses = Plant(load_airframe("x500"), floor=False), [], set()
    drone = twin.launch(plant, State(velocity=(speed, 0.0, 0.0)))
    for time in np.arange(seconds * RATE) / RATE:
        state, target = np.array(drone.state.flat()), np.array([0.3 + speed * time, 0.2, 0.1, 0, speed, *[0] * 11])
        states.append(state.copy())
        state[:3], target[:3] = state[:3] + home, target[:3] + home
        command, status = step(state, target)
        statuses.add(status)
        drone = twin.step(FLOATS, plant, drone, RotorSpeeds.of(command.tolist()), RATE)
    return np.array(states), statuses


def greatest_late_tilt(states):
    return np.degrees(2 * np.hypot(*states[-RATE:, 3:5].T)).max()


@pytest.mark.parametrize(("kind", "home"), [(np.float64, UTM), (np.float64, (90, 0, 128)), (np.float32, (90, 0, 128))])
def test_a_flight_is_the_same_wherever_it_starts_and_as_its_origin_moves(in_c, kind, home):
    expected, _ = flown(in_c(np.float32), (0, 0, 5), speed=2.0)
    states, statuses = flown(in_c(kind), home, speed=2.0)
    assert statuses == {0}
    assert_allclose(states[:, :7], expected[:, :7], atol=1e-3)


def test_floats_are_calm_within_their_range_and_refused_past_it(in_c):
    states, statuses = flown(in_c(np.float32), (8000, -8000, 0))
    assert statuses == {0} and greatest_late_tilt(states) < 0.5
    assert flown(in_c(np.float32), (0, -8300, 0), seconds=1)[1] == {TOO_FAR}


def test_onnx_is_calm_far_off_and_will_not_start_where_floats_are_too_coarse(tmp_path):
    export("universal", "onnx", tmp_path, airframe="x500", rate=RATE, full_target=True)
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "quadmimic.onnx")
    memory = np.zeros(session.get_inputs()[2].shape, np.float32)

    def step(state, target):
        rpm, memory[:] = session.run(None, {"state": np.float32(state), "target": np.float32(target), "memory": memory})
        return rpm, 0

    for _ in range(2):
        assert np.isnan(step(State(UTM).flat(), [*UTM, *[0] * 13])[0]).all()
    memory[:] = 0
    assert greatest_late_tilt(flown(step, (100_000, 100_000, 0))[0]) < 2


@pytest.mark.parametrize(("rate", "output", "limits"), [(25, "rpm", Limits(2.0, 0.3, 2.0)), (125, "rates", None)])
def test_the_origin_moves_for_universal_and_takes_every_position_along(rate, output, limits):
    law = NNControl(airframe="firefly", output=output, limits=limits).law
    axes, places = coordinates_in_memory(law, 1 / rate), with_leaves(law.rest(), count())
    positions = [places.estimate.position, places.adaptation.dropouts.state.position]
    positions += [places.governor.position] if limits else []
    assert all([axes[index] for index in each] == [0, 1, 2] for each in positions)
    assert axes[places.adaptation.anchor.height] == 2


def test_the_origin_stays_for_a_network_that_sees_where_it_is(random_model):
    laws = (NNControl(random_model(Network("ann"), Features(kind))[0]).law for kind in ("absolute", "errors"))
    assert [coordinates_in_memory(law, 1 / 48) is None for law in laws] == [True, False]
